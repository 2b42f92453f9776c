#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "conebeam/array.hpp"
#include "device/worker.hpp"
#include "fbp/device_array.hpp"
#include "solve/parts.hpp"

namespace conebeam {

/// The matrix A of some views and a grid, applied part by part.
struct System {
  Queue& queue;
  const Grid& grid;
  Detector detector;
  std::span<const View> views;
  bool stages_volume = false;
  bool stages_views = false;
  Parts parts{};
  /// Told of the share of an application that is done, every so often. It may throw.
  std::function<void(double)> on_the_way;

  [[nodiscard]] ProjectionSizes sizes() const;
  [[nodiscard]] Size3 view_box() const {
    return {detector.columns, detector.rows, std::ssize(views)};
  }

  /// y = A x
  void forward(const float* x, float* y) const;

  /// x = Aᵀ y
  void adjoint(const float* y, float* x) const;
};

}  // namespace conebeam
