#include "calibrate/plane_fit.hpp"

#include <tbb/parallel_for.h>

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <utility>

#include "calibrate/plane_pencils.hpp"
#include "support/cancel.hpp"

namespace conebeam::calibration {
namespace {

/// The unknowns, each counted in steps of its finite difference: the tilt, the column, and the
/// height of the source, which is seldom known well and would bias the others.
using Unknowns = Eigen::Vector3d;

/// The number of trial points from which central differences give a gradient and a Hessian. Trial 0
/// is the centre. Then come a step forwards and a step back in each unknown, and then the same for
/// each unknown together with the next.
constexpr std::size_t trial_count = 13;

Unknowns trial_move(std::size_t trial) {
  if (trial == 0) return Unknowns::Zero();
  const auto k = Index(trial - 1) / 2;
  Unknowns move = Unknowns::Unit(k % 3);
  if (k >= 3) move[(k + 1) % 3] = 1;
  return trial % 2 == 1 ? move : Unknowns(-move);
}

/// The arc and the height are each split into this many parts, to estimate the errors that vary
/// smoothly along them.
constexpr Index parts = 8;

/// The misfit of some planes, Σ difference², in each trial.
struct Misfits {
  std::array<double, trial_count> at{};
  double energy = 0;  ///< Σ sum²
  double count = 0;

  void add(const Misfits& other, double weight = 1) {
    for (std::size_t t = 0; t < at.size(); ++t) at[t] += weight * other.at[t];
    energy += weight * other.energy;
    count += other.count;
  }

  [[nodiscard]] Unknowns gradient() const {
    return Unknowns(at[1] - at[2], at[3] - at[4], at[5] - at[6]) / 2;
  }

  [[nodiscard]] Eigen::Matrix3d hessian() const {
    const auto curvature = [&](Index k) { return at[2 * k + 1] + at[2 * k + 2] - 2 * at[0]; };
    Eigen::Matrix3d matrix;
    for (Index k = 0; k < 3; ++k) {
      const Index next = (k + 1) % 3;
      matrix(k, k) = curvature(k);
      matrix(k, next) = matrix(next, k) = (curvature(k + 3) - curvature(k) - curvature(next)) / 2;
    }
    return matrix;
  }
};

/// The weighted misfits of all planes, and of groups of them whose errors are roughly independent.
struct GroupedMisfits {
  Misfits all;
  std::vector<Misfits> by_view;
  std::vector<Misfits> by_arc{std::size_t{parts}};
  std::vector<Misfits> by_height{std::size_t{parts}};

