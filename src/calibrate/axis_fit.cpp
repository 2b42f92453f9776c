// Finds the rotation axis from opposite rays: a coarse search over the whole detector, and then
// Newton's method.

#include "calibrate/axis_fit.hpp"

#include <tbb/parallel_for.h>

#include <Eigen/LU>
#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "calibrate/opposite_rays.hpp"

namespace conebeam::calibration {
namespace {

using Fans = std::vector<OppositeRays::Fan>;
using Heights = OppositeRays::Heights;
using Match = OppositeRays::Match;

constexpr Index fewest_columns = 16;

/// The tilt in degrees that a stage set up with usual care may have. It is assumed when nothing in
/// the views shows the tilt.
constexpr double typical_tilt = 1;

/// If rays and their opposites are less similar than this, the scan is taken to show no axis.
constexpr double least_similarity = 0.3;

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

  [[nodiscard]] Eigen::Vector2d minimum() const { return -hessian.inverse() * gradient; }
};

AxisPosition moved(AxisPosition axis, const Eigen::Vector2d& by) {
  return {axis.column + by[0], axis.tilt + by[1]};
}

/// Whether two axes differ by more than two correct searches would. Over part of a turn few rays
/// have opposites, so the tilt is too uncertain to compare.
bool disagree(const OppositeRays& rays, AxisPosition a, AxisPosition b) {
  const double columns = std::abs(a.column - b.column);
  return rays.whole_turn() ? columns > 0.2 || std::abs(a.tilt - b.tilt) > 0.3 : columns > 0.7;
}

class AxisFinder {
 public:
  AxisFinder(const OppositeRays& rays, bool column, bool tilt)
      : rays_(rays), sought_{column, tilt}, axis_(rays.stated()) {}

  /// Tries every column, and then every tilt. Returns the reason if it finds no axis.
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
      has_second_peak_ = has_second_peak(scores, best);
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
    if (sought_[0] && rays_.has_cone_bias()) prefer_central_column();
    return {};
  }

  /// Whether the rays match best near a given axis. This check is much quicker than a search.
  bool confirms(AxisPosition given) {
    axis_ = given;
    descend(1 << 14, 0.5, 2, Heights::all);
    return similarity(total_, 1e-12) >= least_similarity && !disagree(rays_, axis_, given);
  }

  [[nodiscard]] AxisPosition axis() const { return axis_; }

  /// Standard errors, in binned columns and degrees. They are infinite if no minimum was found.
  [[nodiscard]] AxisPosition error() const { return error_; }

  /// These two have the meanings of the members of AxisFit, but are in binned columns.
  [[nodiscard]] double column_per_degree() const { return column_per_degree_; }
  [[nodiscard]] AxisPosition bias() const { return bias_; }

  /// The match of all the rays about the axis.
  [[nodiscard]] const Match& total() const { return total_; }

  /// Whether another column, well apart, matched nearly as well.
  [[nodiscard]] bool ambiguous() const { return has_second_peak_; }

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

  /// Whether the scores have a second peak, beyond a valley, with less than 1.5 times the misfit of
  /// the best.
  static bool has_second_peak(const std::vector<double>& scores, Index best) {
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

  /// Refits the column to the rays near the source's plane alone, and keeps that result if it is
  /// precise.
  void prefer_central_column() {
    AxisFinder central = *this;
    central.sought_ = {true, false};
    central.descend(1 << 16, 0.25, 6, Heights::central);
    const double error = central.error_.column;
    if (similarity(central.total_, 1e-12) < least_similarity || error * rays_.bin() > 0.1) return;
    axis_.column = central.axis_.column;
    error_.column = error;
    bias_.column = central.bias_.column;
    column_per_degree_ = -radians(rays_.depth_of_source_plane());
  }

  /// Runs Newton's method on about `ray_count` rays. Its finite differences step the column by
  /// `stride`, and the tilt by the angle that moves the outermost rays as far.
  void descend(Index ray_count, double stride, int iterations, Heights heights) {
    const OppositeRays::Spacing spacing = rays_.spacing_about(axis_.column);
    const auto [reach, step, lag] = spacing;
    const Fans fans = rays_.fans(spacing.fans_for(ray_count), reach, step, heights);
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
      // Every trial must count the same rays, so rays near the detector's blurred edge are dropped.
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
      models[k].hessian *= weight;
      sum.hessian += models[k].hessian;
    }
    if (!sum.has_minimum()) return -sum.gradient.cwiseSign();  // Take one step downhill.

    // The fans' gradients gₖ give the sandwich estimate of the covariance, H⁻¹ (Σ gₖ gₖᵀ) H⁻¹.
    // Jitter correlates the fans that share views, so the estimate is also taken over groups of
    // such fans, and the larger of the two is used. The square of the remaining Newton move is
    // added to each variance.
    const Eigen::Matrix2d inverse = sum.hessian.inverse();
    const Eigen::Vector2d move = sum.minimum();
    Eigen::Vector2d by_fans = Eigen::Vector2d::Zero();
    std::map<int, Eigen::Vector2d> groups;
    for (std::size_t k = 0; k < fans.size(); ++k) {
      const Eigen::Vector2d pull = inverse * models[k].gradient;
      by_fans += pull.cwiseAbs2();
      groups.try_emplace(rays_.group_of(fans[k]), 0, 0).first->second += pull;
    }
    Eigen::Vector2d by_groups = Eigen::Vector2d::Zero();
    // Half a turn gives only a few groups. They extrapolate from opposite ends of the arc, and
    // their errors cancel, so they are not used.
    constexpr std::size_t fewest_groups = 6;
    if (groups.size() < fewest_groups) groups.clear();
    for (const auto& [group, pull] : groups) by_groups += pull.cwiseAbs2();
    const Eigen::Vector2d variance = by_fans.cwiseMax(by_groups) + move.cwiseAbs2();
    error_ = {std::sqrt(variance[0]) * steps[0], std::sqrt(variance[1]) * steps[1]};

    if (!rays_.whole_turn())
      bias_ = moved({}, errors_by_heights(fans, models, sum).cwiseProduct(steps));
    if (sought_[0])
      column_per_degree_ = -sum.hessian(0, 1) / sum.hessian(0, 0) * steps[0] / steps[1];

    constexpr double longest_move = 3;
    return move / std::max(move.norm() / longest_move, 1.0);
  }

