#include "conebeam/iterate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "conebeam/calibration.hpp"
#include "conebeam/error.hpp"
#include "device/array_checks.hpp"
#include "device/registry.hpp"
#include "fbp/problem.hpp"
#include "scan/checks.hpp"
#include "scan/memory.hpp"
#include "scan/pixel_meaning.hpp"
#include "scan/sources.hpp"
#include "solve/containment.hpp"
#include "solve/continuation.hpp"
#include "solve/enclosure.hpp"
#include "solve/host_arrays.hpp"
#include "solve/mended_views.hpp"
#include "solve/plate_faces.hpp"
#include "solve/solved_volume.hpp"
#include "solve/solver_run.hpp"
#include "support/host.hpp"
#include "views/bad_pixels.hpp"
#include "views/line_integrals.hpp"
#include "views/metal_estimate.hpp"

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
  if (options.cone_correction && solver.start != Start::fdk) {
    throw InputError("--cone-correction needs --start fdk");
  }
  if (options.prefiltered || options.slices) {
    throw InputError("a solver takes neither prefiltered views nor a part of the slices");
  }
}

/// MBIR starts from FDK if that has no doubts about the orbit, and otherwise from zero.
SolverOptions with_default_start(SolverOptions solver, const Scan& scan, const Grid& grid,
                                 bool whole_rows) {
  if (solver.start || chosen_method(solver) != Method::mbir) return solver;
  solver.start = Start::zero;
  if (!whole_rows) return solver;
  try {
    const FdkProblem problem = pose_problem(scan, grid, plain_fdk({}));
    const bool doubted =
        std::ranges::count(problem.warnings, Severity::doubt, &Diagnostic::severity) > 0;
    if (!doubted) solver.start = Start::fdk;
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): FDK cannot serve it at all.
  }
  return solver;
}

/// Keeps only the views that affect the grid. A few slices of a long helix need only a few turns.
RowContinuation relevant_part(const Scan& scan, const Grid& grid,
                              const std::optional<Orbit>& orbit) {
  if (!orbit || scan.projections->layout().live) return {scan};
  const Index count = scan.geometry.view_count();
  const Range views = relevant_views(scan.geometry, grid, *orbit);
  if (views.size() > count - count / 8) return {scan};
  return {.scan = some_views(scan, views),
          .notes = {fmt::format("only views {} to {} of the {} bear on the grid, and are used",
                                views.begin, views.end - 1, count)}};
}

Enclosure enclosure_for(const RowContinuation& continued, const Grid& grid, bool confine) {
  const Geometry geometry = continued.geometry({0, continued.scan.geometry.detector().rows});
  if (confine) return confined_to(geometry, grid);
  const std::optional<Orbit> orbit = orbit_around(geometry, grid);
  if (!orbit) return enclose_in_layer(geometry, grid, continued.truncated);
  const Enclosure enclosure = enclose_in_cylinder(geometry, grid, *orbit);
  // From a limited angle, an object may reach far along the rays and still be in every view.
  const bool within_field = continued.inspected && orbit->coverage != Coverage::limited;
  return within_field ? trimmed(enclosure, *orbit) : enclosure;
}

/// The solver for a first estimate from continued rows. They are inconsistent, so it stops early.
SolverOptions rough_solver(Index views, const SolverOptions& solver) {
  return {.method = Method::sart,
          .iterations = 4,
          .subsets = std::clamp<Index>(views / 3, 1, 32),
          .nonnegative = true,
          .start = solver.start,
          .cluster = solver.cluster};
}

Budgets host_budget_of(const FdkOptions& options) {
  return {.host = options.memory, .threads = options.threads, .processes = options.processes};
}

/// How many threads can pass slices to the options' sink, while `held` bytes are in use. Throws
/// InputError if the budget has no room for even one.
int writers_within(const FdkOptions& options, const Grid& grid, Index held) {
  const Index each = (1 + std::max(options.sink_slices, 0)) * bytes_of(grid.slice_voxels());
  const Index fixed = held + std::max<Index>(options.sink_bytes, 0);
  const Index room = host_budget_of(options).host_limit(fixed + each) - fixed;
  return int(std::min<Index>(room / each, thread_count(options.threads)));
}

/// Whether arrays are solved as a scan is, together with the voxels around the grid. The textbook
/// solvers keep to the caller's own system of equations, unless the object is seen to lie outside
/// it.
bool needs_surroundings(Containment containment, const SolverOptions& solver) {
  if (solver.start == Start::given) return false;  // A given start covers only the grid.
  const bool mbir = chosen_method(solver) == Method::mbir;
  return containment >= (mbir ? Containment::unseen : Containment::outside);
}

