// Finds the axis: a search over the whole detector, and then Newton's method.

#include <fmt/format.h>
#include <tbb/parallel_for.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "calibrate/opposite_rays.hpp"
#include "calibrate/survey.hpp"
#include "conebeam/error.hpp"

namespace conebeam {
namespace calibration {
namespace {

using Fans = std::vector<OppositeRays::Fan>;
using Heights = OppositeRays::Heights;
using Match = OppositeRays::Match;

constexpr Index fewest_columns = 16;
constexpr double widest_tilt = 10;

/// Rays and their opposites must correlate so well for the scan to show an axis at all.
constexpr double least_likeness = 0.3;

/// Standard errors past which a value is called doubtful, in the scan's columns and in degrees.
constexpr double doubtful_column = 0.25;
constexpr double doubtful_tilt = 0.1;

/// 1 if the contrasts are the same, and 0 if they are unrelated. `floor` is an energy for each that
/// counts as none.
double likeness(const Match& match, double floor) {
  const double energy = match.energy + floor * match.count;
  return energy > 0 ? (match.energy - match.misfit) / energy : 0;
}

/// A quadratic in the two unknowns, each in its own step.
struct Bowl {
  std::array<double, 2> slope{};
  std::array<double, 2> curvature{};
  double twist = 0;

  [[nodiscard]] double determinant() const { return curvature[0] * curvature[1] - twist * twist; }
  [[nodiscard]] bool has_bottom() const { return curvature[0] > 0 && determinant() > 0; }

  /// How far a slope moves the bottom.
  [[nodiscard]] std::array<double, 2> shift(std::array<double, 2> by) const {
    return {(twist * by[1] - curvature[1] * by[0]) / determinant(),
            (twist * by[0] - curvature[0] * by[1]) / determinant()};
  }
};

class Finder {
 public:
  Finder(const OppositeRays& rays, bool column, bool tilt)
      : rays_(rays), sought_{column, tilt}, axis_(rays.stated()) {}

  /// Tries every column, and then every tilt. Returns why that shows no axis, if it does not.
  std::optional<std::string> search() {
    const double spacing = std::max(width() / 96, 1.0);
    const Fans fans = rays_.fans(128, width() / 2, spacing, Heights::all);
    if (fans.empty()) return no_opposites;
    std::vector<AxisPosition> trials;
    if (sought_[0]) {
      const double edge = std::max(0.03 * width(), 4.0);
      const double step = std::max(width() / 256, 0.5);
      for (Index i = 0; edge + double(i) * step <= width() - edge; ++i) {
        trials.push_back({edge + double(i) * step, axis_.tilt});
      }
      const std::vector<double> scores = score(fans, trials);
      const Index best = std::ranges::max_element(scores) - scores.begin();
      if (scores[best] < least_likeness / 2) return no_features;
      if (best == 0 || best + 1 == std::ssize(trials)) {
        return "opposite rays match best at the edge of the detector, where the search ends";
      }
      axis_ = trials[best];
      has_rival_ = has_rival(scores, best);
    }
    if (sought_[1]) {
      trials.clear();
      for (int i = -20; i <= 20; ++i) trials.push_back({axis_.column, i * widest_tilt / 20});
      const std::vector<double> scores = score(fans, trials);
      axis_ = trials[std::ranges::max_element(scores) - scores.begin()];
    }
    return {};
  }

  /// Goes to the nearest least misfit. Returns why there is none, if so.
  std::optional<std::string> refine() {
    // The first steps are long, and need only a few rays.
    descend(1 << 15, 1, 12, Heights::all);
    descend(1 << 17, 0.25, 6, Heights::all);
    if (total_.count == 0) return no_opposites;
    if (likeness(total_, 1e-12) < least_likeness) return no_features;
    if (sought_[0] && rays_.skewed()) prefer_central_column();
    return {};
  }

  [[nodiscard]] AxisPosition axis() const { return axis_; }

  /// Standard errors, in binned columns and degrees. Infinite if there was no least misfit.
  [[nodiscard]] AxisPosition error() const { return error_; }

  /// Whether another column, well apart, matched nearly as well.
  [[nodiscard]] bool ambiguous() const { return has_rival_; }

  static constexpr const char* no_opposites = "the arc is too short to hold opposite rays";
  static constexpr const char* no_features =
      "opposite rays match nowhere: the scan is empty or featureless, the axis misses the "
      "detector, or the angles are wrong";

 private:
  [[nodiscard]] double width() const { return double(rays_.detector().columns - 1); }

  [[nodiscard]] std::vector<double> score(const Fans& fans,
                                          const std::vector<AxisPosition>& trials) const {
    std::vector<Match> sums(trials.size());
    tbb::parallel_for(std::size_t{0}, trials.size(), [&](std::size_t i) {
      for (const auto& fan : fans) sums[i] += rays_.match(fan, trials[i], 3);
    });
    Match all;
    for (const Match& sum : sums) all += sum;
    // Air is much like air, to rounding, and must not win for that.
    const double floor = 1e-3 * all.energy / std::max(all.count, 1.0) + 1e-12;
    std::vector<double> scores(sums.size());
    std::ranges::transform(sums, scores.begin(),
                           [&](const Match& sum) { return likeness(sum, floor); });
    return scores;
  }

