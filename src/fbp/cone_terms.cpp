#include "fbp/cone_terms.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "fbp/cone_kernels.hpp"

namespace conebeam {
namespace {

struct RowDerivatives {
  double first = 0;
  double second = 0;
};

/// The derivatives of the parabola that best fits the rows within `reach` of a height, under the
/// window (1 − t²)⁴. A parabola is exact for a ball, however wide the window. A fit with rows on
/// one side only is unstable, so the result fades to zero as half of the window loses its rows.
RowDerivatives fit_parabola(std::span<const ConeTerms::RowIntegral> rows, double height,
                            double reach) {
  const auto from = [&](double least) {
    return std::ranges::lower_bound(rows, least, {}, &ConeTerms::RowIntegral::height);
  };
  const std::span near(from(height - reach), from(height + reach));
  std::array<double, 5> s{};  // Σ w tᵏ
  std::array<double, 3> b{};  // Σ w tᵏ σ
  int count = 0;
  for (const auto& [row_height, value] : near) {
    if (std::isnan(value)) continue;
    const double t = (row_height - height) / reach;
    const double bell = (1 - t * t) * (1 - t * t);
    const double w = bell * bell;
    s = {s[0] + w, s[1] + w * t, s[2] + w * t * t, s[3] + w * t * t * t, s[4] + w * t * t * t * t};
    b = {b[0] + w * value, b[1] + w * t * value, b[2] + w * t * t * value};
    ++count;
  }
  if (count < 4) return {};

  constexpr double window_area = 256.0 / 315;
  const double spacing = (near.back().height - near.front().height) / double(near.size() - 1);
  const double filled = s[0] * spacing / (window_area * reach);
  const double fade = std::clamp((filled - 0.5) / 0.4, 0.0, 1.0);
  if (fade == 0) return {};

  // Cramer's rule solves the normal equations.
  const Vec3 constant{s[0], s[1], s[2]};
  const Vec3 linear{s[1], s[2], s[3]};
  const Vec3 square{s[2], s[3], s[4]};
  const Vec3 right{b[0], b[1], b[2]};
  const double scale = fade / dot(constant, cross(linear, square));
  return {scale * dot(constant, cross(right, square)) / reach,
          scale * dot(constant, cross(linear, right)) * 2 / (reach * reach)};
}

}  // namespace

ConeTerms::ConeTerms(const Orbit& orbit, double row_step, const Grid& grid, Range slices)
    : source_axis_(orbit.source_axis),
      field_radius_(orbit.field_radius),
      step_(row_step),
      size_(grid.size) {
  // Entries lie at whole steps from the orbit's plane, so they are the same for any slices.
  const LinearForm steps = (1 / step_) * LinearForm{orbit.axis, -dot(orbit.axis, orbit.center)};
  place_ = in_voxels({.depth = steps}, grid).depth;
  const ValueRange wanted =
      values_over(place_, {0, 0, double(slices.begin)},
                  {double(size_[0] - 1), double(size_[1] - 1), double(slices.end - 1)});
  const auto within_field = [&](double place) {
    const double half = 0.5 * orbit.field_height / step_ + 2;
    const double middle = steps(orbit.field_center);
    return Index(std::floor(std::clamp(place, middle - half, middle + half)));
  };
  first_ = within_field(wanted.low - 1);
  table_.resize(within_field(wanted.high + 1) + 2 - first_);
  place_.offset -= double(first_);
}

/// At height z, the cone blurs an object of radius r over ± r z/R along the axis. Finer detail in σ
/// is mostly noise, or comes from small parts, and the terms would spread it over the whole slice
/// as bands. So the window's standard deviation is a quarter of that blur at the field's rim, and
/// at least two rows. That bounds the terms' gain at every height and cone angle.
double ConeTerms::reach_at(double height) const {
  const double deviations = std::sqrt(11.0);  // The window's half-width, in standard deviations.
  return deviations * std::hypot(2 * step_, 0.25 * field_radius_ * height / source_axis_);
}

ValueRange ConeTerms::heights_needed() const {
  ValueRange needed{height_of(0), height_of(0)};
  for (Index entry = 0; entry < std::ssize(table_); ++entry) {
    const double z = height_of(entry);
    needed = {std::min(needed.low, z - reach_at(z)), std::max(needed.high, z + reach_at(z))};
  }
  return needed;
}

void ConeTerms::add_view(std::span<const RowIntegral> rows) {
  for (Index entry = 0; entry < std::ssize(table_); ++entry) {
    const double z = height_of(entry);
    const auto [first, second] = fit_parabola(rows, z, reach_at(z));
    const double secant = std::hypot(1.0, z / source_axis_);
    const double measured = z / (source_axis_ * source_axis_) * first;
    const double estimated = secant * (secant - 1) * second;
    table_[entry] -= float((measured + estimated) / (2 * std::numbers::pi));
  }
}

void ConeTerms::apply(Index z, std::span<float> slice) const {
  const kernels::AxialProfile profile{table_.data(), int(table_.size()), place_.gradient,
                                      place_.offset};
  // In most grids, x is perpendicular to the axis, so a whole line of voxels gets the same value.
  const bool level = std::abs(place_.gradient.x) * double(size_[0]) < 1e-4;
  for (int y = 0; y < size_[1]; ++y) {
    const std::span line = slice.subspan(y * size_[0], size_[0]);
    if (level) {
      const float term = profile.at(0, y, int(z));
      for (float& voxel : line) voxel += term;
    } else {
      for (int x = 0; x < size_[0]; ++x) line[x] += profile.at(x, y, int(z));
    }
  }
}

void ConeTerms::apply(Range slices, float* volume, Queue& queue) const {
  const QueueArray<float> table(queue, table_);
  queue.for_each(
      {size_[0], size_[1], slices.size()},
      kernels::AddAxialProfile{{table.get(), int(table_.size()), place_.gradient, place_.offset},
                               int(slices.begin),
                               volume + slices.begin * size_[0] * size_[1]});
  queue.finish();
}

}  // namespace conebeam
