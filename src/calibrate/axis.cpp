// Finds the axis: a search over the whole detector, and then Newton's method.

#include <fmt/format.h>
#include <tbb/parallel_for.h>

#include <Eigen/LU>
#include <algorithm>
#include <cmath>
#include <limits>

#include "calibrate/opposite_rays.hpp"
#include "calibrate/sampling.hpp"
#include "conebeam/error.hpp"

namespace conebeam {
namespace calibration {
namespace {

using Fans = std::vector<OppositeRays::Fan>;
using Heights = OppositeRays::Heights;
using Match = OppositeRays::Match;

constexpr Index fewest_columns = 16;
constexpr double widest_tilt = 10;

/// If rays and their opposites are less similar than this, the scan is taken to show no axis.
constexpr double least_similarity = 0.3;

/// Standard errors past which a value is called doubtful, in the scan's columns and in degrees.
constexpr double doubtful_column = 0.25;
constexpr double doubtful_tilt = 0.1;

/// For contrasts a and their opposites b, this is 2 Σ ab / Σ (a² + b² + floor). It is 1 if they are
/// the same and 0 if they are unrelated. `floor` keeps very faint contrasts from scoring well.
double similarity(const Match& match, double floor) {
  const double energy = match.energy + floor * match.count;
  return energy > 0 ? (match.energy - match.misfit) / energy : 0;
}

/// The misfit near a trial axis, to second order: gᵀx + ½ xᵀHx. The move x is in the column and the
/// tilt, each counted in steps of its finite difference.
struct QuadraticModel {
  Eigen::Vector2d gradient = Eigen::Vector2d::Zero();
  Eigen::Matrix2d hessian = Eigen::Matrix2d::Zero();

  /// Whether H is positive definite, by Sylvester's criterion.
  [[nodiscard]] bool has_minimum() const { return hessian(0, 0) > 0 && hessian.determinant() > 0; }
};

AxisPosition moved(AxisPosition axis, const Eigen::Vector2d& by) {
  return {axis.column + by[0], axis.tilt + by[1]};
}

/// Whether two axes are further apart than two sound searches would put them. Over part of a turn,
/// few rays have opposites, and the tilt is too unsure to compare.
bool disagree(const OppositeRays& rays, AxisPosition a, AxisPosition b) {
  const double columns = std::abs(a.column - b.column);
  return rays.whole_turn() ? columns > 0.2 || std::abs(a.tilt - b.tilt) > 0.3 : columns > 0.7;
}

class AxisFinder {
 public:
  AxisFinder(const OppositeRays& rays, bool column, bool tilt)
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
      if (scores[best] < least_similarity / 2) return no_features;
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

  /// Moves to the nearest minimum of the misfit. If there is none, it returns the reason.
  std::optional<std::string> refine() {
    // The first steps are long, and need only a few rays.
    descend(1 << 15, 1, 12, Heights::all);
    descend(1 << 17, 0.25, 6, Heights::all);
    if (total_.count == 0) return no_opposites;
    if (similarity(total_, 1e-12) < least_similarity) return no_features;
    if (sought_[0] && rays_.skewed()) prefer_central_column();
    return {};
  }

  /// Whether the rays match best near a given axis. It is much quicker than a search.
  bool confirms(AxisPosition given) {
    axis_ = given;
    descend(1 << 14, 0.5, 2, Heights::all);
    return similarity(total_, 1e-12) >= least_similarity && !disagree(rays_, axis_, given);
  }

  [[nodiscard]] AxisPosition axis() const { return axis_; }

  /// Standard errors, in binned columns and degrees. They are infinite if no minimum was found.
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
    // A trial that compares only air with air matches well, and the floor keeps it from winning.
    const double floor = 1e-3 * all.energy / std::max(all.count, 1.0) + 1e-12;
    std::vector<double> scores(sums.size());
    std::ranges::transform(sums, scores.begin(),
                           [&](const Match& sum) { return similarity(sum, floor); });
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
    AxisFinder central = *this;
    central.sought_ = {true, false};
    central.descend(1 << 16, 0.25, 6, Heights::central);
    const double error = central.error_.column;
    if (similarity(central.total_, 1e-12) < least_similarity || error * rays_.bin() > 0.1) return;
    axis_.column = central.axis_.column;
    error_.column = error;
  }

  /// Runs Newton's method on about `ray_count` rays. Its finite differences step the column by
  /// `stride`, and the tilt by the angle that moves the outermost rays as far.
  void descend(Index ray_count, double stride, int iterations, Heights heights) {
    const double reach = std::min(axis_.column, width() - axis_.column) + 2;
    const double spacing = std::max(reach / 128, 1.0);
    const Index lag = std::max<Index>(std::lround(std::min(width() / 24, reach / 2) / spacing), 1);
    const Fans fans = rays_.fans(ray_count / std::max<Index>(std::lround(2 * reach / spacing), 32),
                                 reach, spacing, heights);
    const double height = double(rays_.detector().rows) * rays_.aspect();
    const Eigen::Vector2d steps(stride, degrees(stride / (0.5 * std::max(height, reach))));
    for (int i = 0; i < iterations; ++i) {
      const Eigen::Vector2d move = newton_step(fans, steps, lag);
      axis_ = moved(axis_, move.cwiseProduct(steps));
      if (move.norm() < 0.02) break;
    }
  }

