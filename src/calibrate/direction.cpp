#include "calibrate/direction.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "calibrate/opposite_rays.hpp"
#include "geometry/helix.hpp"
#include "geometry/linear_algebra.hpp"
#include "geometry/moved_view.hpp"
#include "geometry/orbit_fit.hpp"

namespace conebeam {
namespace calibration {
namespace {

/// The sense is not sought if the wrong one would move no point by this many pixels.
constexpr double least_parallax = 0.25;

/// The matches of the same fans, in the given sense and in the reversed one.
struct SenseMatches {
  std::array<std::vector<OppositeRays::Match>, 2> matches;
  std::vector<int> groups;  ///< The group of each fan. A group's fans share views, and so errors.
};

SenseMatches match_both_senses(OppositeRays& rays, const std::array<AxisPosition, 2>& axes) {
  constexpr Index ray_count = 1 << 18;
  const OppositeRays::Spacing spacing = rays.spacing_about(axes[0].column);
  SenseMatches sense_matches;
  for (const int sense : {0, 1}) {
    auto fans = rays.fans(spacing.fans_for(ray_count), spacing.reach, spacing.step,
                          OppositeRays::Heights::all, OppositeRays::Senses::both);
    if (sense == 0) {
      for (const auto& fan : fans) sense_matches.groups.push_back(rays.group_of(fan));
    }
    auto& matches = sense_matches.matches[sense];
    matches.resize(fans.size());
    tbb::parallel_for(std::size_t{0}, fans.size(), [&](std::size_t k) {
      for (const AxisPosition axis : axes) rays.trim(fans[k], axis, 2);
      matches[k] = rays.match(fans[k], axes[sense], spacing.lag);
    });
    rays.reverse();
  }
  return sense_matches;
}

/// Returns true if the reversed sense clearly has the smaller misfit, false if the given sense has,
/// and otherwise nothing. The margin is the mean over the fans of ln(misfit as given / misfit
/// reversed), so that fans whose opposite rays can agree closely count the most. `floor` is the
/// misfit per ray below which differences are negligible.
template <class Misfit>
std::optional<bool> reversed_fits_better(const SenseMatches& sense_matches, double floor,
                                         Misfit misfit) {
  struct Sums {
    double margin = 0;
    double rays = 0;
  };
  std::map<int, Sums> groups;
  Sums all;
  for (std::size_t k = 0; k < sense_matches.groups.size(); ++k) {
    const OppositeRays::Match& given = sense_matches.matches[0][k];
    const OppositeRays::Match& reversed = sense_matches.matches[1][k];
    const double count = std::min(given.count, reversed.count);
    if (count == 0) continue;
    const double margin = std::log((misfit(given) / given.count + floor) /
                                   (misfit(reversed) / reversed.count + floor));
    for (Sums* sums : {&all, &groups[sense_matches.groups[k]]}) {
      sums->margin += count * margin;
      sums->rays += count;
    }
  }
  const auto n = double(groups.size());
  if (n < 4) return {};
  const double mean = all.margin / all.rays;
  double scatter = 0;
  for (const auto& [group, sums] : groups) scatter += std::pow(sums.margin - mean * sums.rays, 2);
  const double error = std::sqrt(scatter * n / (n - 1)) / all.rays;

  // Few groups give an uncertain standard error, so they need a larger margin, as in Student's t
  // test.
  constexpr double least_margin = 0.004;
  const double needed = 4 * (1 + 4 / n) * error;
  if (!(std::abs(mean) > std::max(needed, least_margin))) return {};
  return mean > 0;
}

/// Interpolating between two views also averages their noise, by an amount that can differ between
/// the senses. So a sense must win both with and without that reduction of the misfit.
std::optional<bool> reversed_fits_better(const SenseMatches& sense_matches, double floor) {
  const auto blended =
      reversed_fits_better(sense_matches, floor, [](const auto& m) { return m.misfit; });
  const auto apart = reversed_fits_better(sense_matches, floor,
                                          [](const auto& m) { return m.misfit + m.blend_gain; });
  return blended == apart ? blended : std::nullopt;
}

}  // namespace

std::optional<std::string> obstacle_to_direction(const Orbit& orbit) {
  if (orbit.path == OrbitPath::laminography) return "laminography has no opposite rays to compare";
  if (auto obstacle = obstacle_to_axis(orbit)) return obstacle;
  if (orbit.source_axis == 0) return "in a parallel beam, the other sense only mirrors the volume";
  // 4 u s / R is largest at the field's edge, where u = s = r / √2.
  const double parallax = 2 * orbit.field_radius * orbit.field_radius / orbit.source_axis;
  if (parallax < least_parallax * orbit.resolution) {
    return "the fan is so narrow that the other sense does little but mirror the volume";
  }
  return {};
}

FoundDirection compare_directions(OppositeRays& rays, const AxisFit& given,
                                  const AxisFit& reversed) {
  if (given.failure && reversed.failure) return {.obstacle = *given.failure};
  const std::array axes{rays.in_bins((given.failure ? reversed : given).axis),
                        rays.in_bins((reversed.failure ? given : reversed).axis)};
  const SenseMatches sense_matches = match_both_senses(rays, axes);
  OppositeRays::Match total;
  for (const OppositeRays::Match& match : sense_matches.matches[0]) total += match;
  if (total.count == 0) return {.obstacle = "the arc is too short to hold opposite rays"};
  const double floor = 1e-4 * total.energy / total.count + 1e-12;
  std::optional<bool> found = reversed_fits_better(sense_matches, floor);

  // A pattern that is fixed to the detector adds the same misfit to both senses, and can hide their
  // difference. Only over a whole turn can the pattern be removed without knowing the sense.
  if (!found && rays.whole_turn()) {
    rays.remove_steady_pattern();
    found = reversed_fits_better(match_both_senses(rays, axes), floor);
    rays.restore_steady_pattern();
  }
  if (found) return {found};
  return {.obstacle =
              "opposite rays match as well in one sense as in the other, as they do if the object "
              "is round about the axis, or the fan is narrow for the noise"};
}

}  // namespace calibration

Geometry with_reversed_rotation(const Geometry& geometry) {
  const std::optional<Helix> helix = fit_helix(geometry);
  const RotationAxis axis = helix ? helix->axis : fit_axis(geometry);
  std::vector<View> views = geometry.views();
  for (View& view : views) {
    const double turn = -2 * RotatingFrame(view, axis).angle();
    const auto turned = [&](Vec3 v) { return rotated(v, axis.direction, turn); };
    const auto moved = [&](Vec3 point) { return axis.center + turned(point - axis.center); };
    view = moved_view(view, moved, turned);
  }
  return {geometry.detector(), std::move(views)};
}

}  // namespace conebeam
