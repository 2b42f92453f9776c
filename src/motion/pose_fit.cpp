#include "motion/pose_fit.hpp"

#include <Eigen/SparseCholesky>
#include <array>
#include <cmath>

namespace conebeam::motion {
namespace {

using Sparse = Eigen::SparseMatrix<double>;
using Entries = std::vector<Eigen::Triplet<double>>;

// Time is counted in hundredths of the scan, so that nothing depends on the number of views. The
// penalties' weights are relative to the mean diagonal element of the views' curvature.
constexpr double speed_weight = 0.02;
constexpr double acceleration_weight = 0.15;

/// This weight draws each rotation towards the mean pose, so that motion which the views hardly
/// show is not invented. In a short scan, it draws the shifts too.
constexpr double rest_weight = 0.002;

/// The first view's pose positions the whole volume, but that view has neighbours on one side only.
/// So speed costs `end_stiffness` times more at the ends of the scan, fading over `end_length`.
constexpr double end_stiffness = 20;
constexpr double end_length = 8;

/// Beyond this fraction of the lever, the penalty on a speed or an acceleration grows linearly and
/// not quadratically, which allows sudden movements.
constexpr double penalty_knee = 0.004;

/// A penalty on the finite differences d of the twists.
struct Penalty {
  std::vector<double> stencil;
  double weight;
  double at_ends = 1;  ///< A factor on the weight at the ends of the scan.
};

/// Adds the quadratic that touches the penalty 2 · weight · limit² · √(1 + |d|² / limit²) at the
/// current twists. Only the part of d that the views show counts towards |d|, so the other parts
/// keep their full quadratic penalty and cannot diverge.
void add_penalty(Entries& entries, const Twists& twists, std::span<const NormalEquations> views,
                 const Penalty& penalty, double limit) {
  const std::vector<double>& stencil = penalty.stencil;
  const auto length = std::ssize(stencil);
  const Index last = std::ssize(views) - length;
  for (Index first = 0; first <= last; ++first) {
    Twist difference = Twist::Zero();
    for (Index j = 0; j < length; ++j)
      difference += stencil[j] * twists.segment<6>(6 * (first + j));
    const auto& curvature = views[first].curvature;
    const double shown =
        difference.dot(curvature * difference) / (curvature.diagonal().mean() + 1e-30);
    const double inwards = 100 * double(std::min(first, last - first)) / double(views.size());
    const double own = penalty.weight *
                       std::lerp(penalty.at_ends, 1, std::min(inwards / end_length, 1.0)) /
                       std::sqrt(1 + shown / (limit * limit));
    for (Index j = 0; j < length; ++j) {
      for (Index k = 0; k < length; ++k) {
        for (Index part = 0; part < 6; ++part) {
          entries.emplace_back(6 * (first + j) + part, 6 * (first + k) + part,
                               own * stencil[j] * stencil[k]);
        }
      }
    }
  }
}

Sparse sparse_of(const Entries& entries, Index size) {
  Sparse matrix(size, size);
  matrix.setFromTriplets(entries.begin(), entries.end());
  return matrix;
}

/// Discounts a view's evidence about depth, by letting an unknown shift along the rays explain a
/// part of what the view shows.
NormalEquations with_discounted_depth(NormalEquations view, DepthEvidence depth) {
  const Twist response = view.curvature * view.along_rays;
  const double share = (1 - depth.trust) / (view.along_rays.dot(response) + 1e-30);
  view.descent -= share * view.along_rays.dot(view.descent) * response;
  if (!depth.one_sided) {
    view.curvature -= share * response * response.transpose();
    return view;
  }
  // On a displaced detector, the update above would leave a shift along the rows so little
  // curvature that its steps would overshoot.
  using Matrix = Eigen::Matrix<double, 6, 6>;
  const Matrix fade = Matrix::Identity() -
                      (1 - std::sqrt(depth.trust)) * view.along_rays * view.along_rays.transpose();
  view.curvature = fade * view.curvature * fade;
  return view;
}

}  // namespace

Twists pose_step(std::span<const NormalEquations> views, const Twists& twists, double lever,
                 DepthEvidence depth) {
  const Index size = twists.size();
  // No view changes if the volume moves and all twists undo that, or if the volume grows and all
  // views move away from it. Only the penalty determines these seven degrees of freedom.
  Eigen::MatrixXd free_changes(size, 7);
  Twists descent(size);
  Entries entries;
  for (Index k = 0; k < std::ssize(views); ++k) {
    const NormalEquations view = with_discounted_depth(views[k], depth);
    free_changes.middleRows<6>(6 * k) << Eigen::Matrix<double, 6, 6>::Identity(), view.along_rays;
    descent.segment<6>(6 * k) = view.descent;
    for (Index j = 0; j < 36; ++j)
      entries.emplace_back(6 * k + j % 6, 6 * k + j / 6, view.curvature(j));
  }
  const Sparse curvature = sparse_of(entries, size);
  const double typical = curvature.diagonal().mean();

  entries.clear();
  const double rate = double(views.size()) / 100;
  for (const Penalty& each :
       {Penalty{{-rate, rate}, typical * speed_weight, end_stiffness},
        Penalty{{rate * rate, -2 * rate * rate, rate * rate}, typical * acceleration_weight}}) {
    add_penalty(entries, twists, views, each, penalty_knee * lever);
  }
  for (Index k = 0; k < size; ++k) {
    if (k % 6 >= 3 || depth.unopposed) entries.emplace_back(k, k, typical * rest_weight);
  }
  const Sparse penalty = sparse_of(entries, size);

  // Let H be the curvature, L the penalty and G the free changes. The step δ and the amounts a of
  // the free changes solve
  //
  //     (H + L) δ − H G a = descent − L twists   and   Gᵀ H (δ − G a) = Gᵀ descent.
  //
  // The matrix H + L is banded. A slight damping makes both systems positive definite.
  const double damping = 1e-6 * typical;
  Eigen::SimplicialLDLT<Sparse, Eigen::Lower, Eigen::NaturalOrdering<int>> banded;
  banded.setShift(damping).compute(curvature + penalty);
  const Eigen::MatrixXd coupling = curvature * free_changes;
  const Eigen::MatrixXd per_amount = banded.solve(coupling);
  const Twists alone = banded.solve(descent - penalty * twists);
  Eigen::MatrixXd reduced = coupling.transpose() * (free_changes - per_amount);
  reduced.diagonal().array() += damping;
  return alone + per_amount * reduced.ldlt().solve(coupling.transpose() * alone -
                                                   free_changes.transpose() * descent);
}

}  // namespace conebeam::motion
