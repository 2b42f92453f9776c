#include "conebeam/projector.hpp"

#include <tbb/task_arena.h>

#include "conebeam/error.hpp"
#include "solve/system.hpp"
#include "support/host.hpp"

namespace conebeam {

struct Projector::State {
  Geometry geometry;
  Grid grid;
  ProjectorOptions options;
  Worker worker;

  void apply(void (System::*direction)(const float*, float*) const, const ArrayRef<const float>& in,
             const ArrayRef<float>& out) const {
    const bool forward = direction == &System::forward;
    require_size((forward ? in.values.size() : out.values.size()), grid);
    require_size((forward ? out.values.size() : in.values.size()), geometry);
    require_apart(in, out);
    const auto queue = worker.queue_for(in.place, out.place);
    System system{.queue = *queue,
                  .grid = grid,
                  .detector = geometry.detector(),
                  .views = geometry.views(),
                  .stages_volume = worker.stages(forward ? in.place : out.place, *queue),
                  .stages_views = worker.stages(forward ? out.place : in.place, *queue),
                  .on_the_way = [&](double done) {
                    if (options.progress && !options.progress(done)) throw Cancelled();
                  }};
    const ProjectionSizes sizes = system.sizes();
    system.parts =
        plan_parts(sizes, worker.usable_bytes(*queue, options.device_memory, least_bytes(sizes)));
    tbb::task_arena(thread_count(options.threads)).execute([&] {
      (system.*direction)(in.values.data(), out.values.data());
    });
  }
};

Projector::Projector(const Geometry& geometry, const Grid& grid, const ProjectorOptions& options) {
  validate(grid);
  thread_count(options.threads);
  state_ =
      std::make_shared<State>(State{geometry, grid, options, Worker(options.device, "projectors")});
}

void Projector::forward(const ArrayRef<const float>& volume, const ArrayRef<float>& views) const {
  state_->apply(&System::forward, volume, views);
}

void Projector::adjoint(const ArrayRef<const float>& views, const ArrayRef<float>& volume) const {
  state_->apply(&System::adjoint, views, volume);
}

std::vector<float> Projector::operator()(std::span<const float> volume) const {
  std::vector<float> views(state_->geometry.view_count() * state_->geometry.detector().pixels());
  forward(volume, views);
  return views;
}

std::vector<float> Projector::T(std::span<const float> views) const {
  std::vector<float> volume(state_->grid.voxels());
  adjoint(views, volume);
  return volume;
}

const std::string& Projector::device() const { return state_->worker.name; }
const std::vector<Diagnostic>& Projector::warnings() const { return state_->worker.warnings; }

}  // namespace conebeam