  /// Fits the model to one fan by central differences. `here` is its match about the current axis.
  [[nodiscard]] QuadraticModel model_of(const OppositeRays::Fan& fan, const Match& here,
                                        const Eigen::Vector2d& steps, Index lag) const {
    const auto rise = [&](const Eigen::Vector2d& move) {
      const AxisPosition trial = moved(axis_, move.cwiseProduct(steps));
      return rays_.match(fan, trial, lag).unexplained() - here.unexplained();
    };
    QuadraticModel model;
    for (const int a : {0, 1}) {
      if (!sought_[a]) continue;
      const double ahead = rise(Eigen::Vector2d::Unit(a));
      const double behind = rise(-Eigen::Vector2d::Unit(a));
      model.gradient[a] = (ahead - behind) / 2;
      model.hessian(a, a) = ahead + behind;
    }
    if (sought_[0] && sought_[1]) {
      const double mixed = (rise({1, 1}) + rise({-1, -1}) - model.hessian.trace()) / 2;
      model.hessian(0, 1) = model.hessian(1, 0) = mixed;
    }
    return model;
  }

  /// Returns Newton's move −H⁻¹g, in steps. It also updates the total match and the standard
  /// errors.
  Eigen::Vector2d newton_step(const Fans& fans, const Eigen::Vector2d& steps, Index lag) {
    std::vector<Match> here(fans.size());
    std::vector<QuadraticModel> models(fans.size());
    tbb::parallel_for(std::size_t{0}, fans.size(), [&](std::size_t k) {
      // Every trial must count the same rays, so those near the detector's blurred edge are
      // dropped.
      OppositeRays::Fan fan = fans[k];
      rays_.trim(fan, axis_, 2.5);
      here[k] = rays_.match(fan, axis_, lag);
      models[k] = model_of(fan, here[k], steps, lag);
    });

    total_ = {};
    for (const Match& match : here) total_ += match;
    error_ = {infinity, infinity};
    if (total_.count == 0) return Eigen::Vector2d::Zero();
    // Each fan is weighted by the inverse of its mean misfit, so that those which fit badly, such
    // as fans far from the source's plane, count for less.
    const double floor = 0.1 * total_.misfit / total_.count + 1e-9 * total_.energy / total_.count;
    QuadraticModel sum;
    // An unknown that is not sought has no gradient, so any positive curvature holds it still.
    for (const int a : {0, 1}) sum.hessian(a, a) = sought_[a] ? 0 : 1;
    for (std::size_t k = 0; k < fans.size(); ++k) {
      const double weight =
          1 / (here[k].unexplained() / std::max(here[k].count, 1.0) + floor + 1e-30);
      models[k].gradient *= weight;
      sum.gradient += models[k].gradient;
      sum.hessian += weight * models[k].hessian;
    }
    if (!sum.has_minimum()) return -sum.gradient.cwiseSign();  // Take one step downhill.

    // The fans' disagreement gives the sandwich estimate of the covariance, H⁻¹ (Σ gₖ gₖᵀ) H⁻¹. The
    // square of the move that remains to be made is added to its diagonal.
    const Eigen::Matrix2d inverse = sum.hessian.inverse();
    const Eigen::Vector2d move = -inverse * sum.gradient;
    Eigen::Vector2d variance = move.cwiseAbs2();
    for (const QuadraticModel& model : models) variance += (inverse * model.gradient).cwiseAbs2();
    error_ = {std::sqrt(variance[0]) * steps[0], std::sqrt(variance[1]) * steps[1]};

    constexpr double longest_move = 3;
    return move / std::max(move.norm() / longest_move, 1.0);
  }

  static constexpr double infinity = std::numeric_limits<double>::infinity();

