#include "calibrate/geometry_choice.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "calibrate/helical_stretch.hpp"
#include "calibrate/opposite_rays.hpp"
#include "calibrate/plane_integrals.hpp"
#include "calibrate/sampling.hpp"
#include "conebeam/orbit.hpp"
#include "scan/sources.hpp"

namespace conebeam::calibration {
namespace {

constexpr Index views_in_sample = 256;
constexpr Index columns_in_sample = 512;

/// The first sample covers the rays whose slope to the source's plane is less than this, and at
/// least this many rows on either side of that plane.
constexpr double band_slope = 0.025;
constexpr double fewest_band_rows = 16;

/// A measure of how badly views agree, which is 0 if they agree and 1 if they are unrelated.
struct Measure {
  double (*misfit)(const Scan&, bool without_mean);
  double usable;  ///< The measure is ignored unless the best candidate's misfit is below this.
  double margin;  ///< A candidate is ruled out if its misfit is this many times the best.
};

/// Misfits below this come from rounding and interpolation, so their ratios mean nothing.
constexpr double least_misfit = 3e-4;

double opposite_misfit(const Scan& scan, bool without_mean) {
  OppositeRays rays(scan, {});
  if (rays.empty() || (without_mean && rays.mirrored())) return 1;
  if (without_mean) rays.remove_steady_pattern();
  const auto width = double(rays.detector().columns);
  auto fans = rays.fans(512, width / 2, std::max(width / 256, 1.0), OppositeRays::Heights::all);
  std::vector<OppositeRays::Match> matches(fans.size());
  tbb::parallel_for(std::size_t{0}, fans.size(), [&](std::size_t k) {
    rays.trim(fans[k], rays.stated(), 2);
    matches[k] = rays.match(fans[k], rays.stated(), 3);
  });
  OppositeRays::Match sum;
  for (const OppositeRays::Match& match : matches) sum += match;
  return sum.energy > 0 ? sum.misfit / sum.energy : 1;
}

// Beam hardening and truncation disturb the plane integrals, but not opposite rays. So the planes
// have stricter limits.
constexpr Measure by_opposite_rays{opposite_misfit, 0.6, 1.25};
constexpr Measure by_planes{plane_misfit, 0.3, 1.5};

/// The plausible candidate with the least misfit.
std::size_t least_of(const std::vector<double>& misfits, const std::vector<bool>& plausible) {
  std::size_t best = std::ranges::find(plausible, true) - plausible.begin();
  for (std::size_t i = best; i < misfits.size(); ++i) {
    if (plausible[i] && misfits[i] < misfits[best]) best = i;
  }
  return best;
}

/// Updates a choice with one measure, and returns whether the views agree well. Measures are
/// applied from the most reliable down, so a measure is ignored if it would rule out the candidate
/// that the earlier ones clearly prefer.
bool apply_measure(const Measure& measure, bool without_mean, const std::vector<Scan>& scans,
                   GeometryChoice& choice) {
  if (std::ranges::count(choice.plausible, true) < 2) return false;
  std::vector<double> misfits(scans.size(), 1);
  for (std::size_t i = 0; i < scans.size(); ++i) {
    if (choice.plausible[i]) misfits[i] = measure.misfit(scans[i], without_mean) + least_misfit;
  }
  const std::size_t best = least_of(misfits, choice.plausible);
  const std::size_t favourite = least_of(choice.misfit, choice.plausible);
  if (!(misfits[best] < measure.usable)) return false;
  const auto rules_out = [&](std::size_t i) {
    return !(misfits[i] < measure.margin * misfits[best]);
  };
  if (rules_out(favourite) && choice.misfit[best] > 1.05 * choice.misfit[favourite]) return false;
  for (std::size_t i = 0; i < scans.size(); ++i) {
    // A fixed pattern on the detector easily decides a close comparison, so candidates are ranked
    // only by the views with that pattern removed.
    if (without_mean) choice.misfit[i] *= misfits[i] / misfits[best];
    if (rules_out(i)) choice.plausible[i] = false;
  }
  return misfits[best] < measure.usable / 3;
}

}  // namespace

GeometryChooser::GeometryChooser(const Scan& scan, AxisSearch search)
    : scan_(scan), search_(search), views_(informative_views(scan, search.limits)) {
  const Orbit orbit = analyse_orbit(scan_.geometry);
  if (orbit.sideways) return;
  const Index rows = scan_.geometry.detector().rows;
  const View& view = scan_.geometry.views().front();
  const double level = view.project(orbit.center)[1];
  const double half =
      std::max(band_slope * orbit.source_detector / norm(view.row_step), fewest_band_rows);
  if (orbit.path == OrbitPath::circle && level > 0 && level < double(rows) &&
      3 * half < double(rows)) {
    const Range band{Index(std::max(level - half, 0.0)), std::min(Index(level + half) + 1, rows)};
    samples_.push_back({band, {}});
  }
  samples_.push_back({{0, rows}, {}});
}

Scan GeometryChooser::reduced(const Scan& scan, Range rows) const {
  const Index whole_width = scan_.geometry.detector().columns;
  const Index stride = (views_.size() - 1) / views_in_sample + 1;
  const Index columns = std::min(whole_width, columns_in_sample);
  return binned_to(
      some_views(cropped(scan, {0, whole_width}, rows), views_, stride),
      {columns, std::min<Index>(max_sampled_pixels / (views_in_sample * columns), 128)});
}

Scan GeometryChooser::posed(Sample& sample, const Geometry& candidate) const {
  if (sample.integrals.empty()) {
    const Scan small = reduced(scan_, sample.rows);
    std::vector<Index> views(small.geometry.view_count());
    std::iota(views.begin(), views.end(), 0);
    sample.integrals = read_line_integrals(small, views, search_.limits);
  }
  const Geometry geometry = reduced({candidate, scan_.projections, {}}, sample.rows).geometry;
  return {geometry, array_source(sample.integrals, geometry.detector()), {}};
}

void GeometryChooser::fit_axes(std::vector<Scan>& scans, const std::vector<bool>& wanted,
                               Evidence evidence) const {
  std::optional<FoundAxis> shared;
  for (std::size_t i = 0; i < scans.size(); ++i) {
    if (!wanted[i]) continue;
    const Orbit orbit = analyse_orbit(scans[i].geometry);
    const FoundAxis found = shared ? *shared : find_axis(scans[i], search_);
    if (!found.column && !found.tilt) continue;
    scans[i].geometry = with_axis(scans[i].geometry, {found.column.value_or(orbit.axis_column),
                                                      found.tilt.value_or(orbit.axis_tilt)});
    // On a short scan, a candidate's column errors bias its axis, so each candidate needs its own
    // fit. Over a whole turn those errors cancel, and one fit serves for all.
    if (found.warnings.empty() && (orbit.arc >= 360 || evidence == Evidence::planes))
      shared = found;
  }
}

GeometryChoice GeometryChooser::choose(std::span<const Geometry> candidates, Evidence evidence) {
  GeometryChoice choice{std::vector<bool>(candidates.size(), true),
                        std::vector<double>(candidates.size(), 1)};
  // Planes are not compared on a helix, whose opposite rays do depend on the source's height.
  const bool planes_only =
      evidence == Evidence::planes && analyse_orbit(scan_.geometry).path != OrbitPath::helix;
  run_within(search_.limits, [&] {
    for (Sample& sample : samples_) {
      if (std::ranges::count(choice.plausible, true) < 2) return;
      std::vector<Scan> scans;
      scans.reserve(candidates.size());
      for (const Geometry& candidate : candidates) scans.push_back(posed(sample, candidate));
      fit_axes(scans, choice.plausible, evidence);
      // A pattern that is fixed to the detector favours the candidates that move the detector
      // least. So the views are first compared without their mean. They are then compared whole,
      // because removing the mean also removes an object that is round about the axis.
      for (const bool without_mean : {true, false}) {
        if (apply_measure(planes_only ? by_planes : by_opposite_rays, without_mean, scans,
                          choice)) {
          choice.consistent = true;
        }
        if (!planes_only) apply_measure(by_planes, without_mean, scans, choice);
      }
    }
  });
  return choice;
}

GeometryChooser::Difference GeometryChooser::difference(const Geometry& a,
                                                        const Geometry& b) const {
  const Orbit orbit = analyse_orbit(a);
  const double height = orbit.field_height - std::abs(orbit.feed) * orbit.turns;
  const Vec3 across = unit(cross(orbit.axis, a.views().front().source - orbit.center));
  const auto views = double(a.view_count());
  Difference most;
  for (const Vec3 way : {across, cross(orbit.axis, across)}) {
    for (const double end : {-0.5, 0.5}) {
      const Vec3 point = orbit.field_center + orbit.field_radius * way + end * height * orbit.axis;
      // For each view, this holds the point's displacement in columns and in rows, and the rows by
      // which the point moves if it rises by 1 mm.
      std::vector<Vec3> moves;
      Vec3 mean;
      for (Index view = 0; view < a.view_count(); ++view) {
        // On a helix, the point travels with the views.
        const double turn = orbit.turns * (double(view) / (views - 1) - 0.5);
        const Vec3 seen = point + turn * orbit.feed * orbit.axis;
        const auto from = a.views()[view].project(seen);
        const auto to = b.views()[view].project(seen);
        const auto raised = a.views()[view].project(seen + orbit.axis);
        moves.push_back({to[0] - from[0], to[1] - from[1], raised[1] - from[1]});
        mean = mean + (1 / views) * moves.back();
      }
      const double steady = search_.column && search_.tilt ? mean.x : 0;
      const double rise = orbit.sideways ? 0 : mean.y / mean.z;
      for (const Vec3 move : moves) {
        most.shift = std::max(most.shift, std::hypot(move.x - steady, move.y));
        most.blur = std::max(most.blur, std::hypot(move.x - steady, move.y - rise * move.z));
      }
    }
  }
  return most;
}

}  // namespace conebeam::calibration
