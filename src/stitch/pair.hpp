#pragma once

#include "stitch/block.hpp"

namespace conebeam::stitching {

/// A correction to a volume's position: a shift along x, y and z in the voxels of its neighbour,
/// and a rotation about z. The rotation is given by how many voxels it moves the rim, so that all
/// four components are comparable.
using Pose = Eigen::Vector4d;

/// A volume that stays where it is, and one that is to be fitted to it.
struct Pair {
  const Part& fixed;
  const Part& moving;
  IndexMap stated;  ///< Maps moving voxels to fixed ones, as the two grids state it.

  /// The middle of the fixed volume's slices, and their half width, in voxels.
  [[nodiscard]] Eigen::Vector3d middle() const {
    return {0.5 * double(fixed.grid().size[0] - 1), 0.5 * double(fixed.grid().size[1] - 1), 0};
  }
  [[nodiscard]] double radius() const {
    return 0.5 * double(std::max(fixed.grid().size[0], fixed.grid().size[1]));
  }

  /// The size of a voxel along y, divided by its size along x.
  [[nodiscard]] double aspect() const { return fixed.grid().voxel.y / fixed.grid().voxel.x; }

  /// `stated`, corrected by a pose.
  [[nodiscard]] IndexMap map(const Pose& pose) const {
    const double angle = pose[3] / radius();
    IndexMap turn = IndexMap::Identity();
    turn.linear().topLeftCorner<2, 2>() << std::cos(angle), -std::sin(angle) * aspect(),
        std::sin(angle) / aspect(), std::cos(angle);
    return Eigen::Translation3d(middle() + pose.head<3>()) * turn *
           Eigen::Translation3d(-middle()) * stated;
  }

  /// The fixed volume's voxels that the moving one covers.
  [[nodiscard]] Box shared(const Pose& pose) const {
    const Size3& size = moving.grid().size;
    return mapped_box({{{0, size[0]}, {0, size[1]}, moving.slices()}}, map(pose), fixed);
  }

  /// The range of the fixed volume's z that the moving volume's field covers. It may extend beyond
  /// the fixed volume.
  [[nodiscard]] Interval span(const Pose& pose) const {
    const auto z = [&](Index edge) { return stated(2, 2) * (double(edge) - 0.5) + stated(2, 3); };
    const auto [low, high] = std::minmax({z(moving.slices().begin), z(moving.slices().end)});
    return {low + pose[2], high + pose[2]};
  }

  /// How far apart the fields' tops are, or their bottoms if those are nearer, as a fraction of the
  /// shorter field.
  [[nodiscard]] double end_separation(const Pose& pose) const {
    const Range own = fixed.slices();
    const auto [low, high] = span(pose);
    return std::min(std::abs(low + 0.5 - double(own.begin)),
                    std::abs(high + 0.5 - double(own.end))) /
           std::min(high - low, double(own.size()));
  }

  /// The finest binning of the fixed volume that the moving one's voxels can match.
  [[nodiscard]] Size3 finest_bin() const {
    const auto bin = [&](int a) { return Index(stated.linear().row(a).norm() + 0.6); };
    return {std::max<Index>(bin(0), 1), std::max<Index>(bin(1), 1), std::max<Index>(bin(2), 1)};
  }

  /// The binning that leaves a box at most `across` cells wide, and `along` cells along z.
  [[nodiscard]] Size3 bin_for(const Box& box, Index across, Index along) const {
    Size3 bin = finest_bin();
    for (int a = 0; a < 3; ++a) {
      const Index cells = a < 2 ? across : along;
      bin[a] = std::max(bin[a], (box[a].size() + cells - 1) / cells);
    }
    return bin;
  }
};

}  // namespace conebeam::stitching