  /// Whether there is a second peak, beyond a valley, with less than 1.5 times the misfit.
  static bool has_rival(const std::vector<double>& scores, Index best) {
    for (const Index way : {-1, 1}) {
      double valley = scores[best];
      for (Index i = best; i >= 0 && i < std::ssize(scores); i += way) {
        valley = std::min(valley, scores[i]);
        if (scores[i] > valley + 0.2 && 1 - scores[i] < 1.5 * (1 - scores[best]) + 0.01)
          return true;
      }
    }
    return false;
  }

  /// Takes the column from the rays near the source's plane, if those settle it.
  void prefer_central_column() {
    Finder central = *this;
    central.sought_ = {true, false};
    central.descend(1 << 16, 0.25, 6, Heights::central);
    const double error = central.error_.column;
    if (likeness(central.total_, 1e-12) < least_likeness || error * rays_.bin() > 0.1) return;
    axis_.column = central.axis_.column;
    error_.column = error;
  }

  /// Newton's method, on about `ray_count` rays, with differences over `stride` columns and the
  /// tilt that moves as much.
  void descend(Index ray_count, double stride, int iterations, Heights heights) {
    const double reach = std::min(axis_.column, width() - axis_.column) + 2;
    const double spacing = std::max(reach / 128, 1.0);
    const Index lag = std::max<Index>(std::lround(std::min(width() / 24, reach / 2) / spacing), 1);
    const Fans fans = rays_.fans(ray_count / std::max<Index>(std::lround(2 * reach / spacing), 32),
                                 reach, spacing, heights);
    const double height = double(rays_.detector().rows) * rays_.aspect();
    const std::array steps{stride, degrees(stride / (0.5 * std::max(height, reach)))};
    for (int i = 0; i < iterations; ++i) {
      const auto [along, about] = newton_step(fans, steps, lag);
      axis_.column += along * steps[0];
      axis_.tilt += about * steps[1];
      if (std::hypot(along, about) < 0.02) break;
    }
  }

  /// The move towards the least misfit, in steps. It also measures the match and the errors.
  std::array<double, 2> newton_step(const Fans& fans, std::array<double, 2> steps, Index lag) {
    std::vector<Match> here(fans.size());
    std::vector<Bowl> bowls(fans.size());
    tbb::parallel_for(std::size_t{0}, fans.size(), [&](std::size_t k) {
      // Every trial must count the same rays, and none that the blur drew from the edge.
      OppositeRays::Fan fan = fans[k];
      rays_.trim(fan, axis_, 2.5);
      here[k] = rays_.match(fan, axis_, lag);
      const auto rise = [&](double along, double about) {
        const AxisPosition trial{axis_.column + along * steps[0], axis_.tilt + about * steps[1]};
        return rays_.match(fan, trial, lag).unexplained() - here[k].unexplained();
      };
      Bowl& bowl = bowls[k];
      for (const int a : {0, 1}) {
        if (!sought_[a]) continue;
        const double ahead = rise(1 - a, a);
        const double behind = rise(a - 1, -a);
        bowl.slope[a] = (ahead - behind) / 2;
        bowl.curvature[a] = ahead + behind;
      }
      if (!sought_[0] || !sought_[1]) return;
      bowl.twist = (rise(1, 1) + rise(-1, -1) - bowl.curvature[0] - bowl.curvature[1]) / 2;
    });

    total_ = {};
    for (const Match& match : here) total_ += match;
    error_ = {infinity, infinity};
    if (total_.count == 0) return {};
    // A fan counts for less the worse it fits, as those far from the source's plane do.
    const double floor = 0.1 * total_.misfit / total_.count + 1e-9 * total_.energy / total_.count;
    Bowl sum{.curvature = {sought_[0] ? 0.0 : 1.0, sought_[1] ? 0.0 : 1.0}};
    for (std::size_t k = 0; k < fans.size(); ++k) {
      const double weight =
          1 / (here[k].unexplained() / std::max(here[k].count, 1.0) + floor + 1e-30);
      for (const int a : {0, 1}) {
        bowls[k].slope[a] *= weight;
        sum.slope[a] += bowls[k].slope[a];
        sum.curvature[a] += weight * bowls[k].curvature[a];
      }
      sum.twist += weight * bowls[k].twist;
    }
    if (!sum.has_bottom()) {
      const auto downhill = [](double slope) { return double(int(slope < 0) - int(slope > 0)); };
      return {downhill(sum.slope[0]), downhill(sum.slope[1])};
    }
    measure_errors(sum, bowls, steps);
    const auto [along, about] = sum.shift(sum.slope);
    const double shorten = std::max(std::hypot(along, about) / 3, 1.0);
    return {along / shorten, about / shorten};
  }

