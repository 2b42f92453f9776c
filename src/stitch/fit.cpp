// Newton's method on the difference r = a − b of the fixed and the moved volume, after Lucas and
// Kanade (Proc. IJCAI, 674, 1981). With J the derivatives of a volume by the pose, a step solves
//
//     Σ w Ja Jbᵀ · step = −Σ w r (Ja + Jb) / 2.
//
// The volumes' noise is independent, so it averages out of that matrix, as it would not from Σ w J
// Jᵀ. What remains are the edges that both volumes show, so the matrix also tells whether the
// overlap determines each component of the pose.

#include "stitch/fit.hpp"

#include <algorithm>

namespace conebeam::stitching {
namespace {

using Flags = Eigen::Array<bool, 4, 1>;
constexpr double unknown = std::numeric_limits<double>::infinity();

/// The normal equations of an overlap at one pose, and the sums that judge the fit. Lengths are in
/// voxels.
class Equations {
 public:
  Equations(const Overlap& overlap, IntensityScaling scaling, const Zones& zones)
      : pair_(overlap.pair()), cell_(cell_of(overlap)), noise_(zones.noise()) {
    const std::vector<double> reliability = zones.reliability(scaling);
    overlap.for_each([&](const Sample& sample) { add(sample, scaling, reliability[sample.zone]); });
  }

  /// The size of a cell in voxels, for each component of a pose.
  static Eigen::Array4d cell_of(const Overlap& overlap) {
    const auto [x, y, z] = overlap.bin();
    return {double(x), double(y), double(z), double(std::max(x, y))};
  }

  /// Flags the components whose shared edges stand `deviations` standard deviations above what
  /// noise would give.
  [[nodiscard]] Flags significant(double deviations) const {
    const Eigen::Array4d shared = matrix_.diagonal();
    // In volumes without noise, rounding errors and faint artefacts can agree. They must not count
    // as edges.
    const double faint = std::max(1e-4 * (shared * cell_.square()).maxCoeff(), 1e-8 * aa_);
    return shared > deviations * (cells_per_sample * chance_).sqrt() &&
           shared * cell_.square() > faint;
  }

  /// Newton's step in the free components of the pose. It is at most half a cell in each.
  [[nodiscard]] Pose step(const Flags& free) const {
    const Eigen::Array4d full = -inverse(free) * slope_;
    return full.min(cell_ / 2).max(-cell_ / 2);
  }

  /// The standard errors of the free components, by Huber's sandwich estimate.
  [[nodiscard]] Eigen::Array4d error(const Flags& free) const {
    constexpr double interpolation = 0.02;  // In cells.
    const Eigen::Matrix4d inverted = inverse(free);
    const Eigen::Array4d variance = cells_per_sample * (inverted * spread_ * inverted).diagonal();
    // One component can compensate for another, as x does for z along a leaning rod. The variance
    // inflation is then large, and neither component is known.
    constexpr double most_inflation = 50;
    const Eigen::Array4d inflation = inverted.diagonal().array() * matrix_.diagonal().array();
    const Flags known = free && inflation > 0 && inflation < most_inflation;
    return known.select((variance + (interpolation * cell_).square()).sqrt(), unknown);
  }

  void describe(Fit& fit) const {
    fit.edge_correlation = (strong_total_ > 0).select(strong_shared_ / strong_total_, 0);
    // A single misplaced ball shows in `outliers_`, and a mismatched texture in `beyond_noise_`.
    fit.leaves_only_noise = outliers_ < 3e-5 * aa_ && beyond_noise_ < 2e-3 * aa_;
    fit.landmarks.clear();
    for (const auto& [strength, voxel] : landmarks_) {
      if (strength > 0) fit.landmarks.push_back(voxel);
    }
  }

