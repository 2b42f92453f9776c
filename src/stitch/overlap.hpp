#pragma once

#include <array>
#include <vector>

#include "stitch/pair.hpp"

namespace conebeam::stitching {

/// How many cells share one independent sample of the noise, once they have been smoothed.
inline constexpr double cells_per_sample = 20;

/// A value v of the moving volume corresponds to gain × v + offset in the fixed one. Both values
/// are relative to air.
struct IntensityScaling {
  double gain = 1;
  double offset = 0;
};

/// The two volumes at one cell of their overlap.
struct Sample {
  Eigen::Vector3d voxel;  ///< The cell's position in the fixed volume's voxels.
  /// The cells of a block are grouped into zones, each of which is a ring about z in one layer.
  Index zone;
  double fixed;
  double moving;
  Eigen::Vector3d fixed_gradient;  ///< The gradients are per cell.
  Eigen::Vector3d moving_gradient;
  /// The means of `fixed` and `moving` over nearby cells that are too far away to share this cell's
  /// noise.
  double fixed_around;
  double moving_around;

  [[nodiscard]] double difference(IntensityScaling l) const {
    return fixed - l.gain * moving - l.offset;
  }
  [[nodiscard]] double brightness(IntensityScaling l) const {
    return (fixed_around + l.gain * moving_around + l.offset) / 2;
  }

  /// The part of the gradient that both volumes have: the smaller one, if their signs agree.
  [[nodiscard]] Eigen::Vector3d shared_gradient(IntensityScaling l) const {
    const Eigen::Array3d a = fixed_gradient;
    const Eigen::Array3d b = l.gain * moving_gradient;
    return a.min(b).max(0) + a.max(b).min(0);
  }
};

/// Blocks of both volumes in some boxes of their overlap.
class Overlap {
 public:
  static constexpr Index rings = 12;

  /// The boxes are in the fixed volume. Later poses must stay within a few cells of `pose`.
  Overlap(const Pair& pair, const Pose& pose, std::vector<Box> boxes, const Size3& bin,
          const Lanes& lanes);

  [[nodiscard]] const Pair& pair() const { return pair_; }
  [[nodiscard]] const Size3& bin() const { return bin_; }

  /// The number of zones. They are numbered by block, then by layer, and then by ring.
  [[nodiscard]] Index zones() const;

  /// The height of a layer of the first block, in the fixed volume's voxels.
  [[nodiscard]] double height(double layer) const {
    return fixed_.front().to_voxels(2, 2) * layer + fixed_.front().to_voxels(2, 3);
  }

  void move_to(const Pose& pose);

  /// Visits each cell that, together with its neighbours, is inside both fields.
  void for_each(const std::function<void(const Sample&)>& visit) const;

 private:
  const Pair& pair_;
  Size3 bin_;
  std::vector<Block> fixed_;
  std::vector<Block> moving_;
  std::vector<Block> moved_;  ///< The moving volume, on the cells of the fixed one.
};

}  // namespace conebeam::stitching
