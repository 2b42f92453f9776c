#pragma once

#include <span>
#include <vector>

#include "align/reprojection_padding.hpp"
#include "conebeam/alignment.hpp"
#include "conebeam/fdk.hpp"
#include "conebeam/projector.hpp"

namespace conebeam::alignment {

/// Reconstructs views by FDK, and projects the volume again. Views that are consistent with one
/// another come back as they were, but for a slight blur.
class Reprojection {
 public:
  /// The memory budgets in `search` apply to the devices' own buffers.
  Reprojection(const Geometry& geometry, bool truncated, const ShiftSearch& search);

  /// Sets one view. Several threads may set different views at once.
  void set_view(Index view, std::span<const float> pixels);

  /// A row of a view that was set.
  [[nodiscard]] const float* given_row(Index view, Index row) const;

  /// Reconstructs and reprojects the views. If `flattened` is true, the volume passes through
  /// flatten() before it is projected.
  void run(bool flattened);

  /// A row of a reprojected view, after run().
  [[nodiscard]] const float* result_row(Index view, Index row) const;

  [[nodiscard]] const ReprojectionPadding& surroundings() const { return surroundings_; }

 private:
  ReprojectionPadding surroundings_;
  std::vector<float> padded_;
  std::vector<float> volume_;
  std::vector<float> result_;
  Fdk fdk_;
  Projector projector_;
};

}  // namespace conebeam::alignment