  /// The jackknife standard errors, in steps, from leaving out each band of heights in turn. They
  /// are needed over part of a turn, where a feature biases all the fans at its height alike.
  [[nodiscard]] Eigen::Vector2d errors_by_heights(const Fans& fans,
                                                  const std::vector<QuadraticModel>& models,
                                                  const QuadraticModel& sum) const {
    constexpr Index bands = 8;
    std::vector<QuadraticModel> without(bands, sum);
    for (std::size_t k = 0; k < fans.size(); ++k) {
      QuadraticModel& rest = without[rays_.band_of(fans[k], bands)];
      rest.gradient -= models[k].gradient;
      rest.hessian -= models[k].hessian;
    }
    Eigen::Vector2d variance = Eigen::Vector2d::Zero();
    for (const QuadraticModel& rest : without) {
      if (rest.has_minimum()) variance += (rest.minimum() - sum.minimum()).cwiseAbs2();
    }
    return (variance * (bands - 1.0) / double(bands)).cwiseSqrt();
  }

  static constexpr double infinity = std::numeric_limits<double>::infinity();

  const OppositeRays& rays_;
  std::array<bool, 2> sought_;  ///< Whether the column and the tilt are fitted.
  AxisPosition axis_;
  AxisPosition error_;
  double column_per_degree_ = 0;
  AxisPosition bias_;
  Match total_;
  bool has_second_peak_ = false;
};

/// Fits the axis to the rays in their current state, with or without their steady pattern.
AxisFit find(const OppositeRays& rays, bool column, bool tilt) {
  if (rays.detector().columns < fewest_columns) return {"the views have too few columns"};
  if (rays.empty()) return {AxisFinder::no_opposites};
  const auto without_tilt = [&](double missed) {
    AxisFit fit =
        column ? find(rays, true, false) : AxisFit{.axis = rays.in_columns(rays.stated())};
    fit.missed_tilt = missed;
    return fit;
  };
  if (tilt && rays.too_few_rows()) return without_tilt(typical_tilt);
  AxisFinder finder(rays, column, tilt);
  if (auto why = finder.search()) return {std::move(why)};
  if (auto why = finder.refine()) return {std::move(why)};

  const AxisPosition axis = rays.in_columns(finder.axis());
  const AxisPosition error{finder.error().column * rays.bin(), finder.error().tilt};
  if (tilt && (std::abs(axis.tilt) >= widest_tilt || error.tilt > 1)) {
    return without_tilt(error.tilt > 1 ? typical_tilt : axis.tilt);
  }
  if (!std::isfinite(error.column)) return {AxisFinder::no_features};
  return {.axis = axis,
          .error = error,
          .ambiguous = finder.ambiguous(),
          .column_per_degree = finder.column_per_degree() * rays.bin(),
          .bias = {finder.bias().column * rays.bin(), finder.bias().tilt},
          .similarity = similarity(finder.total(), 1e-12)};
}

/// Fits the axis to rays whose steady pattern has been removed. Returns that fit only if it clearly
/// contradicts the earlier one.
std::optional<AxisFit> contradicting_fit(const AxisFit& earlier, const OppositeRays& rays,
                                         bool column, bool tilt) {
  const AxisPosition axis = rays.in_bins(earlier.axis);
  const bool found = !earlier.failure && (column || !earlier.missed_tilt);
  if (found && AxisFinder(rays, column, tilt).confirms(axis)) return {};
  AxisFit fit = find(rays, column, tilt);
  if (!fit.precise() || (!column && fit.missed_tilt)) return {};
  if (found && !disagree(rays, axis, rays.in_bins(fit.axis))) return {};
  return fit;
}

}  // namespace

std::optional<std::string> obstacle_to_axis(const Orbit& orbit) {
  if (orbit.alternates) return "the detector is displaced to both sides in turn";
  if (orbit.path == OrbitPath::laminography && orbit.arc < 360) {
    return "laminography shows its axis only over a whole turn";
  }
  if (orbit.path == OrbitPath::laminography && orbit.roll > 2 * widest_tilt) {
    return "the detector does not turn with the source, so the axis has no steady column";
  }
  return {};
}

// A pattern that is fixed to the detector can outweigh the object, and pull the axis towards the
// pattern's own middle. So the axis is fitted again without that pattern, and the second fit wins
// if it clearly gives another axis. The second fit cannot be the only one, because removing the
// pattern also removes a rod that stands on the axis.
AxisFit match_opposite_rays(OppositeRays& rays, bool column, bool tilt) {
  AxisFit by_all = find(rays, column, tilt);
  if (rays.empty() || rays.mirrored() || rays.detector().columns < fewest_columns) return by_all;
  rays.remove_steady_pattern();
  const std::optional<AxisFit> by_changes = contradicting_fit(by_all, rays, column, tilt);
  rays.restore_steady_pattern();
  return by_changes.value_or(std::move(by_all));
}

}  // namespace conebeam::calibration
