#include "physics/denoising.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <cmath>

#include "geometry/orbit_fit.hpp"

namespace conebeam::physics {
namespace {

/// The Gaussians' standard deviations.
constexpr double width_in_pixels = 2.5;
constexpr double width_in_degrees = 9;

/// Where a sample lies from the point that is wanted, in standard deviations.
struct Offset {
  double along;      ///< The variable of which the parabola is a function.
  double aside = 0;  ///< A distance across that variable, which only lowers the weight.
};

/// The coefficient of each sample in the fitted parabola's value at offset zero.
std::vector<float> parabola_coefficients(const std::vector<Offset>& offsets) {
  const auto square = [](Offset o) { return o.along * o.along + o.aside * o.aside; };
  const double nearest = square(std::ranges::min(offsets, {}, square));
  const auto weight = [&](Offset o) {
    return square(o) - nearest < 16 ? std::exp(0.5 * (nearest - square(o))) : 0;
  };
  // These are the normal equations. A small ridge on their diagonal keeps them solvable with fewer
  // than three samples.
  std::array<double, 5> moments{};
  for (const Offset offset : offsets) {
    double term = weight(offset);
    for (double& moment : moments) moment += std::exchange(term, term * offset.along);
  }
  constexpr double ridge = 0.01;
  const Vec3 first_row = cross({moments[1], moments[2] + ridge, moments[3]},
                               {moments[2], moments[3], moments[4] + ridge});
  const Vec3 solution = first_row / dot(first_row, {moments[0], moments[1], moments[2]});
  std::vector<float> shares;
  shares.reserve(offsets.size());
  for (const Offset o : offsets) {
    shares.push_back(float(weight(o) * dot(solution, {1, o.along, o.along * o.along})));
  }
  return shares;
}

/// Smooths along one side of the images, whose `length` pixels are `stride` apart.
std::vector<float> smoothed_lines(const std::vector<float>& values, Index length, Index stride) {
  std::vector<float> result(values.size());
  std::vector<Offset> offsets(length);
  for (Index to = 0; to < length; ++to) {
    for (Index k = 0; k < length; ++k) offsets[k] = {double(k - to) / width_in_pixels};
    const std::vector<float> shares = parabola_coefficients(offsets);
    for (Index block = 0; block < std::ssize(values); block += length * stride) {
      for (Index start = block; start < block + stride; ++start) {
        float sum = 0;
        for (Index k = 0; k < length; ++k) sum += shares[k] * values[start + k * stride];
        result[start + to * stride] = sum;
      }
    }
  }
  return result;
}

/// A view's angle, and how far its detector is displaced, which may differ from arc to arc.
struct OrbitPlace {
  double angle;
  double displacement;
};

std::vector<OrbitPlace> places_on(const Orbit& orbit, const Geometry& geometry) {
  const Detector detector = geometry.detector();
  std::vector<OrbitPlace> places;
  for (const View& view : geometry.views()) {
    const RotatingFrame frame(view, {orbit.axis, orbit.center});
    places.push_back(
        {frame.angle(), frame.miss_distance(detector.middle_column(), detector.middle_row())});
  }
  return places;
}

}  // namespace

CoarseImages smoothed_across(CoarseImages images) {
  const auto [columns, rows] = images.size;
  images.values = smoothed_lines(smoothed_lines(images.values, columns, 1), rows, columns);
  return images;
}

CoarseImages smoothed_along(const CoarseImages& images, const Geometry& known,
                            const Geometry& wanted, const Orbit& orbit) {
  const std::vector<OrbitPlace> from = places_on(orbit, known);
  const std::vector<OrbitPlace> to = places_on(orbit, wanted);
  const Index pixels = images.size.pixels();
  CoarseImages result{images.size, std::vector<float>(to.size() * pixels)};
  tbb::parallel_for(Index{0}, std::ssize(to), [&](Index view) {
    std::vector<Offset> offsets;
    offsets.reserve(from.size());
    for (const auto [angle, displacement] : from) {
      offsets.push_back({std::remainder(angle - to[view].angle, 360) / width_in_degrees,
                         (displacement - to[view].displacement) / (0.1 * orbit.field_radius)});
    }
    const std::vector<float> shares = parabola_coefficients(offsets);
    float* const out = &result.values[view * pixels];
    for (Index k = 0; k < std::ssize(shares); ++k) {
      if (shares[k] == 0) continue;
      for (Index at = 0; at < pixels; ++at) out[at] += shares[k] * images.values[k * pixels + at];
    }
  });
  return result;
}

}  // namespace conebeam::physics
