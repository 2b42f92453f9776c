#pragma once

// Splits the views' shifts into frequency bands along the orbit, and keeps the bands that the data
// support.

#include <vector>

#include "conebeam/alignment.hpp"
#include "conebeam/orbit.hpp"

namespace conebeam::alignment {

/// A value for each view.
using Series = std::vector<double>;

double root_mean_square(const Series& values);

/// What is compared between a view and its reprojection, to find its shift in columns.
enum class Comparison {
  values,  ///< The whole views. This is more accurate if they are true line integrals.
  /// The views' edges, against those of a volume that has passed through flatten(). Beam hardening,
  /// scatter and truncation bias this comparison far less.
  edges
};

/// The modes of the shifts in one direction, in bands of their frequency along the orbit.
class Modes {
 public:
  /// `way` is 0 for columns and 1 for rows.
  Modes(const Orbit& orbit, int way, Comparison comparison);

  /// Removes the part that a move of the whole object would explain. For columns that is
  /// a cos β + b sin β, where β is the view's angle, and for rows it is a constant.
  void remove_translation(Series& shifts) const;

  /// Replaces the slow modes of an even number of cycles with those of `other`.
  void replace_even(Series& shifts, Series other) const;

  /// Removes from `shifts` each band that errors in the data could explain, and reports on the
  /// rest. `biases` is what those errors add to one measurement of each view's shift.
  ShiftEvidence keep_supported(Series& shifts, Series biases) const;

  /// The root mean square of the part of `biases` that affects the slowest band.
  [[nodiscard]] double slow_bias(Series biases) const;

 private:
  struct Band {
    std::vector<Series> basis;  ///< Orthonormal, and orthogonal to that of every other band.
    /// The ratio of the error in the converged shifts to the bias of one measurement.
    double amplification = 1;
  };

  void add_mode(Band& band, Series mode);

  /// The root mean square of the biases in each band, followed by that in the jitter.
  [[nodiscard]] std::vector<double> band_biases(Series biases) const;

  /// The modes of up to two cycles in a turn. Biases in them follow the outline of the object in
  /// the cone or in the field. They are large, and yet hardly move the shifts, so they are not
  /// counted.
  Band outline_;
  Band translation_;
  Band even_;                ///< The slow modes that move opposite views apart.
  std::vector<Band> bands_;  ///< Whatever lies outside all of these bands is called the jitter.
};

}  // namespace conebeam::alignment