 private:
  [[nodiscard]] Eigen::Matrix4d inverse(const Flags& free) const {
    const Eigen::Matrix4d keep = free.cast<double>().matrix().asDiagonal();
    const Eigen::Matrix4d held = Eigen::Matrix4d::Identity() - keep;
    const Eigen::Matrix4d symmetric = (matrix_ + matrix_.transpose()) / 2;
    const Eigen::Matrix4d inverted = (keep * symmetric * keep + held).inverse();
    return inverted.allFinite() ? (keep * inverted * keep).eval() : Eigen::Matrix4d::Zero();
  }

  void add(const Sample& s, IntensityScaling scaling, double reliability) {
    const Eigen::Vector3d arm = (s.voxel - pair_.middle()) / pair_.radius();
    const auto by_pose = [&](const Eigen::Vector3d& per_cell) {
      const Eigen::Array3d g = per_cell.array() / cell_.head<3>();
      const double turn = g.y() * arm.x() / pair_.aspect() - g.x() * arm.y() * pair_.aspect();
      return Eigen::Array4d(g.x(), g.y(), g.z(), turn);
    };
    const Eigen::Array4d ja = by_pose(s.fixed_gradient);
    const Eigen::Array4d jb = by_pose(scaling.gain * s.moving_gradient);
    const double r = s.difference(scaling);
    const Eigen::Vector4d term = reliability * r / 2 * (ja + jb);
    matrix_ += (reliability * ja).matrix() * jb.matrix().transpose();
    slope_ += term;
    spread_ += term * term.transpose();
    // For normal noise of variance v in each, (Ja − Jb)⁴ averages 12 v², and (Ja Jb)² averages v².
    chance_ += (reliability * (ja - jb).square()).square() / 12;

    const Eigen::Array4d strength = ja.square() + jb.square();
    strong_shared_ += reliability * strength * ja * jb;
    strong_total_ += reliability * strength.square() / 2;
    aa_ += reliability * s.fixed * s.fixed;
    // Two scans never blur an edge quite alike, so part of the difference at an edge is discounted.
    const double unexplained = r * r - s.shared_gradient(scaling).squaredNorm() / 4;
    beyond_noise_ += reliability * (std::max(unexplained, 0.0) - 2 * noise_);
    outliers_ += reliability * std::max(unexplained - 25 * noise_ - 1e-3 * s.fixed * s.fixed, 0.0);

    // Edges that show a shift along z are the scarcest, so they count most in the choice of
    // landmarks.
    const Eigen::Array4d shared = reliability * ja * jb * cell_.square();
    const auto third = [](double along) { return along < -0.25 ? 0 : along < 0.25 ? 1 : 2; };
    Landmark& best = landmarks_[3 * third(arm.y()) + third(arm.x())];
    const double merit = shared[2] + 0.01 * (shared[0] + shared[1]);
    if (merit > best.strength) best = {merit, s.voxel};
  }

  struct Landmark {
    double strength = 0;
    Eigen::Vector3d voxel;
  };

