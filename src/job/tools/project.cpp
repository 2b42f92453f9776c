#include <fmt/format.h>
#include <tbb/parallel_for.h>

#include <algorithm>

#include "conebeam/error.hpp"
#include "conebeam/open.hpp"
#include "conebeam/projector.hpp"
#include "conebeam/statistics.hpp"
#include "conebeam/tools.hpp"
#include "io/images/whole_volume.hpp"
#include "job/outputs.hpp"
#include "job/tools/simulation_folder.hpp"

namespace conebeam {
namespace {

/// Reads the volume, converts it to 1/mm and places it as the options say. A file that states no
/// origin is centred.
Volume volume_to_project(const std::string& path, const ImageStack& stack,
                         const ScanOptions& options, job::Monitor& monitor) {
  const ImageInfo& header = stack.info();
  if (!options.voxel) images::require_slice_spacing(stack, path);
  Volume volume = images::read_whole(stack);
  Grid& grid = volume.grid;
  if (!header.spacing && !options.voxel) {
    monitor.diagnose({path + " states no voxel size, and 1 mm would be a guess", "--voxel gives it",
                      Severity::doubt});
  }
  grid.voxel = options.voxel.value_or(grid.voxel);
  grid.center = options.center.value_or(header.origin ? grid.center : Vec3{});
  const Statistics values =
      statistics({volume.voxels, Grid{grid.size}}, {},
                 Processor({.device = "cpu", .threads = options.processor_options().threads}));
  if (values.non_finite > 0) throw InputError(path + ": holds a voxel that is not finite");
  if (!options.hu) {
    constexpr double lung = -500;
    if (header.unit == Unit::hounsfield || values.min < lung) {
      monitor.diagnose({path + " looks like Hounsfield units, and not 1/mm",
                        "--hu 0.02 converts it", Severity::doubt});
    }
    return volume;
  }
  if (!(*options.hu >= 1e-6 && *options.hu <= 1e6))
    throw InputError("--hu must be from 1e-6 to 1e6");
  for (float& value : volume.voxels) value = float(*options.hu * std::max(1 + 1e-3 * value, 0.0));
  return volume;
}

/// Returns the grid of a stack of views in which each image is centred, as RTK expects.
Grid stack_of(const Geometry& geometry) {
  const auto [columns, rows] = geometry.detector();
  const View& view = geometry.views().front();
  return {.size = {columns, rows, geometry.view_count()},
          .voxel = {norm(view.column_step), norm(view.row_step), 1},
          .center = {0, 0, 0.5 * double(geometry.view_count() - 1)}};
}

}  // namespace

ProjectOutcome run(const ProjectJob& job, const JobHooks& hooks) {
  const ScanOptions& options = job.options;
  job::Monitor monitor(hooks, options.force.value_or(false));
  ScanOptions stated = job::with_default_geometry(job.geometry);
  const Geometry geometry = make_geometry(stated);
  const Detector detector = geometry.detector();
  const Index views = geometry.view_count();
  stated.views = views;

  const auto images = open_images(job.volume);
  std::vector<std::filesystem::path> inputs = images->all_files();
  for (const auto& file : {stated.geometry, stated.angles}) {
    if (file) inputs.push_back(*file);
  }
  check_output(job.output, inputs);
  const Volume volume = volume_to_project(job.volume, *images, options, monitor);

  monitor.before_writing();
  const bool as_scan = !std::filesystem::path(job.output).has_extension();
  std::optional<job::SimulationFolder> folder;
  if (as_scan) folder.emplace(job.output);
  job::Outputs outputs(monitor);
  VolumeFile* const stack = as_scan ? nullptr : &outputs.add_volume(job.output, stack_of(geometry));

  constexpr Index batch_pixels = Index{1} << 28;
  const Index batch = std::clamp<Index>(batch_pixels / detector.pixels(), 1, views);
  std::vector<float> pixels(batch * detector.pixels());
  const ProcessorOptions method = options.processor_options();
  std::string device;
  bool seen = false;
  for (Index first = 0; first < views; first += batch) {
    const Index count = std::min(batch, views - first);
    const auto some = geometry.views().begin() + first;
    const Projector projector(
        {detector, {some, some + count}}, volume.grid,
        {.device = method.device,
         .threads = method.threads,
         .device_memory = method.device_memory,
         .progress =
             [&](double done) {
               return monitor.progress((double(first) + done * double(count)) / double(views));
             },
         .precision = options.precision.value_or(Precision::fast)});
    monitor.add({}, projector.warnings());
    device = projector.device();
    const auto integrals = std::span(pixels).first(count * detector.pixels());
    projector.forward(volume.voxels, integrals);
    seen = seen || std::ranges::any_of(integrals, [](float value) { return value != 0; });
    tbb::parallel_for(Index{0}, count, [&](Index k) {
      const auto view = integrals.subspan(k * detector.pixels(), detector.pixels());
      if (stack != nullptr) return stack->write(first + k, view);
      write_tiff(folder->view_path(first + k, views), detector, view);
    });
  }

  if (!seen)
    monitor.diagnose(
        {"every view is empty", "--center 0,0,0 puts the volume on the axis", Severity::doubt});
  as_scan ? folder->commit(stated) : outputs.commit();
  return {geometry, volume.grid, device};
}

}  // namespace conebeam
