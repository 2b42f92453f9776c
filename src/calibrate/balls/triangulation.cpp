#include "calibrate/balls/triangulation.hpp"

#include <algorithm>

#include "calibrate/balls/pixel_index.hpp"
#include "calibrate/sampling.hpp"
#include "support/cancel.hpp"

namespace conebeam::balls {
namespace {

constexpr Index most_search_views = 120;
constexpr double first_half_arc = 18;  ///< In degrees.

/// The views in the order of acquisition or, if their angles are not monotonic in that order,
/// sorted by angle.
std::vector<Index> views_along(const OrbitModel& orbit) {
  const std::vector<double>& turns = orbit.turns();
  std::vector<Index> order = spread_indices(std::ssize(turns), std::ssize(turns));
  if (std::ranges::is_sorted(turns) || std::ranges::is_sorted(turns, std::greater{})) return order;
  const Orbit& circle = orbit.nominal_orbit();
  std::ranges::stable_sort(
      order, {}, [&](Index k) { return std::fmod(circle.angles[k] - circle.start + 360, 360); });
  return order;
}

class Triangulation {
 public:
  Triangulation(const OrbitModel& nominal, const Shadows& shadows)
      : shadows_(shadows),
        bundle_{nominal, {}, std::vector<ViewMatches>(shadows.size())},
        tolerance_(tolerance_for(shadows, nominal.detector())),
        order_(views_along(nominal)) {
    for (const Index i : spread_indices(std::ssize(order_), most_search_views)) {
      sample_.push_back(order_[i]);
    }
    std::vector<double> steps;
    for (std::size_t i = 1; i < sample_.size(); ++i) {
      const double step = nominal.turns()[sample_[i]] - nominal.turns()[sample_[i - 1]];
      steps.push_back(std::abs(std::remainder(step, 360)));
    }
    const double step = std::max(calibration::quantile(steps, 0.5), 0.1);
    first_half_ = std::max<Index>(2, std::lround(first_half_arc / step));

    // The start is a view with many shadows, and near the middle if there is a choice.
    const Index count = std::ssize(sample_);
    start_ = std::ranges::max(spread_indices(count, count), {}, [&](Index i) {
      double sum = -std::abs(double(i) / double(count) - 0.5);
      const Range near = around(i, first_half_);
      for (Index j = near.begin; j < near.end; ++j) sum += double(shadows[sample_[j]].size());
      return sum + double(shadows[sample_[i]].size());
    });
  }

  Bundle run() && {
    // The first round only finds each view's shift, with which the second tells the balls apart.
    for (int round = 0; round < 2; ++round) {
      bundle_.balls.clear();
      match(around(start_, first_half_), false);
      add_balls(start_, around(start_, first_half_));
      refine(around(start_, first_half_));
    }
    const Range all{0, std::ssize(sample_)};
    for (Index half = first_half_, rounds_over_all = 0; rounds_over_all < 3;) {
      half += (half + 1) / 2;
      const Range arc = around(start_, half);
      refine(arc);
      // Each round looks for further balls in other views.
      for (const Index seed : spread_indices(arc.size(), 3 + rounds_over_all)) {
        add_balls(arc.begin + seed, arc);
        match(arc);
      }
      refine(arc);
      if (arc == all) ++rounds_over_all;
    }
    Pixel shift = Pixel::Zero();
    for (const Index k : order_) {
      if (!bundle_.views[k].matches.empty()) shift = bundle_.views[k].shift;
      match_one(k, shift);
    }
    adjust(bundle_, prior_widths(), 0.02, 4);
    return std::move(bundle_);
  }

 private:
  /// The range within `half` of `middle`. Ranges in this class are indices into `sample_`.
  [[nodiscard]] Range around(Index middle, Index half) const {
    return {std::max<Index>(middle - half, 0), std::min(middle + half + 1, std::ssize(sample_))};
  }

  /// The widths of the prior on the orbit's parameters: how far a nominal geometry may plausibly be
  /// off.
  [[nodiscard]] Eigen::VectorXd prior_widths() const {
    const double size = half_diagonal(bundle_.orbit.detector());
    const Eigen::Matrix<double, orbit_size, 1> widths{0.2 * size, 0.2 * size, 0.1, 3, 1, 0.1, 0.02};
    return widths.cwiseProduct(bundle_.orbit.units());
  }

  void match_one(Index view, const Pixel& likely_shift) {
    bundle_.views[view] = match_view(bundle_.orbit.view(view), bundle_.orbit.detector(),
                                     bundle_.balls, shadows_[view], tolerance_, likely_shift);
  }

