#include "solve/iteration.hpp"

#include <fmt/format.h>
#include <tbb/task_arena.h>

#include "conebeam/error.hpp"
#include "device/registry.hpp"
#include "solve/solvers.hpp"
#include "support/host.hpp"

namespace conebeam {
namespace {

/// A solver that leaves this much unexplained has not found the object.
constexpr double suspect_residual = 0.3;

constexpr Index bytes_of(Index floats) { return floats * Index{sizeof(float)}; }

void require_host_memory(Index needed, Index budget) {
  const Index limit = budget > 0 ? budget : free_host_memory();
  if (needed <= limit) return;
  throw InputError(fmt::format(
      "{} of {} MiB is too small: a solver holds all its arrays at once, and this one needs {} "
      "MiB; "
      "--bin, --every, --voxel or --confine would shrink them",
      budget > 0 ? "the budget (--memory)" : "the free memory", limit >> 20, (needed >> 20) + 1));
}

}  // namespace

Iteration::Iteration(Geometry geometry, const Grid& grid, const SolverOptions& solver,
                     FdkOptions options, const Place& y, const Place& x, Index host_floats)
    : geometry_(std::move(geometry)),
      grid_(grid),
      solver_(completed(solver, geometry_.view_count())),
      options_(std::move(options)),
      worker_(device_for(options_.device, y, x), "projectors"),
      queue_(worker_.queue_for(y, x)),
      system_{*queue_, grid_, geometry_.detector(), geometry_.views()},
      report_{.device = worker_.name,
              .grid = grid,
              .notes = worker_.notes,
              .warnings = worker_.warnings} {
  const Index pixels = geometry_.detector().pixels();
  const Index views = geometry_.view_count();
  const Index own = bytes_of(solver_floats(solver_, grid.voxels(), pixels, views));
  uploads_y_ = worker_.stages(y, *queue_);
  uploads_x_ = worker_.stages(x, *queue_);
  Index on_card = 0;
  if (!queue_->traits().in_host_memory) {
    on_card = own + bytes_of((uploads_y_ ? views * pixels : 0) + (uploads_x_ ? grid.voxels() : 0));
    const Index room = worker_.usable_bytes(*queue_, options_.device_memory, 0);
    if (uploads_y_ && uploads_x_ && room < on_card + least_bytes(system_.sizes())) {
      report_.notes.push_back(fmt::format(
          "the solver's {} MiB do not fit on {}, so they stay on the host and pass through it",
          on_card >> 20, worker_.name));
      system_.stages_volume = system_.stages_views = true;
      uploads_y_ = uploads_x_ = false;
      on_card = 0;
    }
  }
  require_host_memory(bytes_of(host_floats) + (on_card > 0 ? 0 : own), options_.memory);
  const ProjectionSizes sizes = system_.sizes();
  const Index room =
      worker_.usable_bytes(*queue_, options_.device_memory, on_card + least_bytes(sizes));
  system_.parts = plan_parts(sizes, room - on_card);
}

FdkOptions Iteration::start_options() const {
  FdkOptions options = options_;
  options.device = worker_.name;
  if (options.progress) options.progress = [this](double) { return options_.progress(0); };
  return options;
}

SolverReport Iteration::run(const float* y, float* x) {
  const Index rays = geometry_.view_count() * geometry_.detector().pixels();
  const Memory own_y = uploads_y_ ? queue_->allocate(rays) : nullptr;
  const Memory own_x = uploads_x_ ? queue_->allocate(grid_.voxels()) : nullptr;
  if (own_y) queue_->copy(y, rays, own_y.get());
  if (own_x && solver_.start != Start::zero) queue_->copy(x, grid_.voxels(), own_x.get());
  const auto host = system_.stages_volume ? make_cpu_device()->queue(nullptr) : nullptr;
  tbb::task_arena(thread_count(options_.threads)).execute([&] {
    solve(host ? *host : *queue_, own_y ? own_y.get() : y, own_x ? own_x.get() : x);
  });
  if (own_x) queue_->copy(own_x.get(), grid_.voxels(), x);
  if (report_.residuals.back() > suspect_residual) {
    report_.warnings.push_back(
        {fmt::format("the volume leaves {:.0f}% of the projections unexplained",
                     100 * report_.residuals.back()),
         "give more --iterations, or check the geometry and the grid", Severity::doubt});
  }
  return report_;
}

void Iteration::solve(Queue& arrays, const float* y, float* x) {
  const Index iterations = *solver_.iterations;
  Index done = 0;
  system_.on_the_way = [&](double) {
    if (options_.progress && !options_.progress(double(done) / double(iterations))) {
      throw Cancelled();
    }
  };
  const float floor = solver_.nonnegative ? 0 : -INFINITY;
  if (solver_.start == Start::zero) arrays.for_each(grid_.size, steps::Fill{x, 0});
  const double measured = arrays.for_each(system_.view_box(), steps::Dot{y, y});
  if (!std::isfinite(measured + arrays.for_each(grid_.size, steps::Dot{x, x}))) {
    throw InputError("the projections or the first estimate hold a value that is not finite");
  }
  const auto record = [&](double misfit) {
    if (!std::isfinite(misfit)) throw Error("the solver diverged; are the values of a usual size?");
    report_.residuals.push_back(std::sqrt(measured > 0 ? misfit / measured : misfit));
    if (solver_.on_iteration) solver_.on_iteration(done, report_.residuals.back());
  };

  // Each step finds the residual that the one before it left.
  for (const auto solver = make_solver({arrays, system_, y, x}, solver_); done < iterations;
       ++done) {
    const double misfit = solver->step();
    if (done > 0) record(misfit);
  }
  arrays.for_each(grid_.size, steps::Combine{x, 1, x, 0, x, floor});
  const Memory r = arrays.allocate(std::ssize(system_.views) * system_.detector.pixels());
  system_.forward(x, r.get());
  arrays.for_each(system_.view_box(), steps::Combine{r.get(), 1, y, -1, r.get()});
  record(arrays.for_each(system_.view_box(), steps::Dot{r.get(), r.get()}));
}

}  // namespace conebeam