  const Pair& pair_;
  Eigen::Array4d cell_;
  double noise_;
  Eigen::Matrix4d matrix_ = Eigen::Matrix4d::Zero();
  Eigen::Vector4d slope_ = Eigen::Vector4d::Zero();
  Eigen::Matrix4d spread_ = Eigen::Matrix4d::Zero();
  Eigen::Array4d chance_ = Eigen::Array4d::Zero();
  Eigen::Array4d strong_shared_ = Eigen::Array4d::Zero();
  Eigen::Array4d strong_total_ = Eigen::Array4d::Zero();
  double aa_ = 0;
  double beyond_noise_ = 0;
  double outliers_ = 0;
  std::array<Landmark, 9> landmarks_{};
};

/// An initial gain, which makes the volumes' mean squares equal.
IntensityScaling initial_scaling(const Overlap& overlap) {
  double fixed = 0;
  double moving = 0;
  overlap.for_each([&](const Sample& s) {
    fixed += s.fixed * s.fixed;
    moving += s.moving * s.moving;
  });
  return {fixed > 0 && moving > 0 ? std::sqrt(fixed / moving) : 1};
}

/// Whether the overlap clearly shows a rotation about z. A rotation costs sharpness and time, so it
/// is fitted only then.
bool shows_turn(const Equations& equations, Flags free) {
  free[3] = true;
  const double turn = std::abs(equations.step(free)[3]);
  return equations.significant(6)[3] && turn > std::max(0.25, 4 * equations.error(free)[3]);
}

/// Runs Newton's method from `fit`. If that has no intensity scaling yet, the scaling is fitted
/// too.
Fit converge(Overlap& overlap, Fit fit, AlongZ z) {
  constexpr int most_steps = 12;
  const bool fits_scaling = !fit.scaling;
  IntensityScaling scaling = fits_scaling ? initial_scaling(overlap) : *fit.scaling;
  Flags wanted(true, true, z == AlongZ::free, fit.pose[3] != 0);
  const Eigen::Array4d cell = Equations::cell_of(overlap);
  for (int count = 1;; ++count) {
    const Zones zones(overlap, scaling);
    if (fits_scaling) fit.scaling = zones.fit_scaling();
    scaling = fit.scaling.value_or(scaling);
    const Equations equations(overlap, scaling, zones);
    Flags free = wanted && equations.significant(3);
    const auto is_done = [&] { return (equations.step(free).array().abs() < 0.01 * cell).all(); };
    if (is_done() && !wanted[3] && shows_turn(equations, free)) wanted[3] = free[3] = true;
    const Pose step = equations.step(free);
    fit.pose += step;
    if (!is_done() && count < most_steps * (wanted[3] ? 2 : 1)) {
      overlap.move_to(fit.pose);
      continue;
    }
    fit.error = equations.error(free && equations.significant(6)).max(step.array().abs());
    fit.bin = overlap.bin();
    equations.describe(fit);
    if (fits_scaling) fit.seam = zones.seam(scaling);
    return fit;
  }
}

}  // namespace

Fit fit_overlap(const Pair& pair, const Pose& start, AlongZ z, const Lanes& lanes) {
  const Box box = pair.shared(start);
  Overlap overlap(pair, start, {box}, pair.bin_for(box, 80, 40), lanes);
  return converge(overlap, {.pose = start}, z);
}

void refine_at_landmarks(const Pair& pair, Fit& fit, AlongZ z, const Lanes& lanes) {
  constexpr Size3 half_block{14, 14, 8};  // In cells.
  const Size3 finest = pair.finest_bin();
  while (fit.bin != finest && !fit.landmarks.empty()) {
    Size3 bin;
    for (int a = 0; a < 3; ++a) bin[a] = std::max(fit.bin[a] / 4, finest[a]);
    std::vector<Box> boxes(fit.landmarks.size());
    for (std::size_t k = 0; k < boxes.size(); ++k) {
      for (int a = 0; a < 3; ++a) {
        const Index middle = std::lround(fit.landmarks[k][a]);
        boxes[k][a] = {middle - half_block[a] * bin[a], middle + half_block[a] * bin[a]};
      }
    }
    Overlap overlap(pair, fit.pose, boxes, bin, lanes);
    const Fit finer = converge(overlap, fit, z);
    // In a noisy volume, a few fine blocks can be less precise than the whole overlap was, so each
    // component is kept from the more precise fit. But a rotation that only the fine blocks show
    // changes the shift too, so all their components are then taken.
    const bool newly_turned = fit.pose[3] == 0 && std::isfinite(finer.error[3]);
    const Flags better =
        finer.error < fit.error || (finer.error.isFinite() && Flags::Constant(newly_turned));
    if (!better.any()) return;
    fit.pose = better.select(finer.pose, fit.pose);
    fit.error = better.select(finer.error, fit.error);
    fit.bin = bin;
    fit.landmarks = finer.landmarks;
  }
}

}  // namespace conebeam::stitching
