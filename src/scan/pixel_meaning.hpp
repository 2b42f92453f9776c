#pragma once

// Tells from a scan's values whether they are intensities or line integrals. An object lowers
// intensities and raises line integrals, and it rarely covers both ends of the rows.

#include <vector>

#include "conebeam/scan.hpp"

namespace conebeam {

/// The typical values in a sample of a scan's rows.
class PixelLevels {
 public:
  explicit PixelLevels(const ProjectionSource& source);

  /// Whether both ends of the rows are brighter than their middle, as in a view of intensities.
  [[nodiscard]] bool are_bright_at_the_edges() const;

  /// Whether the edges are bright, or the values have the magnitude of counts or transmissions.
  [[nodiscard]] bool look_like_intensities() const;

  [[nodiscard]] bool look_like_line_integrals() const;

  /// Whether air is near 0 and the object below it, as in ln(I / I0).
  [[nodiscard]] bool look_negated() const;

 private:
  /// A value for each end of the rows.
  struct Ends {
    double darker = 0;
    double brighter = 0;
  };

  Ends outermost_;
  Ends margins_;  ///< The medians of the outer fifths, which ignore a dead or shaded border.
  double mean_ = 0;
  double low_ = 0;   ///< The 2nd percentile.
  double high_ = 0;  ///< The 98th percentile.
};

/// Returns a doubt if views that the caller gives as line integrals are plainly intensities.
std::vector<Diagnostic> doubts_as_line_integrals(const ProjectionSource& source);

}  // namespace conebeam
