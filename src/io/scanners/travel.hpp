#pragma once

#include <optional>
#include <span>
#include <string>

namespace conebeam::scanners {

/// The axial motion of a helical scan, as the scanner's files state it. No format gives its
/// direction in the images, so the direction is found from the views.
struct Travel {
  std::string subject;         ///< The file and the field, as in "a.log: Pitch is '2': ".
  std::optional<double> feed;  ///< The travel per turn, in mm and without a sign.
  bool in_rows = false;        ///< Whether `feed` is in detector rows, and not in mm.
  /// Why there is no `feed`.
  std::string obstacle = "the files do not say how far this helical scan travels in a turn";
};

/// Fits a helix to the stage's `positions` in the views, in mm. The result has no feed unless all
/// positions lie within `tolerance` of the helix.
Travel travel_through(std::string subject, std::span<const double> angles,
                      std::span<const double> positions, double tolerance);

}  // namespace conebeam::scanners
