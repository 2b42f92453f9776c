#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "conebeam/images.hpp"

// The contours that a planning system exports as a DICOM RT Structure Set (RTSTRUCT).

namespace conebeam {

/// An organ or a target, which is outlined in some of the planning CT's slices.
struct Structure {
  std::string name;
  Index number = 0;       ///< Its ROI Number.
  std::string frame_uid;  ///< The frame of reference in which it was drawn.
  /// Closed planar polygons, in the patient's coordinates and in mm. A polygon that lies within
  /// another cuts a hole in it.
  std::vector<std::vector<Vec3>> contours;
};

struct StructureSet {
  std::vector<Structure> structures;  ///< Points and open lines enclose nothing, and are left out.
  Vec3 normal;                        ///< The unit normal of all contours.
  /// The distance in mm between the slices that hold contours, or 0 if there is only one slice.
  double spacing = 0;

  /// Returns a set with only one structure. `roi` is its name, in any letter case, or its number.
  /// If no structure matches, throws an InputError that lists the names.
  [[nodiscard]] StructureSet only(std::string_view roi) const;
};

/// Returns the normal of a planar polygon, scaled so that its length is the polygon's area.
inline Vec3 vector_area(const std::vector<Vec3>& polygon) {
  Vec3 sum;
  for (std::size_t k = 2; k < polygon.size(); ++k) {
    sum = sum + cross(polygon[k - 1] - polygon[0], polygon[k] - polygon[0]);
  }
  return 0.5 * sum;
}

/// Whether a path is an RTSTRUCT file.
bool is_structure_set(const std::filesystem::path& path);

StructureSet read_structure_set(const std::filesystem::path& path);

/// Returns a label map on a grid whose slices are parallel to the contours. Each contour stands for
/// a slab as thick as the set's spacing. A single structure gets the label 1. Several structures
/// get their ROI numbers, and a smaller one overwrites a larger where they overlap.
std::shared_ptr<const ImageStack> label_map(const StructureSet& set, const Grid& grid);

/// Returns a grid that covers all contours, with their spacing of slices and with pixels of `pixel`
/// mm.
Grid grid_around(const StructureSet& set, double pixel);

}  // namespace conebeam
