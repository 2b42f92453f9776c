#include "conebeam/projector.hpp"

#include "device/array_checks.hpp"
#include "solve/system.hpp"
#include "support/host.hpp"

namespace conebeam {

struct Projector::State {
  Geometry geometry;
  Grid grid;
  ProjectorOptions options;
  DeviceGroup devices;

  void apply(Direction direction, const ArrayRef<const float>& in,
             const ArrayRef<float>& out) const {
    const bool forward = direction == Direction::forward;
    require_size((forward ? in.values.size() : out.values.size()), grid);
    require_size((forward ? out.values.size() : in.values.size()), geometry);
    require_apart(in, out);
    const Queues queues = devices.queues(in.place, out.place);
    System system{.queues = queues,
                  .grid = grid,
                  .detector = geometry.detector(),
                  .views = geometry.views(),
                  .volume_place = forward ? in.place : out.place,
                  .views_place = forward ? out.place : in.place,
                  .progress = options.progress,
                  .precision = options.precision};
    system.plan(direction, {options.memory, options.device_memory, options.threads});
    if (forward) return system.forward(in.values.data(), out.values.data());
    system.adjoint(in.values.data(), out.values.data());
  }
};

Projector::Projector(const Geometry& geometry, const Grid& grid, const ProjectorOptions& options) {
  validate(grid);
  thread_count(options.threads);
  state_ = std::make_shared<State>(
      State{geometry, grid, options, {options.device, {.name = "projectors", .divisible = true}}});
}

void Projector::forward(const ArrayRef<const float>& volume, const ArrayRef<float>& views) const {
  state_->apply(Direction::forward, volume, views);
}

void Projector::adjoint(const ArrayRef<const float>& views, const ArrayRef<float>& volume) const {
  state_->apply(Direction::adjoint, views, volume);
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

const std::string& Projector::device() const { return state_->devices.name; }
const std::vector<Diagnostic>& Projector::warnings() const { return state_->devices.warnings; }

}  // namespace conebeam
