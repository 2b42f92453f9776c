#include "fbp/helical.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "conebeam/calibration.hpp"
#include "geometry/footprint.hpp"
#include "geometry/placements.hpp"
#include "views/row_ends.hpp"

namespace conebeam {
namespace {

/// The fraction of each half of the detector's height over which the row weight falls to zero. A
/// narrow cone uses Stierstorfer's 0.4, which wastes little dose. A wide cone tapers more, because
/// the outer rows' cone artefacts cost more than the lost dose. `half_cone` is a tangent.
float taper_for(double half_cone) {
  return float(std::clamp(degrees(std::atan(half_cone)) / 8, 0.4, 1.0));
}

/// The turns over which views are faded in and out at the ends of the scan.
constexpr float end_ramp = 0.1F;

/// The form gradient · (point − origin), as a function of a grid's voxel indices.
LinearForm in_voxel_indices(const Grid& grid, Vec3 gradient, Vec3 origin) {
  return in_voxels({.depth = {gradient, -dot(gradient, origin)}}, grid).depth;
}

}  // namespace

HelicalProblem::HelicalProblem(const Geometry& upright, const Orbit& orbit, const Grid& grid)
    : field_(upright, fit_helix(upright).value(), orbit),
      detector_(upright, field_, orbit),
      overlap_(std::copysign(orbit.overlap, orbit.reach[1] - orbit.reach[0])),
      size_(grid.size),
      height_(in_voxel_indices(grid, field_.helix.travel, field_.helix.axis.center)) {
  if (field_.stride > 0) derivative_.emplace(detector_, field_);
  const RotationAxis& axis = field_.helix.axis;
  for (int k = 0; k < 8; ++k) {
    const auto end = [&](int a) { return double((k >> a) % 2 * (size_[a] - 1)); };
    reach_ =
        std::max(reach_, norm(axis.across(grid.position({end(0), end(1), end(2)}) - axis.center)));
  }
}

FieldOfView HelicalProblem::field_of_view(const Orbit& orbit) const {
  return {orbit, [&](Vec3 foot) {
            const bool within = norm(foot - orbit.field_center) <= orbit.field_radius;
            return within ? field_.heights_at(foot) : FieldOfView::Heights{HUGE_VAL, -HUGE_VAL};
          }};
}

std::optional<Diagnostic> HelicalProblem::doubt_of_lost_part(const Scan& upright,
                                                             const Orbit& orbit) const {
  const auto [near, far] = std::ranges::minmax(orbit.reach);
  const double radius = orbit.field_radius;
  if (radius > 0.9 * (is_inner_edge(near, far) ? far : near) || reach_ <= radius ||
      upright.projections->layout().live) {
    return {};
  }
  const Detector detector = upright.geometry.detector();
  const RotatingFrame frame(upright.geometry.views().front(), field_.helix.axis);
  const auto is_outside = [&](Index column) {
    return std::abs(frame.miss_distance(double(column), detector.middle_row())) > radius;
  };
  Range within{0, detector.columns};
  while (within.size() > 1 && is_outside(within.begin)) ++within.begin;
  while (within.size() > 1 && is_outside(within.end - 1)) --within.end;
  const OuterEnds cut{within.begin > 0, within.end < detector.columns};
  if (!inspect_row_ends(cropped(upright, within, {0, detector.rows}), cut).truncated) return {};
  return Diagnostic{
      fmt::format("the object reaches beyond the {:.4g} mm from the axis within which "
                  "a pitch of {:.3g} measures every line, and would be cut off there",
                  radius, orbit.pitch),
      "check --feed, choose a grid within that radius, or use 'conebeam iterate'", Severity::doubt};
}

RayShare HelicalProblem::shares() const {
  const std::vector<double>& turns = field_.helix.turns;
  std::vector<double> angles(turns.size());
  for (std::size_t k = 0; k < turns.size(); ++k) {
    const double between = turns[std::min(k + 1, turns.size() - 1)] - turns[k > 0 ? k - 1 : 0];
    // The ramp must be scaled by the column pitch across the axis, not along the tilted row.
    angles[k] = 180 * between * std::hypot(1, detector_.rise);
  }
  return [angles = std::move(angles), radius = field_.helix.radius, overlap = overlap_,
          opposite = field_.opposite](Index view, double distance) {
    if (!opposite) return angles[view] * smooth_step(0.5 + 0.5 * distance / overlap);
    // The factor on the angle is 1 + u². It turns FDK's weight into the a of ViewDerivative.
    return radius == 0 ? angles[view] : angles[view] / (1 - std::pow(distance / radius, 2));
  };
}

HelicalWeights HelicalProblem::voxel_weights(const Geometry& resampled, const Grid& grid) const {
  const Helix& helix = field_.helix;
  const bool parallel = resampled.parallel();
  const double unit = parallel ? 1 : helix.radius;
  HelicalWeights weights{{.feed = float(helix.feed / unit),
                          .middle = float(std::midpoint(field_.low, field_.high)),
                          .half = float(0.5 * (field_.high - field_.low)),
                          .taper = taper_for(parallel ? 0 : 0.5 * (field_.high - field_.low)),
                          .turns = float(field_.turns()),
                          .ramp = end_ramp,
                          .curved = field_.curved,
                          .opposite = field_.opposite}};
  weights.views.reserve(helix.turns.size());
  for (Index k = 0; k < resampled.view_count(); ++k) {
    const auto [level, inward, forward] = helix.frame(resampled, k);
    const Vec3 source = resampled.views()[k].source;
    weights.views.push_back(
        {.depth = parallel ? LinearForm{{}, 1} : in_voxel_indices(grid, inward / unit, source),
         .across = parallel ? LinearForm{} : in_voxel_indices(grid, forward / unit, source),
         .height = in_voxel_indices(grid, helix.travel / unit, level),
         .turn = helix.turns[k] - helix.turns[field_.stride]});
  }
  return weights;
}

Index HelicalProblem::view_at(double height) const {
  const std::vector<double>& turns = field_.helix.turns;
  return std::ranges::lower_bound(turns, height / field_.helix.feed) - turns.begin();
}

Range HelicalProblem::views_of(Range slices) const {
  const auto [bottom, top] =
      values_over(height_, {0, 0, double(slices.begin)},
                  {double(size_[0] - 1), double(size_[1] - 1), double(slices.end - 1)});
  const double radius = field_.helix.radius;
  const double near = radius == 0 ? 1 : radius - reach_;
  const double far = radius == 0 ? 1 : radius + reach_;
  const Index first = view_at(bottom - std::max(near * field_.high, far * field_.high));
  const Index end = view_at(top - std::min(near * field_.low, far * field_.low));
  const Index count = std::ssize(field_.helix.turns);
  const Index least = 2 * field_.stride + 1;
  const Index begin = std::clamp<Index>(first - field_.stride, 0, count - least);
  return {begin, std::clamp(end + field_.stride, begin + least, count)};
}

Range HelicalProblem::own_views(Range slices) const {
  const double radius = field_.helix.radius == 0 ? 1 : field_.helix.radius;
  const auto edge = [&](Index slice) {
    const Vec3 between{0.5 * double(size_[0] - 1), 0.5 * double(size_[1] - 1), double(slice) - 0.5};
    const bool outer = slice == 0 || slice == size_[2];
    const double outwards =
        std::copysign(HUGE_VAL, slice == 0 ? -height_.gradient.z : height_.gradient.z);
    return view_at(outer ? outwards
                         : height_(between) - radius * std::midpoint(field_.low, field_.high));
  };
  const auto [first, end] = std::minmax({edge(slices.begin), edge(slices.end)});
  return overlap({first, end}, views_of(slices));
}

Index HelicalProblem::slices_seen() const {
  const double far = field_.helix.radius == 0 ? 1 : field_.helix.radius + reach_;
  const double slices = far * (field_.high - field_.low) / std::abs(height_.gradient.z);
  return Index(std::min(slices, double(size_[2]))) + 1;
}

double HelicalProblem::updates(Range slices) const {
  const double radius = field_.helix.radius == 0 ? 1 : field_.helix.radius;
  Index pairs = 0;
  for (Index z = slices.begin; z < slices.end; ++z) {
    const double height =
        height_({0.5 * double(size_[0] - 1), 0.5 * double(size_[1] - 1), double(z)});
    pairs += view_at(height - radius * field_.low) - view_at(height - radius * field_.high);
  }
  return double(pairs) * double(size_[0] * size_[1]);
}

}  // namespace conebeam
