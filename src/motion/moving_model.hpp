#pragma once

#include <array>
#include <vector>

#include "align/reprojection_padding.hpp"
#include "align/search.hpp"
#include "motion/twist.hpp"

namespace conebeam::motion {

/// A coarse volume of a moving object, and the comparison of its projections with the views. Only
/// edges are compared, which beam hardening, scatter and cone artefacts hardly affect.
class MovingModel {
 public:
  /// The views must outlive the model.
  MovingModel(const alignment::ViewStack& views, Pivot pivot, const ShiftSearch& search);

  /// The bytes that a model holds for the views of a geometry.
  static Index bytes_for(const Geometry& geometry);

  /// Starts again from an empty volume.
  void clear();

  /// Improves the volume x for some poses, by x ← max(x + FDK(y − A x), 0). A single FDK would
  /// leave errors that wrong poses could mimic, and repeating this step removes them. Returns the
  /// misfit.
  double refine(const Twists& twists);

  /// Computes the derivatives of the current volume's projections with respect to a twist's six
  /// components. Each is the projection of −v · ∇f, where f is the volume and v is the velocity
  /// that the component gives to each point.
  void linearise();

  /// Each view's normal equations, from the last refine() and the last linearise().
  [[nodiscard]] std::vector<NormalEquations> evidence() const;

 private:
  /// High-pass filters each view, which leaves its edges, and fades out its margins.
  void keep_edges(std::span<float> images) const;
  void find_residuals();

  const alignment::ViewStack& views_;
  Pivot pivot_;
  FdkOptions fdk_options_;
  alignment::ReprojectionPadding room_;
  Geometry moved_;
  Projector projector_;
  std::vector<float> window_;
  std::vector<float> volume_;
  std::vector<float> spare_volume_;
  std::vector<float> padded_;
  std::vector<float> residuals_;
  std::array<std::vector<float>, 6> derivatives_;
};

}  // namespace conebeam::motion
