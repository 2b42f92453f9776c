#include "geometry/measured_rays.hpp"

#include <algorithm>
#include <optional>

namespace conebeam {
namespace {

/// With several detector positions, the step of each is limited to this many degrees. A few stray
/// views at another position then do not pass for a scan with long steps.
constexpr double longest_shared_step = 6;

/// The parts of the circle that lie in a gap of both lists.
std::vector<Gap> common_gaps(const std::vector<Gap>& first, const std::vector<Gap>& second) {
  std::vector<Gap> common;
  for (const Gap a : first) {
    for (const Gap b : second) {
      const double offset = wrap(b.start - a.start);
      for (const double start : {offset - 360, offset}) {
        const double begin = std::max(start, 0.0);
        const double end = std::min(start + b.width, a.width);
        if (end > begin) common.push_back({a.start + begin, end - begin});
      }
    }
  }
  return common;
}

}  // namespace

bool MeasuredRays::Band::has(double angle, double distance) const {
  return reaches(distance) && std::ranges::none_of(sampling.gaps, [&](Gap gap) {
           const double along = wrap(angle - gap.start, period);
           return along > 0.5 * sampling.step && along < gap.width - 0.5 * sampling.step;
         });
}

MeasuredRays::MeasuredRays(const Geometry& upright, const Orbit& orbit)
    : parallel_(upright.parallel()),
      laminography_(orbit.path == OrbitPath::laminography),
      source_axis_(orbit.source_axis) {
  double farthest = 0;
  for (DetectorPlacement& placement : placements_of(upright, orbit)) {
    farthest = std::max(farthest, std::ranges::max(placement.reach));
    Band& band = bands_.emplace_back(Band{std::move(placement)});
    for (const Index view : band.placement.views) band.angles.push_back(orbit.angles[view]);
  }
  for (Band& band : bands_) {
    const auto& [views, reach, overlap] = band.placement;
    for (const int side : {0, 1}) {
      if (!is_inner_edge(reach[side], farthest)) {
        outer_radius_ = std::min(outer_radius_, reach[side]);
      } else {
        // If the axis leaves the outer rows, the middle row's reach keeps the middle slices right.
        band.edges[side] = overlap[side] <= 0 && reach[side] > 0 ? reach[side] : overlap[side];
      }
    }
    const double near = std::ranges::min(reach);
    if (near > 0) inner_radius_ = std::min(inner_radius_, near);
  }
  if (std::isinf(inner_radius_)) inner_radius_ = 0;
  sample_bands();
  if (inner_radius_ == 0) return;
  measure_field(orbit.resolution);

  // A parallel beam's axis is seldom centred, and its usual scan is half a turn. So a moderate
  // displacement that does not widen the field is treated as none.
  if (parallel_ && bands_.size() == 1 && displaced() && field_radius_ == inner_radius_ &&
      farthest <= 2 * inner_radius_) {
    bands_.front().edges = {HUGE_VAL, HUGE_VAL};
    outer_radius_ = inner_radius_;
    sample_bands();
    measure_field(orbit.resolution);
  }
}

void MeasuredRays::sample_bands() {
  for (Band& band : bands_) {
    const bool whole_rows = std::isinf(std::ranges::min(band.edges));
    band.period = parallel_ && whole_rows && !laminography_ ? 180 : 360;
    band.sampling =
        sampling_of(band.angles, band.period, bands_.size() > 1 ? longest_shared_step : 360);
  }
}

/// Distances from 0 to the outer radius, in order, with one on either side of every edge.
std::vector<double> MeasuredRays::test_distances(double margin) const {
  constexpr int steps = 128;
  std::vector<double> distances{inner_radius_};
  for (int k = 0; k <= steps; ++k) distances.push_back(outer_radius_ * k / steps);
  for (const Band& band : bands_) {
    for (const double edge : band.edges) {
      for (const double nudge : {1 - 1e-9, 1 + 1e-9}) {
        const double distance = nudge * std::abs(edge - margin);
        if (distance < outer_radius_) distances.push_back(distance);
      }
    }
  }
  std::ranges::sort(distances);
  return distances;
}

void MeasuredRays::measure_field(double resolution) {
  // Two positions of the detector complete each other only if they share a few columns.
  const double margin = bands_.size() > 1 ? resolution : 0;
  double core = inner_radius_;
  for (const Band& band : bands_) {
    for (const double edge : band.edges)
      core = edge > margin ? std::min(core, edge - margin) : core;
  }
  field_radius_ = inner_radius_;
  missing_ = arc_extension_ = 0;
  for (const double distance : test_distances(margin)) {
    const double missing = longest_hole(distance, margin, -0.5, 0);
    const bool beyond_core = distance >= core && distance > 0 && displaced();
    if (beyond_core && std::max(missing, missing_) > widest_gap + 1e-6) break;
    field_radius_ = std::max(field_radius_, distance);
    missing_ = std::max(missing_, missing);
    arc_extension_ = std::max(arc_extension_, 0.5 * longest_hole(distance, margin, 0.5, wide_gap));
  }
}

/// The longest run of angles, in degrees, at which no band measured the line at `distance`. Inner
/// edges are drawn in by `margin`, gaps grow by `steps` steps at both ends, and gaps narrower than
/// `least_gap` are ignored.
double MeasuredRays::longest_hole(double distance, double margin, double steps,
                                  double least_gap) const {
  std::optional<std::vector<Gap>> holes;
  for (const Band& band : bands_) {
    for (const bool reversed : {false, true}) {
      const double own = reversed ? -distance : distance;
      if (!band.reaches(own - margin) || !band.reaches(own + margin)) continue;
      const double growth = steps * band.sampling.step;
      const double turn = reversed ? opposite(0, own) : 0;
      std::vector<Gap> gaps;
      for (const auto [start, width] : band.sampling.gaps) {
        if (width >= least_gap) gaps.push_back({start + turn - growth, width + 2 * growth});
      }
      if (band.period < 360) {
        for (std::size_t k = 0, count = gaps.size(); k < count; ++k) {
          gaps.push_back({gaps[k].start + 180, gaps[k].width});
        }
      }
      holes = holes ? common_gaps(*holes, gaps) : gaps;
    }
  }
  if (!holes) return 360;
  return holes->empty() ? 0 : std::ranges::max(*holes, {}, &Gap::width).width;
}

double MeasuredRays::opposite(double angle, double distance) const {
  if (laminography_) return angle;
  if (parallel_) return angle + 180;
  return angle + 180 - 2 * degrees(std::asin(std::clamp(distance / source_axis_, -1.0, 1.0)));
}

bool MeasuredRays::has_line(double angle, double distance) const {
  return std::ranges::any_of(bands_, [&](const Band& band) {
    return band.has(angle, distance) || band.has(opposite(angle, distance), -distance);
  });
}

bool MeasuredRays::displaced() const {
  return std::ranges::any_of(
      bands_, [](const Band& band) { return std::isfinite(std::ranges::min(band.edges)); });
}

}  // namespace conebeam
