#include "conebeam/batch.hpp"
#include "conebeam/calibrate_job.hpp"
#include "conebeam/job.hpp"
#include "conebeam/tools.hpp"
#include "conebeam/viewer.hpp"
#include "core.hpp"

namespace conebeam::python {
namespace {

/// The package passes a scan or a path.
ScanInput input_of(nb::handle scan) {
  if (nb::isinstance<OpenedScan>(scan)) return nb::cast<const OpenedScan&>(scan);
  if (nb::isinstance<Scan>(scan)) return nb::cast<const Scan&>(scan);
  return nb::cast<std::filesystem::path>(scan);
}

/// Returns a job's hooks. `tell` is called with a list of notes and a list of warnings, and an
/// exception from it ends the job.
JobHooks hooks_for(nb::handle progress, nb::handle on_iteration, nb::handle tell) {
  return {.progress = progress_for(progress),
          .on_note =
              [tell](const std::string& note) {
                with_gil([&] { tell(std::vector{text_of(note)}, nb::list()); });
              },
          .on_diagnostic =
              [tell](const Diagnostic& diagnostic) {
                with_gil([&] { tell(nb::list(), std::vector{diagnostic}); });
              },
          .on_iteration = iteration_hook_for(on_iteration)};
}

/// Runs a job, and returns its voxels, its grid and its report as JSON. Several phases are stacked
/// along z in one array.
std::tuple<std::optional<NumpyFloats>, Grid, std::string> run_job(
    nb::handle scan, const ScanOptions& options, std::optional<std::filesystem::path> settings,
    nb::handle progress, nb::handle on_iteration, nb::handle tell) {
  const Job job{.scan = input_of(scan), .options = options, .settings = std::move(settings)};
  Outcome outcome = without_gil([&] { return run(job, hooks_for(progress, on_iteration, tell)); });
  const Grid& grid = outcome.report.grid;
  std::optional<NumpyFloats> voxels;
  if (outcome.volume) voxels = to_numpy(std::move(outcome.volume->voxels), grid.size);
  if (auto& phases = outcome.phases) {
    const auto [x, y, z] = grid.size;
    voxels = to_numpy(std::move(phases->voxels), {x, y, phases->phases * z});
  }
  return {std::move(voxels), grid, to_json(outcome.report)};
}

/// `balls` is None, a path, or rows of x, y, z and a diameter.
std::pair<Geometry, std::string> run_calibration(nb::handle scan,
                                                 std::optional<std::filesystem::path> output,
                                                 std::string format, nb::handle balls,
                                                 std::optional<double> spacing, bool scanner_frame,
                                                 const ScanOptions& options, nb::handle progress,
                                                 nb::handle tell) {
  CalibrateJob job{input_of(scan), std::move(output), std::move(format), {}, spacing, scanner_frame,
                   options};
  if (nb::isinstance<nb::list>(balls)) {
    auto& list = job.balls.emplace<std::vector<Ball>>();
    for (const auto& [x, y, z, diameter] : nb::cast<std::vector<std::array<double, 4>>>(balls)) {
      list.push_back({{x, y, z}, diameter});
    }
  } else if (!balls.is_none()) {
    job.balls = nb::cast<std::filesystem::path>(balls);
  }
  const nb::object none = nb::none();
  const BallCalibration result =
      without_gil([&] { return run(job, hooks_for(progress, none, tell)); });
  return {result.geometry, to_json(result)};
}

std::string summarise(nb::handle scan, const ScanOptions& options) {
  const ScanInput input = input_of(scan);
  return without_gil([&] {
    const auto* path = std::get_if<std::filesystem::path>(&input);
    return path != nullptr && names_volume(*path, options) ? to_json(volume_info(*path, options))
                                                           : to_json(info(input, options));
  });
}

nb::list run_batch(std::vector<std::filesystem::path> scans, const ScanOptions& options,
                   std::optional<std::filesystem::path> settings,
                   std::optional<std::filesystem::path> summary, bool redo, nb::handle progress,
                   nb::handle tell) {
  const BatchJob batch{std::move(scans),   options, {}, std::move(settings),
                       std::move(summary), redo};
  const nb::object none = nb::none();
  nb::list rows;
  for (const BatchRow& row :
       without_gil([&] { return run(batch, hooks_for(progress, none, tell)); }).rows) {
    rows.append(std::tuple{text_of(row.name), row.scan, row.output, to_string(row.result),
                           row.values, text_of(row.message)});
  }
  return rows;
}

/// The package passes a source or the bytes of a path.
VolumeInput volume_input_of(nb::handle volume) {
  if (nb::isinstance<VolumeSource>(volume)) return nb::cast<const VolumeSource&>(volume);
  return nb::cast<std::filesystem::path>(volume).string();
}

std::optional<std::string> name_of(const std::optional<std::filesystem::path>& path) {
  return path ? std::optional(path->string()) : std::nullopt;
}

Grid run_conversion(nb::handle volume, const std::filesystem::path& output,
                    const ScanOptions& options, bool labels, std::optional<float> outside,
                    std::optional<std::string> slice, nb::handle tell) {
  const ConvertJob job{volume_input_of(volume), output, options, labels, outside, std::move(slice)};
  const nb::object none = nb::none();
  return without_gil([&] { return run(job, hooks_for(none, none, tell)); }).grid;
}

/// Returns the text of the JSON, and a row for each pore.
auto run_measurement(nb::handle volume, std::optional<double> threshold,
                     std::optional<Index> smallest,
                     const std::array<std::optional<std::filesystem::path>, 3>& files,
                     const ScanOptions& options, nb::handle tell) {
  const MeasureJob job{volume_input_of(volume), threshold,         smallest, name_of(files[0]),
                       name_of(files[1]),       name_of(files[2]), options};
  const nb::object none = nb::none();
  const Morphometry found =
      without_gil([&] { return run(job, hooks_for(none, none, tell)); }).morphometry;
  std::vector<std::tuple<double, double, double, double, double, double, double, Index>> pores;
  pores.reserve(found.pores.size());
  for (const Pore& p : found.pores) {
    pores.emplace_back(p.center.x, p.center.y, p.center.z, p.volume, p.surface, p.diameter(),
                       p.sphericity(), p.voxels);
  }
  return std::pair{to_json(found), pores};
}

}  // namespace

void bind_jobs(nb::module_& module) {
  nb::class_<Viewer>(module, "Viewer")
      .def(
          "__init__",
          [](Viewer* self, std::vector<std::filesystem::path> files, const ScanOptions& options,
             int port) { new (self) Viewer({std::move(files), options, port}); },
          WithoutGil())
      .def_prop_ro("address", &Viewer::address)
      .def("open_browser", &Viewer::open_browser, WithoutGil())
      .def("close", &Viewer::close, WithoutGil());
  const nb::arg any;
  const auto or_none = nb::arg().none();
  module.def("run", run_job, any, any, or_none, or_none, or_none, any);
  module.def("batch", run_batch, any, any, or_none, or_none, any, or_none, any);
  module.def("convert", run_conversion, any, any, any, any, or_none, or_none, any);
  module.def("measure", run_measurement, any, or_none, or_none, any, any, any);
  module.def("calibrate", run_calibration, any, or_none, any, or_none, or_none, any, any, or_none,
             any);
  module.def("info", summarise);
}

}  // namespace conebeam::python