SolverReport iterate_with_surroundings(const Scan& scan, const Place& scan_place, const Grid& grid,
                                       const ArrayRef<float>& volume, const SolverOptions& solver,
                                       FdkOptions options) {
  options.device = device_for(options.device, scan_place, volume.place);
  if (volume.place.on_host()) {
    const SolvedVolume solved = solve_scan(scan, grid, solver, options);
    ArraySink sink(volume.values);
    solved.write(sink);
    return solved.report;
  }
  const DeviceGroup owner(volume.place.device, {"projectors"});
  Solution solution = iterate(scan, grid, solver, options);
  owner.queues(volume.place)
      .front()
      ->copy(solution.volume.voxels.data(), grid.voxels(), volume.values.data());
  return std::move(solution.report);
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
  if (asked.outliers || asked.spots || asked.rings || asked.scatter > 0 || asked.auto_scatter ||
      asked.metal || !asked.beam_hardening.empty() || named) {
    throw InputError(
        "corrections need a Scan, since an array's line integrals are taken as they are: make one "
        "from the array and its geometry");
  }
  require_size(projections.values.size(), geometry);
  require_size(volume.values.size(), grid);
  require_apart(projections, volume);
  confined_to(geometry, grid);

  const Scan scan{geometry, source_over(projections, geometry.detector())};
  if (!options.force) refuse_doubts(doubts_as_line_integrals(*scan.projections), false);
  const Containment containment = solver.confine ? Containment::inside : containment_of(scan, grid);
  if (needs_surroundings(containment, solver)) {
    return iterate_with_surroundings(scan, projections.place, grid, volume, solver, options);
  }
  const std::vector<Diagnostic> caveats = diagnostics_of(containment);
  refuse_doubts(caveats, options.force);

  const SolverOptions chosen = with_default_start(solver, scan, grid, true);
  const MendedViews y(projections, scan, options);
  std::optional<SolverRun> iteration;
  const auto scratch = plan_arrays(host_budget_of(options), [&](Index budget, Scratch* files) {
    FdkOptions within = options;
    within.memory = budget;
    iteration.emplace(geometry, grid, chosen, within, y.array.place, volume.place,
                      std::ssize(y.copy), files);
  });
  std::optional<std::string> note;
  if (scratch) note = place_scratch(*scratch, iteration->scratch_bytes(), {});
  if (chosen.start == Start::fdk) Fdk(scan, grid, iteration->start_options()).run(volume);
  SolverReport report = iteration->run(y.array.values.data(), volume.values.data(), y.bad_pixels);
  if (note) report.notes.push_back(*note);
  std::ranges::copy(caveats, std::back_inserter(report.warnings));
  if (y.bad_pixels > 0) report.warnings.push_back(bad_pixel_warning(y.bad_pixels, {}));
  return report;
}

