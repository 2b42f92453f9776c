#include "conebeam/iterate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "conebeam/calibration.hpp"
#include "conebeam/error.hpp"
#include "device/array_checks.hpp"
#include "scan/checks.hpp"
#include "scan/memory.hpp"
#include "scan/pixel_meaning.hpp"
#include "solve/continuation.hpp"
#include "solve/enclosure.hpp"
#include "solve/iteration.hpp"
#include "views/bad_pixels.hpp"
#include "views/line_integrals.hpp"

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

Enclosure enclosure_for(const Continuation& continued, const Grid& grid, bool confine) {
  const Geometry geometry = continued.geometry({0, continued.scan.geometry.detector().rows});
  if (confine) return confined_to(geometry, grid);
  const std::optional<Orbit> orbit = orbit_around(geometry, grid);
  if (!orbit) return enclose_in_layer(geometry, grid, continued.truncated);
  const Enclosure enclosure = enclose_in_cylinder(geometry, grid, *orbit);
  // From a limited angle, an object may reach far along the rays and still be in every view.
  const bool within_field = continued.inspected && orbit->coverage != Coverage::limited;
  return within_field ? trimmed(enclosure, *orbit) : enclosure;
}

/// For a first estimate from continued rows. Those disagree with each other, so it stops early.
SolverOptions rough_solver(Index views, std::optional<Start> start) {
  return {.method = Method::sart,
          .iterations = 4,
          .subsets = std::clamp<Index>(views / 3, 1, 32),
          .nonnegative = true,
          .start = start};
}

Volume cut_out(const Volume& whole, const Grid& part, Size3 corner) {
  Volume volume{part, std::vector<float>(part.voxels())};
  const auto [width, height, depth] = part.size;
  const Range held = overlap({0, width}, {-corner[0], whole.grid.size[0] - corner[0]});
  for (Index line = 0; line < height * depth && !held.empty(); ++line) {
    const Index y = corner[1] + line % height;
    const Index z = corner[2] + line / height;
    if (y < 0 || y >= whole.grid.size[1] || z < 0 || z >= whole.grid.size[2]) continue;
    const Index start = (z * whole.grid.size[1] + y) * whole.grid.size[0] + corner[0];
    std::copy_n(&whole.voxels[start + held.begin], held.size(),
                &volume.voxels[line * width + held.begin]);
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
  confined_to(geometry, grid);
  Iteration iteration(geometry, grid, solver, options, projections.place, volume.place, 0);
  const Scan scan{geometry, source_over(projections, geometry.detector())};
  if (!options.force) refuse_doubts(doubts_as_line_integrals(*scan.projections), false);
  if (solver.start == Start::fdk) Fdk(scan, grid, iteration.start_options()).run(volume);
  return iteration.run(projections.values.data(), volume.values.data());
}

Solution iterate(const Scan& scan, const Grid& grid, const SolverOptions& solver,
                 const FdkOptions& options) {
  validate(scan);
  validate(grid);
  check_start(solver, options);
  refuse_doubts(scan.doubts, options.force);
  if (solver.start == Start::given) throw InputError("a given start needs the arrays' iterate()");
  Continuation continued{scan};
  if (!solver.confine && options.corrections.truncation != false) {
    continued.inspect(orbit_around(scan.geometry, grid));
  }
  refuse_doubts(continued.warnings, options.force);
  const Enclosure enclosure = enclosure_for(continued, grid, solver.confine);
  const Range columns{0, continued.scan.geometry.detector().columns};
  const Geometry band = cropped(continued.scan, columns, enclosure.rows).geometry;
  const Index lines = band.view_count() * band.detector().rows;
  const Index rays = lines * columns.size();
  const Index added = continued.before + continued.after;
  // The chain of stages copies the scan's flat and dark, and so does a Continuation.
  const Index scan_bytes = std::max(3 * held_by(scan), scan.projections->layout().opening_bytes);
  const Index host_floats = rays + (added > 0 ? rays + lines * added : 0) +
                            enclosure.grid.voxels() + grid.voxels() + scan_bytes / 4;

  // Total variation would flatten what no measured ray fixes, so it fits the continued rows itself.
  const bool fits_added = added > 0 && solver.method == Method::tv;
  const Geometry wider = continued.geometry(enclosure.rows);
  SolverOptions own = solver;
  if (added > 0 && !fits_added) own.start = Start::given;

  // Every step is planned before the first begins, so that a job too large is refused at once.
  std::optional<Iteration> iteration;
  std::optional<Iteration> rough;
  std::optional<Fdk> first_estimate;
  std::optional<LineIntegralReader> reader;
  std::vector<std::string> stage_notes;
  plan_steps(options.memory, [&](Index budget) {
    FdkOptions within = options;
    within.memory = budget;
    iteration.emplace(fits_added ? wider : band, enclosure.grid, own, within, Place{}, Place{},
                      host_floats, /*of_a_scan=*/true);
    validate(enclosure.grid);
    if (own.start == Start::given) {
      rough.emplace(wider, enclosure.grid, rough_solver(band.view_count(), solver.start),
                    as_a_start(within), Place{}, Place{}, host_floats);
    }
    if (solver.start == Start::fdk) {
      FdkOptions start = iteration->start_options();
      start.sink_bytes -= held_by(scan);  // FDK counts the scan for itself.
      first_estimate.emplace(scan, enclosure.grid, start);
    }
    StageChain chain(continued.scan, options.corrections, nullptr);
    stage_notes = chain.notes;
    reader.emplace(std::move(chain), enclosure.rows, iteration->queues(), iteration->budgets(),
                   MemoryUse{.host = host_floats * Index{sizeof(float)}});
  });

  Volume whole{enclosure.grid, std::vector<float>(enclosure.grid.voxels())};
  if (first_estimate) first_estimate->run(whole.voxels);
  first_estimate.reset();
  std::vector<float> integrals(rays);
  const Index bad_pixels = reader->read(
      integrals.data(), [&](double) { return !options.progress || options.progress(0); });
  if (rough) rough->run(continued.extended(integrals).data(), whole.voxels.data());
  if (fits_added) integrals = continued.extended(integrals);
  SolverReport report = iteration->run(integrals.data(), whole.voxels.data());

  std::ranges::copy(continued.notes, std::back_inserter(report.notes));
  std::ranges::copy(continued.warnings, std::back_inserter(report.warnings));
  report.notes.insert(report.notes.end(), stage_notes.begin(), stage_notes.end());
  report.bad_pixels = bad_pixels;
  if (rough) report.start = solver.start.value_or(Start::zero);
  if (bad_pixels > 0) report.warnings.push_back(bad_pixel_warning(bad_pixels, options.corrections));
  if (const Size3 size = whole.grid.size; size != grid.size) {
    report.notes.push_back(fmt::format(
        "solved for {} x {} x {} voxels, to hold all of the object that the grid's rays cross; "
        "--confine says that the object is within the grid",
        size[0], size[1], size[2]));
  }
  refuse_doubts(report.warnings, options.force);
  return {cut_out(whole, grid, enclosure.corner), std::move(report)};
}

}  // namespace conebeam
