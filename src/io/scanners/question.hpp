#pragma once

// Some scanner formats leave the sign or meaning of a field open. A reader lists the possible
// readings, and the one under which the views are most consistent is chosen later.

#include <functional>
#include <string>
#include <vector>

namespace conebeam::scanners {

struct VendorScan;

/// One possible meaning of a field in a scanner's files.
struct Reading {
  std::string meaning;  ///< A clause that completes "the views show that".
  /// Adjusts the scan to this reading. It may change the angles, wobble or alignment, or the
  /// options' direction, axis column, axis tilt and central row. It is empty if the scan already
  /// has this reading.
  std::function<void(VendorScan&)> apply;
  /// Other programs read the format differently, so this reading is taken only if the views demand
  /// it.
  bool remote = false;
};

/// A sign or a meaning that a format leaves open, to be decided from the views. It is skipped if
/// the user's options replace everything that it affects.
struct Ambiguity {
  std::string subject;            ///< The file and the field, as in "scan.log: Tilt is '2': ".
  std::vector<Reading> readings;  ///< The likeliest first, and the remote ones last.
  std::string cure;  ///< What the user can do if the views leave several readings open.
  bool moves_source_plane = false;  ///< The readings differ only in the source's plane.
  /// Any blur from a wrong reading would also make the views inconsistent. So if the views are
  /// consistent under two readings, both give the right values.
  bool tie_is_harmless = false;
  bool needs_cone_beam = false;
};

/// Asks whether the object turned as the scan's angles say, or the other way. In a parallel beam,
/// the wrong sense only mirrors the volume.
Ambiguity sense_of_rotation(std::string subject);

}  // namespace conebeam::scanners
