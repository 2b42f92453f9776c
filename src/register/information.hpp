#pragma once

#include <optional>

#include "device/space.hpp"
#include "register/affine.hpp"
#include "register/warp_kernels.hpp"

namespace conebeam {

/// A volume in a queue's memory.
struct Resident {
  Grid grid;
  const float* voxels = nullptr;

  [[nodiscard]] kernels::Image image() const { return image_of(voxels, grid); }
};

struct VolumePair {
  Resident fixed;
  Resident moving;
  std::optional<Resident> fixed_mask;
  std::optional<Resident> moving_mask;
};

/// Mattes' mutual information between two volumes, at a lattice of points in the fixed one.
///
/// The points that count are chosen once. One that later leaves the moving volume keeps the value
/// at its edge, so that the cost stays smooth and gains nothing by losing points.
class Information {
 public:
  /// `start` says which points count. As in all calls, a point p goes to affine(p + its vector),
  /// and without a field the vectors are 0.
  Information(Queue& queue, const VolumePair& pair, const Grid& lattice, int bins,
              const Affine& start, const float* field);

  [[nodiscard]] const Grid& lattice() const { return lattice_; }

  /// The points that count.
  [[nodiscard]] Index samples() const { return samples_; }

  /// Minus the information. `gradients` gets its derivative by each point's vector, and may be
  /// `field`.
  double cost(const Affine& affine, const float* field, float* gradients) const;

 private:
  [[nodiscard]] kernels::IndexMap index_map(const Grid& to, const Affine& affine,
                                            const float* field) const;
  [[nodiscard]] kernels::Scale scale_of(const float* values, const float* counts, int bins) const;

  Queue& queue_;
  Resident moving_;
  Grid lattice_;
  Space points_;
  Memory fixed_bins_;
  Memory places_;
  Memory by_entry_;
  kernels::Scale moving_scale_{};
  Index samples_ = 0;
};

}  // namespace conebeam