  /// Matches the views of an arc outwards from the start, so that a shift that grows slowly is
  /// tracked.
  void match(Range arc, bool follow = true) {
    check_cancelled();
    for (const Index direction : {-1, 1}) {
      Pixel shift = Pixel::Zero();
      for (Index i = start_; i >= arc.begin && i < arc.end; i += direction) {
        const ViewMatches& view = bundle_.views[sample_[i]];
        match_one(sample_[i], follow ? shift : Pixel(view.shift));
        shift = 0.7 * shift + 0.3 * view.shift;
      }
    }
  }

  /// Places a ball on the ray of each unmatched shadow of one view, at the depth where the
  /// unmatched shadows of the nearby views agree best (Collins's plane sweep, 1996).
  void add_balls(Index seed, Range arc) {
    const Range near = around(seed, first_half_);
    const Index first = std::max(near.begin, arc.begin);
    struct NearbyView {
      ProjectionMatrix matrix;
      Pixel shift;
      PixelIndex unmatched;
    };
    std::vector<NearbyView> nearby_views;
    for (const Index i : spread_indices(std::min(near.end, arc.end) - first, 13)) {
      if (first + i == seed) continue;
      const Index k = sample_[first + i];
      nearby_views.push_back({bundle_.orbit.view(k).matrix(), bundle_.views[k].shift,
                              PixelIndex(bundle_.views[k].unmatched)});
    }
    const auto support = [&](Vec3 point) {
      double sum = 0;
      for (const auto& [matrix, shift, unmatched] : nearby_views) {
        sum += 1 - unmatched.nearest(project(matrix, point) + shift, tolerance_.single).distance /
                       tolerance_.single;
      }
      return sum;
    };

    const View view = bundle_.orbit.view(sample_[seed]);
    const ViewMatches& seen = bundle_.views[sample_[seed]];
    const Orbit& circle = bundle_.orbit.nominal_orbit();
    const double pixel = pixel_width_at(view, circle.center);
    const double reach =
        std::min(2 * half_diagonal(bundle_.orbit.detector()) * pixel, 0.7 * circle.source_axis);
    const double step = 0.5 * tolerance_.single * pixel;
    for (const Pixel& shadow : seen.unmatched) {
      const Vec3 ray = unit(view.ray(shadow.x() - seen.shift.x(), shadow.y() - seen.shift.y()));
      const double middle = dot(circle.center - view.source, ray);
      std::optional<Vec3> best;
      double most = 0.25 * double(nearby_views.size());
      for (Index i = -Index(reach / step); i <= Index(reach / step); ++i) {
        const Vec3 point = view.source + (middle + double(i) * step) * ray;
        if (const double sum = support(point); sum > most) {
          most = sum;
          best = point;
        }
      }
      if (best) bundle_.balls.push_back({*best});
    }
  }

  /// Estimates each ball's diameter, and drops the balls whose shadows are often missing.
  void measure_and_prune_balls(Range arc) {
    std::vector<std::vector<double>> diameters(bundle_.balls.size());
    std::vector<Index> expected(bundle_.balls.size());
    for (Index i = arc.begin; i < arc.end; ++i) {
      const View view = bundle_.orbit.view(sample_[i]);
      for (const Index ball : bundle_.views[sample_[i]].expected) ++expected[ball];
      for (const Match& match : bundle_.views[sample_[i]].matches) {
        const double pixel = pixel_width_at(view, bundle_.balls[match.ball].center);
        diameters[match.ball].push_back(2 * match.radius * pixel);
      }
    }
    std::vector<Ball> kept;
    for (std::size_t i = 0; i < diameters.size(); ++i) {
      const auto seen = double(diameters[i].size());
      if (seen < std::max({3.0, 0.6 * double(expected[i]), 0.12 * double(arc.size())})) continue;
      kept.push_back({bundle_.balls[i].center, calibration::quantile(diameters[i], 0.5)});
    }
    bundle_.balls = std::move(kept);
  }

  void refine(Range arc) {
    for (int round = 0; round < 2; ++round) {
      match(arc);
      adjust(bundle_, prior_widths(), 0.5, 2);
    }
    match(arc);
    measure_and_prune_balls(arc);
    match(arc);
  }

  const Shadows& shadows_;
  Bundle bundle_;
  Tolerance tolerance_;
  std::vector<Index> order_;   ///< All views, along the orbit.
  std::vector<Index> sample_;  ///< The views in which balls are sought, in that order.
  Index first_half_ = 0;       ///< The sampled views on either side of the first arc's middle.
  Index start_ = 0;            ///< The index in `sample_` of the first arc's middle.
};

}  // namespace

Bundle triangulate(const OrbitModel& nominal, const Shadows& shadows) {
  return Triangulation(nominal, shadows).run();
}

}  // namespace conebeam::balls
