#include "conebeam/iterate.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "conebeam/calibration.hpp"
#include "conebeam/error.hpp"
#include "device/array_checks.hpp"
#include "scan/checks.hpp"
#include "scan/memory.hpp"
#include "solve/enclosure.hpp"
#include "solve/iteration.hpp"
#include "views/bad_pixels.hpp"
#include "views/line_integrals.hpp"
#include "views/truncation_watch.hpp"

namespace conebeam {
namespace {

void check_start(const SolverOptions& solver, const FdkOptions& options) {
  const Corrections& asked = options.corrections;
  const bool shapes_fdk = options.filter != Filter::ramp || options.cutoff != 1 ||
                          !options.kernel.empty() || asked.truncation.value_or(false) ||
                          asked.mirror_pad > 0;
  if (shapes_fdk && solver.start != Start::fdk) {
    throw InputError("--filter, --cutoff, --kernel and --truncation need --start fdk");
  }
  if (options.prefiltered || options.slices) {
    throw InputError("a solver takes neither prefiltered views nor a part of the slices");
  }
}

Volume cut_out(const Volume& whole, const Grid& part, Size3 corner) {
  Volume volume{part, std::vector<float>(part.voxels())};
  const auto [width, height, depth] = part.size;
  for (Index line = 0; line < height * depth; ++line) {
    const Index y = corner[1] + line % height;
    const Index z = corner[2] + line / height;
    std::copy_n(&whole.voxels[(z * whole.grid.size[1] + y) * whole.grid.size[0] + corner[0]], width,
                &volume.voxels[line * width]);
  }
  return volume;
}

}  // namespace

SolverReport iterate(const ArrayRef<const float>& projections, const Geometry& geometry,
                     const Grid& grid, const ArrayRef<float>& volume, const SolverOptions& solver,
                     const FdkOptions& options) {
  validate(grid);
  check_start(solver, options);
  const Corrections& asked = options.corrections;
  const bool named =
      std::ranges::any_of(asked.by_name, [](auto& entry) { return entry.second != 0; });
  if (asked.outliers || asked.rings || asked.scatter > 0 || !asked.beam_hardening.empty() ||
      named) {
    throw InputError(
        "corrections need a Scan, since an array's line integrals are taken as they are: make one "
        "from the array and its geometry");
  }
  require_size(projections.values.size(), geometry);
  require_size(volume.values.size(), grid);
  require_apart(projections, volume);
  enclose(geometry, grid, true);
  Iteration iteration(geometry, grid, solver, options, projections.place, volume.place, 0);
  if (solver.start == Start::fdk) {
    const Scan scan{geometry, source_over(projections, geometry.detector())};
    Fdk(scan, grid, iteration.start_options()).run(volume);
  }
  return iteration.run(projections.values.data(), volume.values.data());
}

Solution iterate(const Scan& scan, const Grid& grid, const SolverOptions& solver,
                 const FdkOptions& options) {
  validate(scan);
  validate(grid);
  check_start(solver, options);
  refuse_doubts(scan.doubts, options.force);
  if (solver.start == Start::given) throw InputError("a given start needs the arrays' iterate()");
  const Enclosure enclosure = enclose(scan.geometry, grid, solver.confine);
  const Range rows = enclosure.rows;
  const Geometry band = cropped(scan, {0, scan.geometry.detector().columns}, rows).geometry;
  const Index rays = band.view_count() * band.detector().pixels();
  // The chain of stages copies the scan's flat and dark.
  const Index scan_bytes = std::max(2 * held_by(scan), scan.projections->layout().opening_bytes);
  const Index host_floats = rays + enclosure.grid.voxels() + grid.voxels() + scan_bytes / 4;

  // Every step is planned before the first begins, so that a job too large is refused at once.
  std::optional<Iteration> iteration;
  std::optional<Fdk> first_estimate;
  std::optional<LineIntegralReader> reader;
  std::vector<std::string> stage_notes;
  std::shared_ptr<TruncationWatch> watch;
  plan_steps(options.memory, [&](Index budget) {
    FdkOptions within = options;
    within.memory = budget;
    iteration.emplace(band, enclosure.grid, solver, within, Place{}, Place{}, host_floats);
    validate(enclosure.grid);
    if (solver.start == Start::fdk) {
      FdkOptions start = iteration->start_options();
      start.sink_bytes -= held_by(scan);  // FDK counts the scan for itself.
      first_estimate.emplace(scan, enclosure.grid, start);
    }
    StageChain chain(scan, options.corrections, nullptr);
    stage_notes = chain.notes;
    if (enclosure.orbit && !enclosure.orbit->sideways) {
      chain.source = watch =
          std::make_shared<TruncationWatch>(chain.source, chain.segments.front().program,
                                            outer_ends(scan.geometry, *enclosure.orbit));
    }
    reader.emplace(std::move(chain), rows, iteration->queues(), iteration->budgets(),
                   MemoryUse{.host = host_floats * Index{sizeof(float)}});
  });

  Volume whole{enclosure.grid, std::vector<float>(enclosure.grid.voxels())};
  if (first_estimate) first_estimate->run(whole.voxels);
  first_estimate.reset();
  std::vector<float> integrals(rays);
  const Index bad_pixels = reader->read(
      integrals.data(), [&](double) { return !options.progress || options.progress(0); });
  SolverReport report = iteration->run(integrals.data(), whole.voxels.data());

  report.notes.insert(report.notes.end(), stage_notes.begin(), stage_notes.end());
  report.bad_pixels = bad_pixels;
  if (bad_pixels > 0) report.warnings.push_back(bad_pixel_warning(bad_pixels, options.corrections));
  if (const Size3 size = whole.grid.size; size != grid.size) {
    report.notes.push_back(
        fmt::format("solved for {} x {} x {} voxels, to hold all that the grid's rays cross; "
                    "--confine says that "
                    "the object is within the grid",
                    size[0], size[1], size[2]));
  }
  if (watch && watch->saw_truncation()) {
    report.warnings.push_back(
        {"the views are truncated: unless the grid holds the whole object, values will be too high",
         "enlarge the grid with --size or --voxel", Severity::doubt});
  }
  refuse_doubts(report.warnings, options.force);
  return {cut_out(whole, grid, enclosure.corner), std::move(report)};
}

}  // namespace conebeam
