#include <fmt/format.h>

#include <cmath>

#include "conebeam/automatic.hpp"
#include "conebeam/calibration.hpp"
#include "conebeam/error.hpp"
#include "conebeam/open.hpp"
#include "conebeam/tools.hpp"
#include "job/monitor.hpp"

namespace conebeam {
namespace {

constexpr Index most_panels = 36;

/// Expands FROM,TO[,STEP] into a list of axis columns. By default there are nine, around `axis`.
std::vector<double> columns_of(std::vector<double> range, double axis) {
  if (range.empty()) range = {axis - 4, axis + 4};
  if (range.size() == 2) range.push_back((range[1] - range[0]) / 8);
  const double steps = range.size() == 3 ? (range[1] - range[0]) / range[2] + 1e-6 : 0;
  if (!(steps >= 1 && steps < most_panels)) {
    throw InputError(
        fmt::format("--columns: must be FROM,TO[,STEP] and give 2 to {} columns, not {}",
                    most_panels, fmt::join(range, ",")));
  }
  std::vector<double> columns;
  for (Index i = 0; i <= Index(steps); ++i) columns.push_back(range[0] + double(i) * range[2]);
  return columns;
}

}  // namespace

std::vector<double> run(const SweepJob& job, const JobHooks& hooks) {
  OpenedScan opened = open(job.scan, job.options);
  const ScanInfo& info = opened.info;
  const ScanOptions& options = info.options;
  // A user runs a sweep to investigate a doubt, so a doubt never stops it.
  job::Monitor monitor(hooks, true);
  monitor.on_options(options);
  check_output(job.output, info.files);
  monitor.add(info.notes, info.warnings);
  const ChosenCorrections chosen = choose_corrections(opened, options);
  monitor.add(chosen.notes, chosen.warnings);

  // Labels are in stored pixels, as --axis-column is, whatever is cropped or binned.
  const Orbit orbit = analyse_orbit(opened.geometry);
  const double stored = info.stored_axis ? info.stored_axis->column : orbit.axis_column;
  const auto bin = double(options.bin ? options.bin->columns : 1);
  const auto geometry_at = [&](double column) {
    return with_axis(opened.geometry,
                     {orbit.axis_column + (column - stored) / bin, orbit.axis_tilt});
  };
  const std::vector<double> columns = columns_of(job.columns, stored);

  Grid grid =
      choose_grid(geometry_at((columns.front() + columns.back()) / 2), options.grid_options());
  grid.size[2] = 1;

  Scan scan{opened.geometry, opened.projections, std::move(opened.exposure),
            opened.assumed_lengths};
  std::vector<std::string> labels(columns.size());
  for (std::size_t i = 0; i < columns.size(); ++i) {
    labels[i] = fmt::format("--axis-column {:.7g}", std::round(1000 * columns[i]) / 1000);
    if (orbit.coverage == Coverage::offset ||
        analyse_orbit(geometry_at(columns[i])).coverage != Coverage::offset) {
      continue;
    }
    labels[i] += " (offset)";
    monitor.diagnose(
        {"slices marked (offset) get an offset detector's weights, which hide doubled edges",
         "do not judge them beside the others"});
  }
  monitor.before_writing();
  write_slice_sheet(
      job.output, labels,
      [&](Index i) {
        FdkOptions method = plain_fdk(chosen.options.fdk_options());
        method.progress = [&](double done) {
          return monitor.progress((double(i) + done) / double(columns.size()));
        };
        monitor.check_cancelled();
        scan.geometry = geometry_at(columns[i]);
        Volume slice{grid, std::vector<float>(grid.voxels())};
        ArraySink sink(slice.voxels);
        const Report report = Fdk(scan, grid, method).run(sink);
        // Only the middle slice warns, because the others would repeat it with slightly other
        // numbers.
        if (i == std::ssize(columns) / 2) monitor.add({}, report.warnings);
        return slice;
      },
      options.window());
  return columns;
}

}  // namespace conebeam
