#include "conebeam/projector.hpp"

#include <fmt/format.h>

#include "device/array_checks.hpp"
#include "solve/matrix_gradient.hpp"
#include "solve/system.hpp"
#include "support/host.hpp"

namespace conebeam {

struct Projector::State {
  Geometry geometry;
  Grid grid;
  ProjectorOptions options;
  DeviceGroup devices;
  bool stacks = stacks_as_slices(geometry, grid);
  double facet_arc = facet_arc_for(geometry.detector(), geometry.views());

  void apply(Direction direction, const ArrayRef<const float>& in, const ArrayRef<float>& out,
             Index batch) const {
    const bool forward = direction == Direction::forward;
    if (batch < 0) throw InputError(fmt::format("a batch cannot have {} members", batch));
    require_size((forward ? in.values.size() : out.values.size()), grid, batch);
    require_size((forward ? out.values.size() : in.values.size()), geometry, batch);
    if (batch == 0) return;
    require_apart(in, out);
    const Queues queues = devices.queues(in.place, out.place);
    System system{.queues = queues,
                  .grid = grid,
                  .detector = geometry.detector(),
                  .views = geometry.views(),
                  .volume_place = forward ? in.place : out.place,
                  .views_place = forward ? out.place : in.place,
                  .precision = options.precision,
                  .facet_arc = facet_arc};
    plan(system, direction, batch);

    const Index calls = batch / system.members;
    for (Index call = 0; call < calls; ++call) {
      if (options.progress) {
        system.progress = [&](double done) {
          return options.progress((double(call) + done) / double(calls));
        };
      }
      const float* from = in.values.data() + call * (std::ssize(in.values) / calls);
      float* to = out.values.data() + call * (std::ssize(out.values) / calls);
      forward ? system.forward(from, to) : system.adjoint(from, to);
    }
  }

  /// Plans the whole batch at once if that is possible, and otherwise one member at a time.
  void plan(System& system, Direction direction, Index batch) const {
    const Budgets budgets{options.memory, options.device_memory, options.threads};
    if (batch > 1 && stacks) {
      try {
        system.members = batch;
        return system.plan(direction, budgets);
      } catch (const InputError&) {
        system.members = 1;  // A budget that cannot hold a whole member may still hold its tiles.
      }
    }
    system.plan(direction, budgets);
  }
};

Projector::Projector(const Geometry& geometry, const Grid& grid, const ProjectorOptions& options) {
  validate(grid);
  thread_count(options.threads);
  state_ = std::make_shared<State>(
      State{geometry, grid, options, {options.device, {.name = "projectors", .divisible = true}}});
}

void Projector::forward(const ArrayRef<const float>& volume, const ArrayRef<float>& views,
                        Index batch) const {
  state_->apply(Direction::forward, volume, views, batch);
}

void Projector::adjoint(const ArrayRef<const float>& views, const ArrayRef<float>& volume,
                        Index batch) const {
  state_->apply(Direction::adjoint, views, volume, batch);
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

Projector Projector::with_geometry(const Geometry& geometry) const {
  Projector posed = *this;
  posed.state_ =
      std::make_shared<State>(State{geometry, state_->grid, state_->options, state_->devices});
  return posed;
}

std::vector<ProjectionMatrix> Projector::matrix_gradient(const ArrayRef<const float>& volume,
                                                         const ArrayRef<const float>& weights,
                                                         Index batch) const {
  require_size(volume.values.size(), state_->grid, batch);
  require_size(weights.values.size(), state_->geometry, batch);
  const ProjectorOptions& options = state_->options;
  const Queues queues = state_->devices.queues(volume.place, weights.place);
  const Budgets budgets{options.memory, options.device_memory, options.threads};
  const MatrixGradient gradient{state_->geometry, state_->grid, queues, budgets, options.progress};
  return gradient(volume, weights, batch);
}

const std::string& Projector::device() const { return state_->devices.name; }
const std::vector<Diagnostic>& Projector::warnings() const { return state_->devices.warnings; }

}  // namespace conebeam