  const OppositeRays& rays_;
  std::array<bool, 2> sought_;  ///< The column and the tilt.
  AxisPosition axis_;
  AxisPosition error_;
  Match total_;
  bool has_rival_ = false;
};

struct Finding {
  FoundAxis axis;
  std::optional<AxisPosition> binned;  ///< In the columns of the rays, if it was found.
  bool precise = false;                ///< The data leave no doubt about its column or its tilt.
};

Finding find(const Scan& scan, const OppositeRays& rays, bool column, bool tilt) {
  const Orbit stated = analyse_orbit(scan.geometry);
  // How far a tilt moves the axis in the outermost rows, in columns.
  const auto drift_of = [&](double tilt_degrees) {
    return scan.geometry.detector().middle_row() * std::tan(radians(std::abs(tilt_degrees)));
  };
  // An axis that is off by less than a pixel softens edges a little, and leaves the values right.
  const auto severity_of = [](double columns) {
    return columns > 1 ? Severity::doubt : Severity::warning;
  };
  const auto unsettled = [&](const std::string& why) {
    return Finding{
        {.warnings = {
             {fmt::format(
                  "the axis was not found, and stays at column {:.2f} and {:.2f} degrees: {}",
                  stated.axis_column, stated.axis_tilt + 0.0, why),
              "find it with 'conebeam sweep', and give --axis-column", Severity::doubt}}}};
  };
  if (rays.detector().columns < fewest_columns) return unsettled("the views have too few columns");
  if (rays.empty()) return unsettled(AxisFinder::no_opposites);
  AxisFinder finder(rays, column, tilt);
  if (const auto why = finder.search()) return unsettled(*why);
  if (const auto why = finder.refine()) return unsettled(*why);

  const AxisPosition axis = finder.axis();
  const AxisPosition error{finder.error().column * rays.bin(), finder.error().tilt};
  if (tilt && (std::abs(axis.tilt) >= widest_tilt || error.tilt > 1)) {
    Finding found = column ? find(scan, rays, true, false) : Finding{};
    // If nothing in the views shows the tilt, a stage that is set up with usual care is assumed.
    constexpr double usual_tilt = 1;
    const double left_over = error.tilt > 1 ? usual_tilt : axis.tilt;
    found.axis.warnings.push_back(
        {fmt::format(
             "the axis's tilt was not found within {} degrees either way, and stays at {:.2f}",
             widest_tilt, stated.axis_tilt + 0.0),
         "give --axis-tilt", severity_of(drift_of(left_over))});
    return found;
  }
  if (!std::isfinite(error.column)) return unsettled(AxisFinder::no_features);

  Finding found{{}, axis};
  if (tilt) found.axis.tilt = axis.tilt;
  if (column) {
    // Binning drops the last rows, and so moves the middle one.
    const auto at_middle = [&](double degrees_tilted) {
      const View& view = scan.geometry.views().front();
      const double rows = scan.geometry.detector().middle_row() + 0.5;
      return std::tan(radians(degrees_tilted)) *
             (rows * norm(view.row_step) / norm(view.column_step) -
              (rays.detector().middle_row() + 0.5) * rays.aspect() * rays.bin());
    };
    found.axis.column = (axis.column + 0.5) * rays.bin() - 0.5 + at_middle(axis.tilt);
  }
  const auto warn = [&](const std::string& what, Severity severity) {
    found.axis.warnings.push_back(
        {what,
         "check the axis with 'conebeam sweep', and give --rotate 90 if it lies along the rows",
         severity});
  };
  found.precise =
      !finder.ambiguous() && error.column <= doubtful_column && error.tilt <= doubtful_tilt;
  if (finder.ambiguous())
    warn("opposite rays match nearly as well about another column", Severity::doubt);
  if (error.column > doubtful_column) {
    warn(fmt::format("the data settle the axis's column only to {:.1f} pixels", 2 * error.column),
         severity_of(2 * error.column));
  }
  if (error.tilt > doubtful_tilt) {
    warn(fmt::format("the data settle the axis's tilt only to {:.1f} degrees", 2 * error.tilt),
         severity_of(drift_of(2 * error.tilt)));
  } else if (tilt && scan.geometry.parallel() && stated.span < 181) {
    warn("from half a turn, a smooth object settles the axis's tilt only to about 0.2 degrees",
         Severity::warning);
  }
  return found;
}

/// A pattern that is fixed to the detector can outweigh the object, and pull the axis towards its
/// own middle. So the axis is checked against what changes from view to view, which decides if it
/// clearly shows another. That cannot come first: nothing changes for a rod that stands on the
/// axis.
FoundAxis find_despite_defects(const Scan& scan, OppositeRays rays, bool column, bool tilt) {
  const Finding by_all = find(scan, rays, column, tilt);
  if (rays.empty() || rays.detector().columns < fewest_columns) return by_all.axis;
  rays.remove_steady_pattern();
  if (by_all.binned && AxisFinder(rays, column, tilt).confirms(*by_all.binned)) return by_all.axis;

  const Finding by_changes = find(scan, rays, column, tilt);
  if (!by_changes.binned || !by_changes.precise) return by_all.axis;
  if (by_all.binned && !disagree(rays, *by_all.binned, *by_changes.binned)) return by_all.axis;
  return by_changes.axis;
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
    run_within(search.limits, [&] {
      found = find_despite_defects(scan, OppositeRays(scan, search.limits), search.column, tilt);
    });
  }
  if (search.tilt && !tilt) {
    found.warnings.push_back(
        {fmt::format("the axis's tilt was not sought: that takes {} rows or more",
                     fewest_rows_for_tilt),
         "give --axis-tilt a number if the axis is tilted"});
  }
  return found;
}

}  // namespace conebeam
