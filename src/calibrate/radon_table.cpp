#include "calibrate/radon_table.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "calibrate/sampling.hpp"
#include "calibrate/smoothing.hpp"

namespace conebeam::calibration {
namespace {

constexpr float unknown = std::numeric_limits<float>::quiet_NaN();

/// Pixels this close to an edge of the detector are blurred with what lies beyond it.
constexpr Index border = 2;

/// The line integral of air in a view. The first and last columns are assumed to show mostly air.
float air_in(std::span<const float> image, Detector size) {
  std::vector<float> edges;
  for (Index row = 0; row < size.rows; ++row) {
    edges.push_back(image[row * size.columns]);
    edges.push_back(image[(row + 1) * size.columns - 1]);
  }
  return quantile(std::move(edges), 0.25);
}

/// Returns the view column by column, minus its air level and divided by the length of each ray.
/// Each column is extended by `padding` rows at either end: with the edge's value where the edge
/// shows air, and otherwise with NaN.
std::vector<float> padded_columns(std::span<const float> image, Detector size, const View& view,
                                  Index padding) {
  const float air = air_in(image, size);
  // Pixels above this show the object.
  const float object = 0.1F * (std::ranges::max(image) - air);
  const Index length = size.rows + 2 * padding;
  std::vector<float> columns(size.columns * length);
  for (Index c = 0; c < size.columns; ++c) {
    float* column = &columns[c * length];
    const auto pixel = [&](Index row) { return image[row * size.columns + c] - air; };
    const bool on_edge = c == 0 || c == size.columns - 1;
    for (Index row = 0; row < size.rows; ++row) {
      const double distance = view.parallel ? 1 : norm(view.ray(double(c), double(row)));
      column[padding + row] =
          on_edge && pixel(row) > object ? unknown : pixel(row) / float(distance);
    }
    const auto beyond = [&](Index row) {
      return pixel(row) > object ? unknown : column[padding + row];
    };
    const float above = beyond(0);
    const float below = beyond(size.rows - 1);
    std::fill_n(column, padding + border, above);
    std::fill_n(column + length - padding - border, padding + border, below);
  }
  return columns;
}

}  // namespace

RadonTable::RadonTable(std::span<const float> image, Detector size, const View& view)
    : size_(size),
      slopes_(std::max<Index>(size.columns / 5, 4)),
      scale_(norm(cross(view.column_step, view.row_step)) *
             (view.parallel ? 1 : dot(view.ray(0, 0), view.normal()))),
      values_((2 * slopes_ + 1) * size.rows) {
  const Index padding = size.columns / 2 + 3;
  const Index length = size.rows + 2 * padding;
  const std::vector<float> columns = padded_columns(image, size, view, padding);
  for (Index k = -slopes_; k <= slopes_; ++k) {
    float* sums = &values_[(k + slopes_) * size.rows];
    for (Index c = 0; c < size.columns; ++c) {
      const double rise = double(k) / double(slopes_) * (double(c) - size.middle_column());
      const SplineWeights spline(float(double(padding) + rise), length);
      const float* from = &columns[c * length + spline.at[0]];
      const auto [before, here, after] = spline.slopes;
      for (Index row = 0; row < size.rows; ++row) {
        sums[row] += before * from[row] + here * from[row + 1] + after * from[row + 2];
      }
    }
  }
}

float RadonTable::derivative(const View& pose, Vec3 normal, Vec3 point) const {
  const double per_row = dot(normal, pose.row_step);
  const Vec3 top = pose.pixel(size_.middle_column(), 0) - point;
  const double row = -dot(normal, top) / per_row;
  const double slope = (1 - dot(normal, pose.column_step) / per_row) * double(slopes_);
  if (!(row > 1 && row < double(size_.rows - 2) && slope > 1 && slope < double(2 * slopes_ - 1))) {
    return unknown;
  }
  const SplineWeights down(float(row), size_.rows);
  const SplineWeights round(float(slope), 2 * slopes_ + 1);
  float sum = 0;
  for (int j = 0; j < 3; ++j) {
    const float* line = &values_[round.at[j] * size_.rows + down.at[0]];
    sum += round.weights[j] * SplineWeights::dot(down.weights, {line[0], line[1], line[2]});
  }
  return sum * float(scale_ / (per_row * std::abs(per_row)));
}

}  // namespace conebeam::calibration
