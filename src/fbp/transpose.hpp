#pragma once

#include <vector>

#include "fbp/problem.hpp"
#include "views/resampling_kernels.hpp"
#include "views/view_sums.hpp"

namespace conebeam {

/// FDK without corrections is the product F = M B R W L T. From right to left, these turn the
/// views, level them, weight the rays, apply the ramp, back-project, and mask the field of view.
/// This struct holds the tables of Fᵀ = Tᵀ Lᵀ W R Bᵀ M, which are made once for all calls.
struct TransposedProblem {
  /// Reads no pixels. The options must hold no corrections, and `truncation` must be false.
  TransposedProblem(const Scan& scan, const Grid& grid, const FdkOptions& options);

  [[nodiscard]] Index host_bytes() const;

  FdkProblem forward;
  Detector given;
  Detector upright;                     ///< The detector after T.
  std::vector<kernels::PixelMap> maps;  ///< Empty unless the views are levelled.
  kernels::BeyondColumns beyond = kernels::BeyondColumns::air;
  std::vector<float> taps;  ///< The ramp's impulse response, from offset 1 − columns.
  std::vector<float> runs;  ///< As FillOutside takes them. Empty if nothing is masked.
};

/// The executor's task that computes views = Fᵀ volume.
class TransposeTask final : public ViewSums {
 public:
  TransposeTask(const TransposedProblem& problem, const ArrayRef<const float>& volume,
                const ArrayRef<float>& views);

 private:
  [[nodiscard]] AddPiece start_tile(Queue& queue, const Piece& tile) const override;
  [[nodiscard]] Index tile_bytes(Index slices) const override;

  void add(Queue& queue, const Piece& piece, const float* taps) const;

  const TransposedProblem& problem_;
};

}  // namespace conebeam
