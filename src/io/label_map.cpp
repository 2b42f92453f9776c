// Fills the contours of a structure set into the slices of a grid.

#include <algorithm>

#include "conebeam/contours.hpp"
#include "conebeam/error.hpp"
#include "geometry/orbit_fit.hpp"
#include "geometry/voxel_frame.hpp"
#include "io/images/whole_volume.hpp"

namespace conebeam {
namespace {

/// A structure's contours, with their points as voxel indices.
struct IndexedStructure {
  float label = 1;
  double area = 0;  ///< Of all contours together.
  std::vector<std::vector<Vec3>> contours;
};

/// Labels the voxels whose centres lie within an odd number of the polygons, by scan lines.
void fill_polygons(const std::vector<const std::vector<Vec3>*>& polygons, float label, Size3 size,
                   std::span<float> slice) {
  const auto first_from = [](double place, Index count) {
    return Index(std::clamp(std::ceil(place), 0.0, double(count)));
  };
  std::vector<std::vector<double>> crossings(size[1]);
  for (const std::vector<Vec3>* polygon : polygons) {
    for (Vec3 from = polygon->back(); const Vec3 to : *polygon) {
      const Index end = first_from(std::max(from.y, to.y), size[1]);
      for (Index y = first_from(std::min(from.y, to.y), size[1]); y < end; ++y) {
        crossings[y].push_back(std::lerp(from.x, to.x, (double(y) - from.y) / (to.y - from.y)));
      }
      from = to;
    }
  }
  for (Index y = 0; y < size[1]; ++y) {
    std::ranges::sort(crossings[y]);
    const auto row = slice.begin() + y * size[0];
    for (std::size_t k = 0; k + 1 < crossings[y].size(); k += 2) {
      std::fill(row + first_from(crossings[y][k], size[0]),
                row + first_from(crossings[y][k + 1], size[0]), label);
    }
  }
}

/// The contours in the plane that is nearest to slice z, if that is within `reach` slices.
std::vector<const std::vector<Vec3>*> contours_near(const IndexedStructure& structure, Index z,
                                                    double reach) {
  // The small shift gives a slice that lies halfway between two planes to just one of them.
  const auto distance = [&](const std::vector<Vec3>& contour) {
    return contour.front().z - double(z) - 0.01 * reach;
  };
  const double nearest = distance(*std::ranges::min_element(
      structure.contours, {}, [&](const auto& contour) { return std::abs(distance(contour)); }));
  std::vector<const std::vector<Vec3>*> found;
  if (std::abs(nearest) > reach) return found;
  for (const auto& contour : structure.contours) {
    if (std::abs(distance(contour) - nearest) < reach) found.push_back(&contour);
  }
  return found;
}

}  // namespace

std::shared_ptr<const ImageStack> label_map(const StructureSet& set, const Grid& grid) {
  validate(grid);
  if (norm(cross(set.normal, unit(cross(grid.axes[0], grid.axes[1])))) > 2e-3) {
    throw InputError(
        "the contours are not parallel to the volume's slices; 'conebeam warp' can put them on its "
        "grid");
  }
  const VoxelFrame frame(grid);
  const Vec3 middle = -frame.point(grid.origin());
  std::vector<IndexedStructure> structures;
  bool fits_a_byte = true;
  for (const Structure& structure : set.structures) {
    if (structure.contours.empty()) continue;
    const Index label = set.structures.size() == 1 ? 1 : structure.number;
    if (label < 1 || label > 65535) {
      throw InputError("the ROI Number " + std::to_string(label) +
                       " cannot be a label; choose one structure with --roi");
    }
    fits_a_byte = fits_a_byte && label <= 255;
    IndexedStructure& indexed =
        structures.emplace_back(IndexedStructure{float(label), 0, structure.contours});
    for (auto& contour : indexed.contours) {
      indexed.area += norm(vector_area(contour));
      for (Vec3& point : contour) point = frame.point(point) + middle;
    }
  }
  std::ranges::stable_sort(structures, std::greater(), &IndexedStructure::area);
  const double reach =
      set.spacing > 0 ? 0.5 * set.spacing * std::abs(frame.step(set.normal).z) : 0.5;
  return images::computed_stack(grid, fits_a_byte ? PixelType::uint8 : PixelType::uint16,
                                [structures = std::move(structures), reach, size = grid.size](
                                    Index z, std::span<float> slice) {
                                  std::ranges::fill(slice, 0);
                                  for (const IndexedStructure& structure : structures) {
                                    fill_polygons(contours_near(structure, z, reach),
                                                  structure.label, size, slice);
                                  }
                                });
}

Grid grid_around(const StructureSet& set, double pixel) {
  const Vec3 across = unit(cross(axes_around(set.normal)[1], set.normal));
  Grid grid{.voxel = {pixel, pixel, set.spacing > 0 ? set.spacing : pixel},
            .axes = {across, cross(set.normal, across), set.normal}};
  for (int a = 0; a < 3; ++a) {
    Interval span{HUGE_VAL, -HUGE_VAL};
    for (const Structure& structure : set.structures) {
      for (const auto& contour : structure.contours) {
        for (const Vec3 point : contour) {
          const double place = dot(point, grid.axes[a]);
          span = {std::min(span.low, place), std::max(span.high, place)};
        }
      }
    }
    grid.size[a] = Index(std::min(std::round((span.high - span.low) / grid.voxel[a]), 1e9)) + 3;
    grid.center = grid.center + 0.5 * (span.low + span.high) * grid.axes[a];
  }
  validate(grid);
  return grid;
}

}  // namespace conebeam
