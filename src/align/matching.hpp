#pragma once

#include <array>
#include <vector>

#include "align/modes.hpp"
#include "align/reprojection.hpp"
#include "align/view_stack.hpp"

namespace conebeam::alignment {

/// What alignment solves for.
struct Estimate {
  std::array<Series, 2> shifts;  ///< The shifts in columns and in rows of the scan.
  /// An image that is fixed to the detector, such as the gain errors that cause rings. Left in the
  /// views, it would bias the shifts towards zero.
  std::vector<float> pattern;
};

/// How the views differ from their reprojection.
struct Mismatch {
  Estimate step;  ///< The change of the estimate that would explain the difference best.
  /// For each direction and view, the shift that would cause as large a residual as the view's
  /// error of contrast does. No shift changes the contrast, so this estimates how far errors in the
  /// data (noise, beam hardening, scatter and truncation) can bias the shift.
  std::array<Series, 2> biases;
  /// For a displaced detector, the step in columns as estimated from the edges near the axis, the
  /// only region whose rays are measured from both sides. For other scans it is empty.
  Series overlap_step;
  double misfit = 0;  ///< The weighted sum of the squared differences.
};

/// Projection matching (Dengler, Ultramicroscopy 30, 337, 1989) on views of one size.
class Matcher {
 public:
  /// The views must outlive this object. Pixels that the shifts of `start` would take from beyond
  /// the detector are not compared.
  Matcher(const ViewStack& views, const Estimate& start, Comparison comparison,
          const ShiftSearch& search);

  /// Moves each view back by its shift, reconstructs, projects again and compares.
  Mismatch measure(const Estimate& estimate);

 private:
  class Fit;

  /// A view minus its reprojection.
  [[nodiscard]] std::vector<float> residual_of(Index view) const;

  /// Fits three shifts to a view's residual: in columns, in rows, and in columns within the overlap
  /// alone. `steady` is the mean residual of all views.
  [[nodiscard]] std::array<Fit, 3> fit(Index view, std::span<const float> residual,
                                       std::span<const float> steady) const;

  /// A view's shift in pixels of the reduced views, multiplied by `sign`.
  [[nodiscard]] Shift shift_of(const Estimate& estimate, Index view, double sign) const;

  const ViewStack& views_;
  Detector size_;
  Comparison comparison_;
  Reprojection reprojection_;
  std::vector<float> window_;   ///< The weight of each pixel.
  std::vector<float> overlap_;  ///< A further weight for each column, if the detector is displaced.
};

}  // namespace conebeam::alignment
