#pragma once

#include <span>
#include <vector>

#include "conebeam/fdk.hpp"

namespace conebeam::physics {

/// The grid of a CoarseBody, and the padded detector from which that body is reconstructed. Rows
/// are extended beyond the ends that truncate the body, and the first and last rows are repeated.
struct CoarseBodyLayout {
  CoarseBodyLayout(const Geometry& geometry, bool truncated);

  /// The bytes that a CoarseBody holds.
  [[nodiscard]] Index bytes() const;

  Detector measured;
  Index left = 0;  ///< The number of padded columns before the measured ones.
  Index top = 0;   ///< The number of padded rows above the measured ones.
  double axis_column = 0;
  Geometry padded;
  Grid grid;
};

/// Reconstructs reduced views into the coarse body through which photons are traced.
class CoarseBody {
 public:
  /// Only the options' threads and budget are used, because so small a volume is quickest on the
  /// CPU.
  CoarseBody(const CoarseBodyLayout& layout, const FdkOptions& options);

  /// Takes the mm of water along each ray, and returns each voxel's attenuation relative to water.
  /// The air around the body is exactly 0.
  Volume reconstruct(std::span<const float> water_paths);

 private:
  const CoarseBodyLayout& layout_;
  std::vector<float> padded_;
  Fdk fdk_;
};

/// Steepens each edge about the midpoint of the values around it. A blurred outline would catch
/// more of the beam than the true one, and a blurred skull would be taken for less bone.
Volume sharpened(const Volume& body);

}  // namespace conebeam::physics