  /// From how far the fans disagree, and how far the search is from its end.
  void measure_errors(const Bowl& sum, const std::vector<Bowl>& bowls,
                      std::array<double, 2> steps) {
    std::array<double, 2> error = sum.shift(sum.slope);
    for (const Bowl& bowl : bowls) {
      const auto pull = sum.shift(bowl.slope);
      for (const int a : {0, 1}) error[a] = std::hypot(error[a], pull[a]);
    }
    error_ = {error[0] * steps[0], error[1] * steps[1]};
  }

  static constexpr double infinity = std::numeric_limits<double>::infinity();

  const OppositeRays& rays_;
  std::array<bool, 2> sought_;  ///< The column and the tilt.
  AxisPosition axis_;
  AxisPosition error_;
  Match total_;
  bool has_rival_ = false;
};

FoundAxis find(const Scan& scan, const OppositeRays& rays, bool column, bool tilt) {
  const Orbit stated = analyse_orbit(scan.geometry);
  const auto unsettled = [&](const std::string& why) {
    return FoundAxis{
        .warnings = {
            {fmt::format(
                 "the axis was not found, and stays at column {:.2f} and {:.2f} degrees: {}",
                 stated.axis_column, stated.axis_tilt + 0.0, why),
             "find it with 'conebeam sweep', and give --axis-column", Severity::doubt}}};
  };
  if (rays.detector().columns < fewest_columns) return unsettled("the views have too few columns");
  if (rays.empty()) return unsettled(Finder::no_opposites);
  Finder finder(rays, column, tilt);
  if (const auto why = finder.search()) return unsettled(*why);
  if (const auto why = finder.refine()) return unsettled(*why);

  const AxisPosition axis = finder.axis();
  const AxisPosition error{finder.error().column * rays.bin(), finder.error().tilt};
  if (tilt && (std::abs(axis.tilt) >= widest_tilt || error.tilt > 1)) {
    FoundAxis found = column ? find(scan, rays, true, false) : FoundAxis{};
    found.warnings.push_back(
        {fmt::format(
             "the axis's tilt was not found within {} degrees either way, and stays at {:.2f}",
             widest_tilt, stated.axis_tilt + 0.0),
         "give --axis-tilt", Severity::doubt});
    return found;
  }
  if (!std::isfinite(error.column)) return unsettled(Finder::no_features);

  FoundAxis found;
  if (tilt) found.tilt = axis.tilt;
  if (column) {
    // Binning drops the last rows, and so moves the middle one.
    const auto at_middle = [&](double degrees_tilted) {
      const View& view = scan.geometry.views().front();
      const double rows = scan.geometry.detector().middle_row() + 0.5;
      return std::tan(radians(degrees_tilted)) *
             (rows * norm(view.row_step) / norm(view.column_step) -
              (rays.detector().middle_row() + 0.5) * rays.aspect() * rays.bin());
    };
    found.column = (axis.column + 0.5) * rays.bin() - 0.5 + at_middle(axis.tilt);
  }
  const auto doubt = [&](const std::string& what) {
    found.warnings.push_back(
        {what,
         "check the axis with 'conebeam sweep', and give --rotate 90 if it lies along the rows",
         Severity::doubt});
  };
  if (finder.ambiguous()) doubt("opposite rays match nearly as well about another column");
  if (error.column > doubtful_column) {
    doubt(fmt::format("the data settle the axis's column only to {:.1f} pixels", 2 * error.column));
  }
  if (error.tilt > doubtful_tilt) {
    doubt(fmt::format("the data settle the axis's tilt only to {:.1f} degrees", 2 * error.tilt));
  } else if (tilt && scan.geometry.parallel() && stated.span < 181) {
    doubt("from half a turn, a smooth object settles the axis's tilt only to about 0.2 degrees");
  }
  return found;
}

}  // namespace
}  // namespace calibration

FoundAxis find_axis(const Scan& scan, const AxisSearch& search) {
  using namespace calibration;
  if (analyse_orbit(scan.geometry).sideways) {
    throw InputError("the rotation axis runs along the rows of the images, so it has no column");
  }
  const bool tilt = search.tilt && scan.geometry.detector().rows >= fewest_rows_for_tilt;
  FoundAxis found;
  if (search.column || tilt) {
    within(search.limits,
           [&] { found = find(scan, OppositeRays(scan, search.limits), search.column, tilt); });
  }
  if (search.tilt && !tilt) {
    found.warnings.push_back(
        {fmt::format("the axis's tilt was not sought: that takes {} rows or more",
                     fewest_rows_for_tilt),
         "give --axis-tilt a number if the axis is tilted", Severity::doubt});
  }
  return found;
}

}  // namespace conebeam
