#include "calibrate/plane_pencils.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "calibrate/sampling.hpp"
#include "calibrate/smoothing.hpp"
#include "support/cancel.hpp"

namespace conebeam::calibration {
namespace {

constexpr Index pencil_count = 768;

/// Square bins that leave at most 256 columns, and about 176 × 176 pixels in all.
Index square_bin(Detector size) {
  return std::max((size.columns + 255) / 256, Index(std::sqrt(double(size.pixels())) / 176) + 1);
}

Scan sample_of(const Scan& scan) {
  const Index bin = square_bin(scan.geometry.detector());
  // Large bins average the noise, so fewer of those views need be read.
  const Index pixels = scan.geometry.detector().pixels() / (bin * bin);
  const Index views = std::min<Index>(max_sampled_pixels / 2 / pixels, bin > 3 ? 128 : 256);
  const Index stride = (scan.geometry.view_count() - 1) / views + 1;
  return binned(every_nth_view(scan, stride), bin, bin);
}

}  // namespace

bool PlanePencils::has_enough_pixels(Detector size) {
  return std::min(size.columns, size.rows) >= 16 * square_bin(size);
}

PlanePencils::PlanePencils(const Scan& scan, const CalibrationLimits& limits)
    : PlanePencils(sample_of(scan), square_bin(scan.geometry.detector()), limits) {}

PlanePencils::PlanePencils(const Scan& sample, Index bin, const CalibrationLimits& limits)
    : geometry_(sample.geometry),
      orbit_(analyse_orbit(geometry_)),
      bin_(bin),
      tables_(view_count()) {
  std::vector<Index> views(view_count());
  std::iota(views.begin(), views.end(), 0);
  std::vector<float> images = read_line_integrals(sample, views, limits);
  // A derivative amplifies noise, so the views are blurred by about a 55th of their size.
  const Detector size = detector();
  const Index passes = std::max<Index>(size.pixels() / (Index{55} * 55), 1);
  tbb::parallel_for(Index{0}, view_count(), [&](Index view) {
    check_cancelled();
    const auto image = std::span(images).subspan(view * size.pixels(), size.pixels());
    for (Index pass = 0; pass < passes; ++pass) blur(image, size);
    tables_[view] = RadonTable(image, size, geometry_.views()[view]);
  });
  choose_pairs();
}

// Views that face each other are the most sensitive to a roll of the detector, and only they share
// steep planes. So most partners are taken from near the opposite view.
void PlanePencils::choose_pairs() {
  constexpr double furthest_from_opposite = 140;
  for (Index k = 0; size() < pencil_count && k < 20 * pencil_count; ++k) {
    const auto view = Index(low_discrepancy(k, 0.7548776662) * double(view_count()));
    const double x = 2 * low_discrepancy(k, 0.5698402910) - 1;
    const double wanted = orbit_.angles[view] + 180 + furthest_from_opposite * x * std::abs(x);
    const auto miss = [&](double angle) { return std::abs(std::remainder(angle - wanted, 360)); };
    const auto partner = std::ranges::min_element(orbit_.angles, {}, miss);
    if (miss(*partner) > std::min(orbit_.arc / double(view_count()), 15.0)) continue;
    pairs_.push_back({view, partner - orbit_.angles.begin()});
  }
}

std::vector<View> PlanePencils::posed(AxisPosition move, double rise) const {
  std::vector<View> poses = with_axis(geometry_, {orbit_.axis_column + move.column / double(bin_),
                                                  orbit_.axis_tilt + move.tilt})
                                .views();
  if (geometry_.parallel()) return poses;
  // The detector moves the other way, so that each point of the axis keeps its pixel.
  const Vec3 up = rise * orbit_.field_height / double(detector().rows) * orbit_.axis;
  for (View& pose : poses) {
    pose.source = pose.source + up;
    pose.first_pixel = pose.first_pixel + (1 - orbit_.source_detector / orbit_.source_axis) * up;
  }
  return poses;
}

std::vector<PlanePencils::Reading> PlanePencils::read(Index pencil,
                                                      const std::vector<View>& poses) const {
  const auto [one, other] = pairs_[pencil];
  const Vec3 source = poses[one].source;
  const Vec3 nominal = geometry_.views()[one].source;
  const Vec3 baseline = unit(geometry_.views()[other].source - nominal);
  // The planes pass through the axis. If the baseline comes close to it, they would all be steep,
  // and so they pass through a line beside it.
  const Vec3 across = unit(cross(orbit_.axis, baseline));
  const double distance = dot(orbit_.center - nominal, across);
  const double aside =
      std::copysign(std::max(orbit_.field_height / 2 - std::abs(distance), 0.0), distance);

  std::vector<Reading> readings(detector().rows / 2);
  const double phase = low_discrepancy(pencil, 0.6180339887);
  for (std::size_t k = 0; k < readings.size(); ++k) {
    const double height = (double(k) + phase) / double(readings.size()) - 0.5;
    const Vec3 point =
        orbit_.field_center + height * orbit_.field_height * orbit_.axis + aside * across;
    const Vec3 normal = geometry_.parallel() ? orbit_.axis : unit(cross(baseline, point - source));
    const float a = tables_[one].derivative(poses[one], normal, point);
    const float b = tables_[other].derivative(poses[other], normal, point);
    readings[k] = {a - b, a + b};
  }
  return readings;
}

}  // namespace conebeam::calibration
