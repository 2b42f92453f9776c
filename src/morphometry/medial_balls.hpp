#pragma once

#include <functional>
#include <vector>

#include "morphometry/float_volume.hpp"
#include "volume/spool.hpp"

namespace conebeam::morphometry {

/// A sphere that fits in the material. Lengths are in mm, from the centre of the first voxel.
struct MedialBall {
  float x, y, z;
  float radius;
  /// How far it counts as reaching. That is a little more than the radius, to make up for the balls
  /// whose centres lie between voxels, and for those that were thinned out.
  float reach;
};

/// The balls that no neighbour's ball contains, whose centres form the medial axis (Blum, 1967).
/// Together they fill the material. Large ones differ little from their neighbours, and are thinned
/// out.
class MedialBalls {
 public:
  MedialBalls(const FloatVolume& distances, Vec3 voxel, const std::filesystem::path& scratch);

  /// Calls `use` with groups of balls, among which are all that reach a height in mm.
  void for_each_near(double height,
                     const std::function<void(const std::vector<MedialBall>&)>& use) const;

  [[nodiscard]] float greatest_reach() const { return greatest_reach_; }

 private:
  struct Group {
    Index record;
    float low, high;  ///< The heights that its balls reach.
  };

  Spool records_;
  std::vector<Group> groups_;
  float greatest_reach_ = 0;
};

}  // namespace conebeam::morphometry
