#include "run/task.hpp"

#include <algorithm>

namespace conebeam {
namespace {

bool is_in_memory_of(const Place& place, const Queue& queue) {
  return place.on_host() ? queue.traits().in_host_memory : place.device == queue.device();
}

bool can_copy(const Place& place, const Queue& queue) {
  return place.on_host() || place.device == queue.device();
}

}  // namespace

Route Input::route(const Queue& queue) const {
  if (!is_array || !can_copy(place, queue)) return Route::staged;
  return is_in_memory_of(place, queue) && row_bytes == 0 ? Route::in_place : Route::copied;
}

Route Task::route(const Output& output, const Queue& queue, bool alone) const {
  if (!output.is_array || !can_copy(output.place, queue)) return Route::staged;
  return is_in_memory_of(output.place, queue) && alone && !keeps_slabs ? Route::in_place
                                                                       : Route::copied;
}

bool Task::uses_staging(const Queue& queue) const {
  return std::ranges::any_of(inputs, [&](auto& in) { return in.route(queue) == Route::staged; }) ||
         std::ranges::any_of(outputs,
                             [&](auto& out) { return route(out, queue, true) == Route::staged; });
}

TileShape Task::shape_for(Index slab) const {
  TileShape shape{.slab = slab};
  for (Index first = layers.begin; first + slab <= layers.end; ++first) {
    const Region region = region_of({first, first + slab});
    shape.batch = std::max(shape.batch, region.layers.size());
    shape.rows = std::max(shape.rows, region.rows.size());
  }
  return shape;
}

}  // namespace conebeam
