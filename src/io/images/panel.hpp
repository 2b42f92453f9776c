#pragma once

// Planes of a volume at the scale of a picture.

#include <optional>
#include <span>

#include "conebeam/grid.hpp"
#include "io/images/canvas.hpp"

namespace conebeam::images::picture {

inline constexpr Index panel_side = 512;  ///< The length in pixels of the volume's longest side.

/// A middle plane of the volume. `right`, `up` and `normal` are axes of the grid.
struct Plane {
  const char* name;
  int right;
  int up;
  int normal;
};

inline constexpr std::array<Plane, 3> planes{
    {{"axial", 0, 1, 2}, {"coronal", 0, 2, 1}, {"sagittal", 1, 2, 0}}};

/// The planes that are drawn. A volume that is one voxel thick has only the one across that axis.
inline std::span<const Plane> planes_of(const Grid& grid) {
  const auto flat = std::ranges::find_if(
      planes, [&](const Plane& plane) { return grid.size[plane.normal] == 1; });
  return flat == planes.end() ? std::span<const Plane>(planes) : std::span(flat, 1);
}

/// The size of a pixel in mm, at which the longest side that is drawn fills a panel.
inline double pixel_size(const Grid& grid) {
  const auto side = [&](int a) { return double(grid.size[a]) * grid.voxel[a]; };
  double longest = 0;
  for (const Plane& plane : planes_of(grid)) {
    longest = std::max({longest, side(plane.right), side(plane.up)});
  }
  return longest / panel_side;
}

/// The world coordinate at the start and at the end of one side of a panel, in mm.
struct Ruler {
  double start = 0;
  double end = 0;
};

/// A plane at the picture's scale.
struct Panel {
  std::array<std::string, 2> label;
  Index width = 0;
  Index height = 0;
  std::vector<float> values;  ///< The pixels, from the bottom row up.
  std::vector<float> green;   ///< An optional overlay. It is drawn green, and `values` magenta.
  /// The rulers from left to right and from bottom to top. A side that is oblique to the world's
  /// axes has no ruler.
  std::array<std::optional<Ruler>, 2> rulers;
};

/// The axis of the world that is nearest to a direction.
inline int nearest_axis(Vec3 direction) {
  return std::ranges::max({0, 1, 2}, {}, [&](int axis) { return std::abs(direction[axis]); });
}

inline std::string axis_name(Vec3 direction) {
  const int axis = nearest_axis(direction);
  return fmt::format("{}{}", direction[axis] < 0 ? "-" : "", "xyz"[axis]);
}

inline std::optional<Ruler> ruler_along(const Grid& grid, int axis) {
  const Vec3 direction = grid.axes[axis];
  const int world = nearest_axis(direction);
  if (std::abs(direction[world]) < 0.9999) return {};
  const double half = 0.5 * double(grid.size[axis]) * grid.voxel[axis] * direction[world];
  return Ruler{grid.center[world] - half, grid.center[world] + half};
}

inline std::array<std::string, 2> label(const Grid& grid, const Plane& plane) {
  const Index slice = grid.size[plane.normal] / 2;
  const Vec3 normal = grid.axes[plane.normal];
  const double shift = double(slice) - 0.5 * double(grid.size[plane.normal] - 1);
  const Vec3 point = grid.center + shift * grid.voxel[plane.normal] * normal;
  const int axis = nearest_axis(normal);
  const double place = std::abs(point[axis]) < 1e-6 * grid.voxel[plane.normal] ? 0 : point[axis];
  return {fmt::format("{}, {} = {:.4g} mm", plane.name, "xyz"[axis], place),
          fmt::format("{} right, {} up", axis_name(grid.axes[plane.right]),
                      axis_name(grid.axes[plane.up]))};
}

/// The voxels that a pixel covers, when `pixels` pixels span `voxels` voxels. There are several to
/// average when the picture shrinks the plane, and otherwise only the nearest.
inline Range footprint(Index pixel, Index pixels, Index voxels) {
  if (voxels > pixels) return {pixel * voxels / pixels, (pixel + 1) * voxels / pixels};
  const Index nearest = (2 * pixel + 1) * voxels / (2 * pixels);
  return {nearest, nearest + 1};
}

/// Accumulates a panel from the rows of its plane as they arrive, so that no plane is kept whole.
class PanelSum {
 public:
  PanelSum(const Grid& grid, const Plane& plane, double pixel_mm)
      : columns_(grid.size[plane.right]), rows_(grid.size[plane.up]) {
    const auto pixels = [&](int axis) {
      return std::max<Index>(std::lround(double(grid.size[axis]) * grid.voxel[axis] / pixel_mm), 1);
    };
    panel_ = {label(grid, plane), pixels(plane.right), pixels(plane.up)};
    panel_.rulers = {ruler_along(grid, plane.right), ruler_along(grid, plane.up)};
    sums_.resize(panel_.height);
  }

  /// Adds a row of the plane, whose voxels are `stride` apart.
  void add_voxels(Index row, const float* voxels, Index stride) {
    std::vector<double> means(panel_.width);
    for (Index x = 0; x < panel_.width; ++x) {
      const Range columns = footprint(x, panel_.width, columns_);
      for (Index i = columns.begin; i < columns.end; ++i) means[x] += voxels[i * stride];
      means[x] /= double(columns.size());
    }
    for (Index y = row * panel_.height / rows_; y < panel_.height; ++y) {
      const Range rows = footprint(y, panel_.height, rows_);
      if (rows.begin > row) break;
      if (row < rows.end) add(y, means);
    }
  }

  /// Appends the length and then the sums of each row. Rows that were not reached are empty.
  void save(std::vector<double>& out) const {
    for (const auto& row : sums_) {
      out.push_back(double(row.size()));
      out.insert(out.end(), row.begin(), row.end());
    }
  }

  /// Adds the sums that save() wrote at the start of `saved`, and returns the remaining values.
  std::span<const double> add_saved(std::span<const double> saved) {
    for (Index y = 0; y < panel_.height; ++y) {
      const Index count = !saved.empty() && saved[0] == 0 ? 0 : panel_.width;
      if (std::ssize(saved) <= count) throw InputError("the receipt is that of another preview");
      if (count > 0) add(y, saved.subspan(1, count));
      saved = saved.subspan(1 + count);
    }
    return saved;
  }

  [[nodiscard]] Panel mean() const {
    Panel panel = panel_;
    for (Index y = 0; y < panel.height; ++y) {
      const auto rows = double(footprint(y, panel.height, rows_).size());
      for (const double sum : sums_[y]) panel.values.push_back(float(sum / rows));
    }
    return panel;
  }

 private:
  void add(Index y, std::span<const double> values) {
    sums_[y].resize(panel_.width);
    std::ranges::transform(sums_[y], values, sums_[y].begin(), std::plus());
  }

  Index columns_;
  Index rows_;
  Panel panel_;
  std::vector<std::vector<double>> sums_;
};

}  // namespace conebeam::images::picture
