#pragma once

// Angles on a circle: wrapping, unwrapping, and the steps and gaps between the views of a scan.

#include <span>
#include <vector>

namespace conebeam {

/// Views that are at most this many degrees apart sample the angles between them well enough.
inline constexpr double harmless_gap = 5;

/// How angles, given in any order, lie on a circle. All are in degrees.
struct AngleSpread {
  double start = 0;  ///< The angle that follows the largest gap.
  double largest_gap = 0;
  double second_gap = 0;  ///< The second largest gap.
  double step = 0;        ///< The median gap between distinct angles.

  /// Whether the largest gap marks the ends of an arc, and is not just sparse or uneven sampling.
  [[nodiscard]] bool is_open() const;
};

/// Wraps `angle` into [0, period).
double wrap(double angle, double period = 360);

/// The same angles, moved by whole turns so that each is within half a turn of the one before.
std::vector<double> unwrapped(std::span<const double> angles);

AngleSpread spread_of(std::span<const double> angles, double period = 360);

/// How far an angle is from its neighbours on the circle, in degrees.
struct AngleSpacing {
  double before = 0;
  double after = 0;
  int repeats = 1;  ///< The number of views at this angle.
};

std::vector<AngleSpacing> spacings_of(std::span<const double> angles, double period = 360);

/// The part of a circle from `start` to `start + width`, in degrees.
struct Gap {
  double start = 0;
  double width = 0;
};

/// The intervals between neighbouring angles, divided into ordinary steps and a few gaps.
struct Sampling {
  double step = 0;         ///< The size of an ordinary step, or of a long one if they are uneven.
  double widest_step = 0;  ///< The longest interval that does not count as a gap.
  std::vector<Gap> gaps;   ///< The gaps, sorted by their starts.

  /// Whether an interval is too long to count as a step.
  [[nodiscard]] bool is_gap(double interval) const {
    return interval > harmless_gap + 1e-6 && interval > 2.5 * step;
  }
};

/// Sorts the intervals into steps and gaps. Sampling::step is limited to `most_step`.
Sampling sampling_of(std::span<const double> angles, double period = 360, double most_step = 360);

}  // namespace conebeam