  /// The standard errors by the sandwich estimate H⁻¹ (Σ gₖ gₖᵀ) H⁻¹, from whichever grouping gives
  /// the largest. The groups' gradients gₖ are those that remain after Newton's move.
  [[nodiscard]] Unknowns errors(const Eigen::Matrix3d& inverse) const {
    const Unknowns move = -inverse * all.gradient();
    Unknowns worst = Unknowns::Zero();
    for (const auto* groups : {&by_view, &by_arc, &by_height}) {
      Unknowns variance = Unknowns::Zero();
      for (const Misfits& group : *groups) {
        variance += (inverse * (group.gradient() + group.hessian() * move)).cwiseAbs2();
      }
      worst = worst.cwiseMax(variance);
    }
    return worst.cwiseSqrt();
  }
};

using Trials = std::array<std::vector<View>, trial_count>;

/// The misfits of one pencil, for each part of the height. Only planes that every trial measures
/// are counted.
std::array<Misfits, parts> misfits_of(const PlanePencils& pencils, Index pencil,
                                      const Trials& trials) {
  check_cancelled();
  std::array<std::vector<PlanePencils::Reading>, trial_count> readings;
  for (std::size_t t = 0; t < trials.size(); ++t) readings[t] = pencils.read(pencil, trials[t]);
  const Index planes = std::ssize(readings[0]);
  std::array<Misfits, parts> sums;
  for (Index k = 0; k < planes; ++k) {
    Misfits plane{.energy = std::pow(readings[0][k].sum, 2), .count = 1};
    for (std::size_t t = 0; t < trials.size(); ++t) {
      plane.at[t] = std::pow(readings[t][k].difference, 2);
    }
    if (std::ranges::none_of(plane.at, [](double x) { return std::isnan(x); })) {
      sums[k * parts / planes].add(plane);
    }
  }
  return sums;
}

GroupedMisfits misfits_of(const PlanePencils& pencils, const Trials& trials) {
  std::vector<std::array<Misfits, parts>> bands(pencils.size());
  std::vector<Misfits> wholes(pencils.size());
  tbb::parallel_for(Index{0}, pencils.size(), [&](Index k) {
    bands[k] = misfits_of(pencils, k, trials);
    for (const Misfits& band : bands[k]) wholes[k].add(band);
  });
  Misfits total;
  for (const Misfits& whole : wholes) total.add(whole);

  // Each pencil is weighted by the inverse of its mean misfit, so that those which fit badly, as
  // when the object leaves the detector unnoticed, count for less.
  const double floor = 0.3 * total.at[0] / std::max(total.count, 1.0) + 1e-30;
  GroupedMisfits sums{.by_view = std::vector<Misfits>(pencils.view_count())};
  for (Index k = 0; k < pencils.size(); ++k) {
    const double weight = 1 / (wholes[k].at[0] / std::max(wholes[k].count, 1.0) + floor);
    sums.all.add(wholes[k], weight);
    for (const Index view : pencils.views_of(k)) {
      sums.by_view[view].add(wholes[k], weight);
      sums.by_arc[view * parts / pencils.view_count()].add(wholes[k], weight);
    }
    for (Index part = 0; part < parts; ++part) sums.by_height[part].add(bands[k][part], weight);
  }
  return sums;
}

/// Inverts the largest leading block of the Hessian, of at most `most` unknowns, that is positive
/// definite. Returns the inverse and the block's size. The other unknowns are held fixed.
std::pair<Eigen::Matrix3d, Index> invert_leading(const Eigen::Matrix3d& hessian, Index most) {
  for (Index free = most; free > 0; --free) {
    Eigen::Matrix3d kept = Eigen::Matrix3d::Zero();
    kept.diagonal().head(free).setOnes();
    const Eigen::LLT<Eigen::Matrix3d> factors(kept * hessian * kept + Eigen::Matrix3d::Identity() -
                                              kept);
    if (factors.info() == Eigen::Success) return {factors.solve(kept), free};
  }
  return {Eigen::Matrix3d::Zero(), 0};
}

}  // namespace

std::optional<PlaneFit> fit_axis_to_planes(const Scan& scan, AxisPosition start,
                                           const CalibrationLimits& limits) {
  constexpr double fewest_planes = 500;
  constexpr double worst_relative_misfit = 0.05;
  constexpr double longest_move = 4;
  constexpr int most_iterations = 10;

  if (!PlanePencils::has_enough_pixels(scan.geometry.detector())) return {};
  Scan posed = scan;
  posed.geometry = with_axis(scan.geometry, start);
  const PlanePencils pencils(posed, limits);
  // The steps are a binned pixel at the detector's edge, half a binned column, and five rows.
  const Detector size = pencils.detector();
  const Unknowns steps(degrees(2 / double(std::max(size.columns, size.rows))), 0.5 * pencils.bin(),
                       5);

  Unknowns x = Unknowns::Zero();
  for (int iteration = 0; iteration < most_iterations; ++iteration) {
    Trials trials;
    tbb::parallel_for(std::size_t{0}, trial_count, [&](std::size_t t) {
      const Unknowns trial = (x + trial_move(t)).cwiseProduct(steps);
      trials[t] = pencils.posed({trial[1], trial[0]}, trial[2]);
    });
    const GroupedMisfits sums = misfits_of(pencils, trials);
    // Parallel views share only the planes normal to the axis, which show nothing but the tilt. If
    // the source's height has not converged after five iterations, the views hardly determine it,
    // and it is held fixed.
    const Index shown = scan.geometry.parallel() ? 1 : iteration < 5 ? 3 : 2;
    const auto [inverse, free] = invert_leading(sums.all.hessian(), shown);
    if (sums.all.count < fewest_planes || free == 0) return {};

    Unknowns move = -inverse * sums.all.gradient();  // Newton's method.
    // Far from the true height, the misfit may curve downwards. Then take a few steps downhill.
    if (free == 2 && iteration < 3) move[2] = -std::copysign(1.0, sums.all.gradient()[2]);
    x += move / std::max(move.norm() / longest_move, 1.0);
    const Unknowns errors = sums.errors(inverse);
    if ((move.array().abs() > 0.25 * errors.array() + 0.02).any()) continue;

    if (!(sums.all.at[0] < worst_relative_misfit * sums.all.energy)) return {};
    PlaneFit fit{.tilt = {start.tilt + x[0] * steps[0], errors[0] * steps[0]}};
    if (free > 1) {
      fit.column = {start.column + x[1] * steps[1], errors[1] * steps[1]};
      fit.tilt_per_column = inverse(0, 1) / inverse(1, 1) * steps[0] / steps[1];
    }
    return fit;
  }
  return {};
}

}  // namespace conebeam::calibration