SolvedVolume solve_scan(const Scan& scan, const Grid& grid, const SolverOptions& solver,
                        const FdkOptions& options, const ScratchHooks& hooks) {
  validate(scan);
  validate(grid);
  check_start(solver, options);
  refuse_doubts(scan.doubts, options.force);
  if (solver.start == Start::given) throw InputError("a given start needs the arrays' iterate()");
  const std::optional<Orbit> orbit = orbit_around(scan.geometry, grid);
  RowContinuation continued = relevant_part(scan, grid, orbit);
  if (!solver.confine && options.corrections.truncation != false) continued.inspect(orbit);
  refuse_doubts(continued.warnings, options.force);
  const Enclosure enclosure = enclosure_for(continued, grid, solver.confine);
  const SolverOptions chosen =
      with_default_start(solver, scan, enclosure.grid, !continued.truncated);
  const Range columns{0, continued.scan.geometry.detector().columns};
  const Geometry band = cropped(continued.scan, columns, enclosure.rows).geometry;
  const Index lines = band.view_count() * band.detector().rows;
  const Index rays = lines * columns.size();
  const Index added = continued.added;
  // The chain of stages copies the scan's flat and dark, and so does a RowContinuation.
  const Index own_bytes =
      std::max(3 * host_bytes_of(scan), scan.projections->layout().opening_bytes);
  const MetalPatchJob metal(scan, grid, options);
  const auto& metal_estimate = options.corrections.estimates.metal;
  const Index scan_bytes =
      own_bytes + metal.bytes() + (metal_estimate ? metal_estimate->bytes() : 0);
  const Index extended_rays = added > 0 ? rays + lines * added : 0;
  const Index array_floats = rays + extended_rays + enclosure.grid.voxels();

  // A prior would flatten what no measured ray fixes, so its solver fits the continued rows itself.
  const Method method = chosen_method(chosen);
  const bool fits_added = added > 0 && (method == Method::tv || method == Method::mbir);
  const Geometry wider = continued.geometry(enclosure.rows);
  SolverOptions own = chosen;
  if (added > 0 && method != Method::tv) own.start = Start::given;

  // Every step is planned before the first begins, so that a job too large is refused at once.
  std::optional<SolverRun> iteration;
  std::optional<SolverRun> rough;
  std::optional<Fdk> first_estimate;
  std::optional<LineIntegralReader> reader;
  std::vector<std::string> stage_notes;
  SolvedVolume solved{.wanted = grid.size, .corner = enclosure.corner};
  solved.scratch = plan_arrays(host_budget_of(options), [&](Index budget, Scratch* files) {
    FdkOptions within = options;
    within.memory = budget;
    const Index kept = files != nullptr ? files->window_bytes() : bytes_of(enclosure.grid.voxels());
    solved.writers = writers_within(within, grid, scan_bytes + kept);
    within.sink_slices = 0;  // The sink is used only after all the other steps.
    within.sink_bytes = 0;
    // One more volume makes room for a result in memory, and for the CPU projectors' copies.
    const Index host_floats =
        scan_bytes / 4 + (files != nullptr ? 0 : array_floats + grid.voxels());
    iteration.emplace(fits_added ? wider : band, enclosure.grid, own, within, Place{}, Place{},
                      host_floats, files, /*of_a_scan=*/true);
    if (fits_added) iteration->set_measured_columns(continued.measured_columns());
    validate(enclosure.grid);
    if (own.start == Start::given) {
      rough.emplace(wider, enclosure.grid, rough_solver(band.view_count(), chosen),
                    start_options_of(within), Place{}, Place{}, host_floats, files);
    }
    if (chosen.start == Start::fdk) {
      FdkOptions start = iteration->start_options();
      start.sink_bytes -= host_bytes_of(scan);  // FDK counts the scan for itself.
      first_estimate.emplace(scan, enclosure.grid, start);
    }
    StageChain chain(continued.scan, options.corrections, nullptr);
    stage_notes = chain.notes;
    reader.emplace(std::move(chain), enclosure.rows, iteration->queues(), iteration->budgets(),
                   MemoryUse{.host = iteration->host_bytes()}, files);
  });

  const Scratch* const scratch = solved.scratch.get();
  if (scratch != nullptr) {
    const Index most = std::max(iteration->scratch_bytes(), rough ? rough->scratch_bytes() : 0);
    std::string note = place_scratch(*solved.scratch, bytes_of(array_floats) + most, hooks.nearby);
    hooks.on_note ? hooks.on_note(note) : stage_notes.push_back(std::move(note));
  }

  solved.metal = metal.run();
  solved.voxels = host_array(scratch, enclosure.grid.voxels());
  float* const x = solved.voxels.get();
  if (first_estimate) {
    HostArraySink sink(scratch, x);
    first_estimate->run(sink);
    first_estimate.reset();
  }
  Memory integrals = host_array(scratch, rays);
  const Index bad_pixels = reader->read(
      integrals.get(), [&](double) { return !options.progress || options.progress(0); });
  if (added > 0) {
    Memory extended = host_array(scratch, extended_rays);
    in_pieces(scratch, lines, 2 * columns.size() + added, [&](Range rows) {
      continued.extend(integrals.get(), rows, enclosure.rows.size(), extended.get());
    });
    if (rough) rough->run(extended.get(), x);
    if (fits_added) integrals = std::move(extended);
  }
  SolverReport report = iteration->run(integrals.get(), x, bad_pixels);

  std::ranges::copy(continued.notes, std::back_inserter(report.notes));
  std::ranges::copy(continued.warnings, std::back_inserter(report.warnings));
  report.notes.insert(report.notes.end(), stage_notes.begin(), stage_notes.end());
  if (rough) report.start = chosen.start.value_or(Start::zero);
  if (bad_pixels > 0) report.warnings.push_back(bad_pixel_warning(bad_pixels, options.corrections));
  if (const Size3 size = enclosure.grid.size; size != grid.size) {
    report.notes.push_back(fmt::format(
        "solved for {} x {} x {} voxels, to hold all of the object that the grid's rays cross; "
        "--confine says that the object is within the grid",
        size[0], size[1], size[2]));
    if (!orbit_around(scan.geometry, grid)) {
      report.notes.emplace_back(
          "these rays do not measure how thick the object is, so it is taken to lie between the "
          "grid's faces; if it is thicker, give a larger --size");
    }
  }
  solved.report = std::move(report);
  if (enclosure.in_slices) {
    if (const auto doubt = doubt_of_thickness(solved)) solved.report.warnings.push_back(*doubt);
  }
  refuse_doubts(solved.report.warnings, options.force);
  return solved;
}

Solution iterate(const Scan& scan, const Grid& grid, const SolverOptions& solver,
                 const FdkOptions& options) {
  validate(grid);
  if (const Index free = free_host_memory(); bytes_of(grid.voxels()) > free) {
    throw InputError(fmt::format(
        "the volume's {} MiB do not fit in the {} MiB of memory that are free; run a job that has "
        "an output",
        bytes_of(grid.voxels()) >> 20, free >> 20));
  }
  SolvedVolume solved = solve_scan(scan, grid, solver, options);
  Volume volume{grid, std::vector<float>(grid.voxels())};
  ArraySink sink(volume.voxels);
  solved.write(sink);
  return {std::move(volume), std::move(solved.report)};
}

}  // namespace conebeam
