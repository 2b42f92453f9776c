#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "conebeam/volume.hpp"

namespace conebeam::metal {

/// The voxels of a trial volume that are metal.
class Mask {
 public:
  explicit Mask(const Grid& grid) : grid_(grid), is_metal_(grid.voxels()) {}

  /// Adds the densest pieces that the mask does not hold yet, if they exceed the threshold. Fainter
  /// pieces are left for a later call, because they may be streaks. Returns whether any were added.
  bool add_densest(std::span<const float> values, float threshold);

  [[nodiscard]] Index voxels() const { return std::ssize(members_); }

  /// The number of connected components.
  [[nodiscard]] Index count_pieces() const;

  /// The largest distance in mm from the middle of a slice at which add_densest() found its peak.
  [[nodiscard]] double reach() const { return reach_; }

  /// The distance map for MetalEstimate::distance.
  [[nodiscard]] Volume distances() const;

 private:
  /// The smallest box of voxels that holds the metal.
  [[nodiscard]] std::array<Range, 3> bounds() const;
  [[nodiscard]] Size3 place_of(Index voxel) const;

  /// Calls visit(voxel) for the voxels that are at most `radius` away along each axis.
  void for_each_near(Index voxel, Index radius, const auto& visit) const;

  void add(Index voxel);
  void fill_cores(std::span<const float> values, float least);
  void fill_holes();

  Grid grid_;
  std::vector<std::uint8_t> is_metal_;
  std::vector<Index> members_;
  double reach_ = 0;
};

}  // namespace conebeam::metal
