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
  /// Closed, flat polygons in the patient's mm. One that lies within another cuts a hole in it.
  std::vector<std::vector<Vec3>> contours;
};

struct StructureSet {
  std::vector<Structure>
      structures;  ///< Points and open lines, which enclose nothing, are left out.
  Vec3 normal;     ///< The unit normal of all contours.
  /// The distance between the slices that were drawn on, in mm. It is 0 if there is only one.
  double spacing = 0;

  /// The set with only the structure of this name, in any letter case, or of this number. Throws
  /// InputError, listing the names, if there is none.
  [[nodiscard]] StructureSet only(std::string_view roi) const;
};

/// The normal of a flat polygon, with the length of its area.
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

/// A label map on a grid whose slices are parallel to the contours. Each contour stands for a slab
/// as thick as the set's spacing. A single structure has the label 1. Several have their numbers,
/// and the smaller ones cover the larger.
std::shared_ptr<const ImageStack> label_map(const StructureSet& set, const Grid& grid);

/// A grid around all contours, with a slice for each of theirs and pixels of this size in mm.
Grid grid_around(const StructureSet& set, double pixel);

}  // namespace conebeam
