#pragma once

#include <optional>

#include "device/space.hpp"
#include "register/affine.hpp"
#include "register/warp_kernels.hpp"

namespace conebeam {

/// A volume in a queue's memory.
struct DeviceVolume {
  Grid grid;
  const float* voxels = nullptr;

  [[nodiscard]] kernels::Image image() const { return image_of(voxels, grid); }
};

struct VolumePair {
  DeviceVolume fixed;
  DeviceVolume moving;
  std::optional<DeviceVolume> fixed_mask;
  std::optional<DeviceVolume> moving_mask;
};

/// The mutual information between two volumes, at a lattice of points in the fixed one, with the
/// B-spline Parzen windows of Mattes et al. (IEEE Trans. Med. Imaging 22, 120, 2003).
///
/// The points that count are chosen once. One that later leaves the moving volume keeps the value
/// at its edge, so that the cost stays smooth and gains nothing by losing points.
class MutualInformation {
 public:
  /// The points that count are those that `start` takes into the moving volume and any masks. Here
  /// and in cost(), a point p goes to affine(p + its vector),
  /// and without a field the vectors are 0.
  MutualInformation(Queue& queue, const VolumePair& pair, const Grid& lattice, int bins,
                    const Eigen::Affine3d& start, const float* field);

  [[nodiscard]] const Grid& lattice() const { return lattice_; }

  /// The number of points that count.
  [[nodiscard]] Index samples() const { return samples_; }

  /// Returns the negative of the information. `gradients` gets its derivative by each point's
  /// vector, and may be `field`.
  double cost(const Eigen::Affine3d& affine, const float* field, float* gradients) const;

 private:
  [[nodiscard]] kernels::IndexMap index_map(const Grid& to, const Eigen::Affine3d& affine,
                                            const float* field) const;
  [[nodiscard]] kernels::HistogramAxis scale_of(const float* values, const float* counts,
                                                int bins) const;

  Queue& queue_;
  DeviceVolume moving_;
  Grid lattice_;
  Space points_;
  Memory fixed_bins_;
  Memory places_;
  Memory by_entry_;
  kernels::HistogramAxis moving_scale_{};
  Index samples_ = 0;
};

}  // namespace conebeam
