#include "device/array_checks.hpp"

#include <fmt/format.h>

#include <functional>

#include "conebeam/error.hpp"

namespace conebeam {
namespace {

bool holds_batch(std::size_t values, Index each, Index batch) {
  return each == 0 ? values == 0 : Index(values) % each == 0 && Index(values) / each == batch;
}

std::string for_batch(Index batch) {
  return batch == 1 ? "" : fmt::format(", for each of a batch of {}", batch);
}

}  // namespace

void require_size(std::size_t values, const Grid& grid, Index batch) {
  if (holds_batch(values, grid.voxels(), batch)) return;
  throw InputError(fmt::format("the volume's array has {} values, but the grid has {} x {} x {}{}",
                               values, grid.size[0], grid.size[1], grid.size[2], for_batch(batch)));
}

void require_size(std::size_t values, const Geometry& geometry, Index batch) {
  const Detector detector = geometry.detector();
  if (holds_batch(values, geometry.view_count() * detector.pixels(), batch)) return;
  throw InputError(fmt::format(
      "the views' array has {} values, but the geometry has {} views of {} x {}{}", values,
      geometry.view_count(), detector.columns, detector.rows, for_batch(batch)));
}

void require_apart(const ArrayRef<const float>& input, const ArrayRef<float>& output) {
  const std::span<const float> a = input.values;
  const std::span<const float> b = output.values;
  const std::less before;
  if (input.place.device == output.place.device && before(a.data(), b.data() + b.size()) &&
      before(b.data(), a.data() + a.size())) {
    throw InputError("the output's array overlaps the input's");
  }
}

}  // namespace conebeam
