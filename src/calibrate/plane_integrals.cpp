#include "calibrate/plane_integrals.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <vector>

#include "conebeam/orbit.hpp"

namespace conebeam::calibration {
namespace {

constexpr Index most_view_pairs = 128;

/// The angle between the two views of a pair, in degrees. The line between their sources must pass
/// well clear of the object.
constexpr double pair_separation = 70;

std::vector<float> pixels_of(const Scan& scan, Index view) {
  const Detector size = scan.geometry.detector();
  std::vector<float> pixels(size.pixels());
  scan.projections->read(view, {0, size.rows}, std::as_writable_bytes(std::span(pixels)));
  return pixels;
}

/// Integrates over fans of one view, after subtracting a `steady` image from its pixels.
class FanIntegrator {
 public:
  FanIntegrator(const Scan& scan, Index view, const std::vector<float>& steady)
      : view_(scan.geometry.views()[view]),
        size_(scan.geometry.detector()),
        pixels_(pixels_of(scan, view)) {
    std::ranges::transform(pixels_, steady, pixels_.begin(), std::minus{});
  }

  /// Returns ∫ g / cos γ dγ in the plane through the source that has this unit normal. `forward` is
  /// the direction γ = 0. Returns nothing if the plane leaves the detector by its first or last
  /// row.
  [[nodiscard]] std::optional<double> integral(Vec3 normal, Vec3 forward) const {
    const double per_row = dot(normal, view_.row_step);
    const double first_row = -dot(normal, view_.ray(0, 0)) / per_row;
    const double slope = -dot(normal, view_.column_step) / per_row;
    const Vec3 step = view_.column_step + slope * view_.row_step;
    double sum = 0;
    for (Index column = 0; column < size_.columns; ++column) {
      const double row = first_row + slope * double(column);
      const Vec3 ray = view_.ray(double(column), row);
      if (!(row >= 0 && row < double(size_.rows - 1) && dot(ray, forward) > 0)) return {};
      const Index at = Index(row) * size_.columns + column;
      const double value =
          std::lerp(pixels_[at], pixels_[at + size_.columns], row - std::floor(row));
      // dγ = |ray × step| / |ray|², and cos γ = ray · forward / |ray|.
      sum += value * norm(cross(ray, step)) / (norm(ray) * dot(ray, forward));
    }
    return sum;
  }

 private:
  View view_;
  Detector size_;
  std::vector<float> pixels_;
};

/// Returns Σ (a − b)² and Σ (a² + b²), where a and b are the two views' changes in the integral
/// from plane to plane. Changes are compared because a wrong open beam or scatter adds nearly the
/// same to every plane.
std::array<double, 2> compare_planes(const Scan& scan, const Orbit& orbit, Index one, Index other,
                                     const std::vector<float>& steady) {
  const std::array fans{FanIntegrator(scan, one, steady), FanIntegrator(scan, other, steady)};
  const Vec3 source = scan.geometry.views()[one].source;
  const Vec3 baseline = unit(scan.geometry.views()[other].source - source);
  const Index planes = scan.geometry.detector().rows;

  // The derivative is smoothed, because linear interpolation blurs some planes more than others.
  constexpr std::array<double, 5> kernel{-1, -2, 0, 2, 1};
  std::vector<std::array<double, 2>> run;
  std::array<double, 2> sums{};
  for (Index k = 0; k < planes; ++k) {
    const double height = ((double(k) + 0.5) / double(planes) - 0.5) * orbit.field_height;
    const Vec3 normal = unit(cross(baseline, orbit.field_center + height * orbit.axis - source));
    const Vec3 forward = cross(normal, baseline);
    const auto a = fans[0].integral(normal, forward);
    const auto b = fans[1].integral(normal, forward);
    if (!a || !b) {
      run.clear();
      continue;
    }
    run.push_back({*a, *b});
    if (run.size() < kernel.size()) continue;
    std::array<double, 2> change{};
    for (std::size_t i = 0; i < kernel.size(); ++i) {
      for (const int v : {0, 1}) change[v] += kernel[i] * run[run.size() - 1 - i][v];
    }
    sums[0] += (change[0] - change[1]) * (change[0] - change[1]);
    sums[1] += change[0] * change[0] + change[1] * change[1];
  }
  return sums;
}

}  // namespace

bool compares_planes(const Geometry& geometry, const Orbit& orbit) {
  return orbit.path == OrbitPath::circle && !geometry.curved();
}

double plane_misfit(const Scan& scan, bool without_mean) {
  if (scan.geometry.parallel()) return 1;
  const Orbit orbit = analyse_orbit(scan.geometry);
  if (!compares_planes(scan.geometry, orbit)) return 1;
  const Index views = scan.geometry.view_count();
  std::vector<float> steady(scan.geometry.detector().pixels());
  for (Index view = 0; view < views && without_mean; ++view) {
    std::ranges::transform(steady, pixels_of(scan, view), steady.begin(),
                           [&](float sum, float value) { return sum + value / float(views); });
  }
  std::vector<std::array<double, 2>> sums(std::min(views, most_view_pairs));
  tbb::parallel_for(Index{0}, std::ssize(sums), [&](Index k) {
    const Index view = k * views / std::ssize(sums);
    const auto miss = [&](double angle) {
      return std::abs(std::abs(std::remainder(angle - orbit.angles[view], 360)) - pair_separation);
    };
    const auto partner = std::ranges::min_element(orbit.angles, {}, miss);
    if (miss(*partner) > pair_separation / 2) return;
    sums[k] = compare_planes(scan, orbit, view, partner - orbit.angles.begin(), steady);
  });
  double misfit = 0;
  double energy = 0;
  for (const auto& [difference, magnitude] : sums) {
    misfit += difference;
    energy += magnitude;
  }
  return energy > 0 ? misfit / energy : 1;
}

}  // namespace conebeam::calibration
