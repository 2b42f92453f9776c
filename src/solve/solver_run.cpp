#include "solve/solver_run.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "conebeam/error.hpp"
#include "device/registry.hpp"
#include "fbp/metal_patch.hpp"
#include "solve/host_arrays.hpp"
#include "solve/solver_kernels.hpp"
#include "solve/solver_ranks.hpp"
#include "solve/solvers.hpp"
#include "solve/supersampling.hpp"
#include "support/cancel.hpp"
#include "support/host.hpp"

namespace conebeam {
namespace {

/// A relative residual above this means that the solver has not found the object.
constexpr double suspect_residual = 0.3;

/// The width in columns of the detail that no volume on the grid could explain. It is the few
/// columns whose noise the detector's blur correlates, or one voxel's shadow if that is wider.
int detail_width(const Geometry& geometry, Grid grid) {
  grid.size = {1, 1, 1};
  const ValueRange tent = shadow_of(grid, geometry.views().front())[0];  // Two voxels wide.
  const double voxel = std::isfinite(tent.high - tent.low) ? 0.5 * (tent.high - tent.low) : 0;
  const auto columns = double(geometry.detector().columns);
  return int(std::clamp(voxel, std::min(columns / 16, 4.0), columns / 2));
}

/// Throws Error if the last residual shows that the solver is diverging. A volume of zeros has a
/// residual of 1. No stable step comes near ten times that, or ten times the first residual.
void refuse_divergence(const std::vector<double>& residuals, const SolverOptions& solver) {
  const double last = residuals.back();
  if (last <= 10 * std::max(residuals.front(), 1.0) && std::isfinite(last)) return;
  const char* cause = "some line integrals, or the first estimate, are too large for float32";
  if (std::isfinite(last)) {
    cause = solver.subsets > 1
                ? "the subsets of the views disagree: give fewer --subsets, and check the geometry"
                : "its steps are too long for these views: check them and the geometry, or try "
                  "another --method";
  }
  throw Error(fmt::format("the solver diverged, with a residual of {:.3g} after iteration {}; {}",
                          last, residuals.size(), cause));
}

}  // namespace

FdkOptions start_options_of(const FdkOptions& options) {
  FdkOptions start = leaving_metal_out(plain_fdk(options));
  if (options.progress) start.progress = [tell = options.progress](double) { return tell(0); };
  return start;
}

SolverRun::SolverRun(Geometry geometry, const Grid& grid, const SolverOptions& solver,
                     FdkOptions options, const Place& y, const Place& x, Index host_floats,
                     Scratch* scratch, bool of_a_scan)
    : geometry_(std::move(geometry)),
      grid_(grid),
      solver_(completed(solver, geometry_.view_count())),
      options_(std::move(options)),
      scratch_(scratch),
      host_bytes_(bytes_of(host_floats) + (scratch != nullptr ? scratch->window_bytes() : 0)),
      budgets_{.host = options_.memory,
               .device = options_.device_memory,
               .threads = options_.threads,
               .processes = options_.processes,
               .advice =
                   "a solver holds some whole slices and views at once, and --bin, --voxel or "
                   "--confine would shrink them"},
      devices_(options_.device, y, x),
      queue_(*devices_.queues.front()),
      system_{devices_.queues, grid_, geometry_.detector(), geometry_.views()},
      report_{.grid = grid,
              .warnings = devices_.warnings,
              .method = *solver_.method,
              .photons = solver_.photons,
              .nonnegative = solver_.nonnegative.value_or(false),
              .start = solver_.start.value_or(Start::zero)} {
  budgets_.validate();
  if (solver_.cluster != nullptr && solver_.cluster->size() > 1) {
    system_.ring = &ring_.emplace(*solver_.cluster);
    host_bytes_ += cluster::Ring::buffer_bytes;
  }
  system_.precision = options_.precision;
  system_.preconditioned = of_a_scan || system_.supersampled();
  const Index pixels = geometry_.detector().pixels();
  const Index views = geometry_.view_count();
  const Index own = bytes_of(solver_floats(solver_, system_));
  MemoryUse resident{.host = host_bytes_ + own};
  if (devices_.must_share()) {
    passes_through_ = true;
  } else if (!queue_.traits().in_host_memory) {
    system_.volume_place = system_.views_place = {queue_.device()};
    const Index on_card =
        own + bytes_of((y.on_host() ? views * pixels : 0) + (x.on_host() ? grid.voxels() : 0));
    const Index needed = on_card + system_.least_memory().device;
    passes_through_ =
        y.on_host() && x.on_host() && budgets_.device_limit(queue_, 0, needed) < needed;
    if (passes_through_) {
      system_.volume_place = system_.views_place = {};
      report_.notes.push_back(fmt::format(
          "the solver's {} MiB do not fit on {}, so they stay on the host and pass through it",
          on_card >> 20, queue_.device()));
    } else {
      uploads_y_ = y.on_host();
      uploads_x_ = x.on_host();
      resident = {.host = host_bytes_, .device = on_card};
    }
  }
  devices_.settle(passes_through_);
  report_.device = devices_.names();
  report_.notes.insert(report_.notes.begin(), devices_.notes.begin(), devices_.notes.end());
  if (scratch != nullptr && system_.volume_place.on_host()) {
    system_.scratch = scratch;
    system_.reads_bands = !system_.supersampled();
    scratch_bytes_ = own;
    resident.host = host_bytes_;
  }
  Budgets both_ways = budgets_;
  both_ways.least = resident + system_.least_memory();
  system_.plan(Direction::forward, both_ways, resident);
  system_.plan(Direction::adjoint, both_ways, resident);
}

FdkOptions SolverRun::start_options() const {
  FdkOptions options = start_options_of(options_);
  options.device = report_.device;
  options.sink_bytes += host_bytes_;
  // MBIR runs too few passes to clear FDK's false values outside the field.
  if (solver_.method == Method::mbir) options.keep_outside = false;
  return options;
}

SolverReport SolverRun::run(const float* y, float* x, Index bad_pixels) {
  report_.bad_pixels = bad_pixels;
  const Index rays = geometry_.view_count() * geometry_.detector().pixels();
  const Memory own_y = uploads_y_ ? queue_.allocate(rays) : nullptr;
  const Memory own_x = uploads_x_ ? queue_.allocate(grid_.voxels()) : nullptr;
  if (own_y) transfer(y, rays, own_y.get());
  if (own_x && solver_.start != Start::zero) transfer(x, grid_.voxels(), own_x.get());
  const auto cpu = make_cpu_device();
  const auto host = passes_through_ ? cpu->queue(nullptr) : nullptr;
  with_own_arena(thread_count(options_.threads), [&] {
    const auto solve_on = [&](Queue& own) {
      const LinearProblem problem{own, system_, own_y ? own_y.get() : y, own_x ? own_x.get() : x};
      in_lockstep(problem, report_.start,
                  [&](Queue& arrays) { solve(arrays, problem.y, problem.x); });
    };
    if (system_.scratch == nullptr) return solve_on(host ? *host : queue_);
    // A pass over the scratch files can take long, so it checks for cancellation too.
    const CancelScope scope([this] { return system_.progress && !system_.progress(0); });
    solve_on(scratch_->queue());
  });
  if (own_x) transfer(own_x.get(), grid_.voxels(), x);
  refuse_doubts(report_.warnings, options_.force);
  return report_;
}

void SolverRun::transfer(const float* from, Index count, float* to) {
  in_pieces(scratch_, count, 1,
            [&](Range run) { queue_.copy(from + run.begin, run.size(), to + run.begin); });
}

void SolverRun::solve(Queue& arrays, const float* y, float* x) {
  Index done = 0;
  double fraction = 0;
  system_.progress = [&](double) { return !options_.progress || options_.progress(fraction); };
  if (solver_.start == Start::zero) arrays.for_each(grid_.size, kernels::Fill{x, 0});
  const double measured = arrays.for_each(system_.view_box(), kernels::Dot{y, y});
  if (!std::isfinite(measured + arrays.for_each(grid_.size, kernels::Dot{x, x}))) {
    throw InputError("the projections or the first estimate hold a value that is not finite");
  }
  const auto record = [&](double misfit) {
    report_.residuals.push_back(std::sqrt(measured > 0 ? misfit / measured : misfit));
    refuse_divergence(report_.residuals, solver_);
    if (solver_.on_iteration) solver_.on_iteration(done, report_.residuals.back());
  };

  // Each step returns the misfit of the estimate that the previous step left.
  for (const auto solver = make_solver({arrays, system_, y, x, measured_columns_}, solver_);
       fraction < 1; ++done) {
    const double misfit = solver->step();
    if (done > 0) record(misfit);
    solver->describe(report_);
    fraction = solver_.iterations ? double(done + 1) / double(*solver_.iterations)
                                  : solver->progress().value();
  }
  const float floor = report_.nonnegative ? 0 : -INFINITY;
  arrays.for_each(grid_.size, kernels::Combine{x, 1, x, 0, x, floor});
  const Memory r = arrays.allocate(std::ssize(system_.views) * system_.detector.pixels());
  system_.forward(x, r.get());
  arrays.for_each(system_.view_box(), kernels::Combine{r.get(), 1, y, -1, r.get()});
  record(arrays.for_each(system_.view_box(), kernels::Dot{r.get(), r.get()}));

  const int lag = detail_width(geometry_, grid_);
  const double structure = arrays.for_each(system_.view_box(), kernels::Correlate{r.get(), lag});
  if (measured > 0) check_fit(std::sqrt(std::max(structure, 0.0) / measured));
}

void SolverRun::check_fit(double unexplained) {
  if (unexplained <= suspect_residual) return;
  const std::string cause =
      fmt::format("the volume leaves {:.0f}% of the projections unexplained", 100 * unexplained);
  // Photon-starved rays are interpolated from their neighbours, and fit no volume.
  const double mended =
      double(report_.bad_pixels) / double(geometry_.view_count() * geometry_.detector().pixels());
  if (mended > 0.02) {
    report_.warnings.push_back({fmt::format("{}, and {:.0f}% of the rays are starved or dead, so "
                                            "dense parts read too low and cast streaks",
                                            cause, 100 * mended),
                                "scan with more photons or a harder beam; if nothing in the object "
                                "is so dense, check the geometry"});
    return;
  }
  const std::vector<double>& residuals = report_.residuals;
  const bool falling = residuals.size() < 2 || residuals.back() < 0.99 * residuals.end()[-2];
  if (falling && solver_.iterations && *solver_.iterations < usual_iterations(*solver_.method)) {
    // The user asked for an early estimate, so this is a warning and not a doubt.
    report_.warnings.push_back({cause + ", since the solver was stopped early",
                                "give more --iterations, or leave the default"});
    return;
  }
  report_.warnings.push_back(
      {cause, "check the geometry, and that the grid holds all of the object that the rays cross",
       Severity::doubt});
}

}  // namespace conebeam
