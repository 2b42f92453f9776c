#pragma once

#include <optional>
#include <vector>

#include "stitch/part.hpp"
#include "stitch/resample.hpp"

namespace conebeam::stitching {

/// A volume, with its position, intensity scaling and seams in the joined volume.
struct PlacedPart {
  Part part;
  IndexMap to_output = IndexMap::Identity();
  double gain = 1;
  double offset = 0;
  /// The ranges of output slices over which this volume fades in from the volume below, and fades
  /// out to the volume above.
  std::optional<Interval> seam_below;
  std::optional<Interval> seam_above;
  /// Whether this volume lies within another's slices. It then supplies only the voxels that no
  /// other volume has.
  bool redundant = false;

  /// The range of the output's z that some of this volume's slices cover.
  [[nodiscard]] Interval span(Range slices) const {
    const auto z = [&](Index edge) {
      return to_output(2, 2) * (double(edge) - 0.5) + to_output(2, 3);
    };
    const auto [low, high] = std::minmax({z(slices.begin), z(slices.end)});
    return {low, high};
  }
};

/// With this many slices in memory, a lane reads each slice of two overlapping volumes only once.
inline constexpr int ample_cached_slices = 8;

/// The memory that a lane of blend() needs beside its cached slices, in slices of the largest
/// volume.
inline constexpr int blend_scratch_slices = 4;

/// Writes each slice of the joined volume.
void blend(const std::vector<PlacedPart>& parts, const Size3& size, const VolumeTarget& out,
           int cached_slices, const Lanes& lanes);

}  // namespace conebeam::stitching
