#include "morphometry/surface.hpp"

#include "morphometry/cube_cases.hpp"
#include "morphometry/level_set.hpp"

namespace conebeam::morphometry {
namespace {

constexpr Index wrapping = 2;  ///< The layers that are added at each face.

/// The offsets from the grid's centre of the nodes along one axis, with those of the wrapping.
std::vector<Vec3> node_offsets(const Grid& grid, int axis) {
  constexpr double gap = 0.01;  // From a face to each of its two layers, in voxels.
  const double half = 0.5 * double(grid.size[axis]);
  const Vec3 step = grid.voxel[axis] * grid.axes[axis];
  std::vector<Vec3> offsets{(-half - gap) * step, (-half + gap) * step};
  for (Index k = 0; k < grid.size[axis]; ++k) offsets.push_back((double(k) + 0.5 - half) * step);
  offsets.insert(offsets.end(), {(half - gap) * step, (half + gap) * step});
  return offsets;
}

void widen(WorldBox& box, Vec3 p) {
  box.low = {std::min(box.low.x, p.x), std::min(box.low.y, p.y), std::min(box.low.z, p.z)};
  box.high = {std::max(box.high.x, p.x), std::max(box.high.y, p.y), std::max(box.high.z, p.z)};
}

}  // namespace

SurfaceTracer::SurfaceTracer(const Grid& grid, const std::function<void(const MeshPiece&)>& mesh,
                             Morphometry& result)
    : grid_(grid),
      mesh_(mesh),
      result_(result),
      width_(grid.size[0] + 2 * wrapping),
      height_(grid.size[1] + 2 * wrapping),
      offsets_{node_offsets(grid, 0), node_offsets(grid, 1), node_offsets(grid, 2)},
      is_mirrored_(dot(grid.axes[0], cross(grid.axes[1], grid.axes[2])) < 0) {
  for (Layer* layer : {&lower_, &upper_}) {
    layer->levels.assign(width_ * height_, NAN);
    layer->pores.assign(width_ * height_, open_air);
    for (auto& edges : layer->edges) edges.resize(width_ * height_);
  }
  result_.bounds = {{HUGE_VAL, HUGE_VAL, HUGE_VAL}, {-HUGE_VAL, -HUGE_VAL, -HUGE_VAL}};
}

void SurfaceTracer::add(std::span<const float> levels, std::span<const std::int32_t> pores) {
  if (z_ == 0) advance(levels, pores);
  advance(levels, pores);
  if (z_ < grid_.size[2] + 1) return;
  advance(levels, pores);
  advance({}, {});
}

/// Moves up by one layer. With no levels, the new layer is background.
void SurfaceTracer::advance(std::span<const float> levels, std::span<const std::int32_t> pores) {
  std::swap(lower_, upper_);
  ++z_;
  levels.empty() ? void(std::ranges::fill(upper_.levels, NAN)) : wrap(levels, pores);
  add_vertices();
  add_triangles();
  if (mesh_) mesh_(piece_);
}

void SurfaceTracer::wrap(std::span<const float> levels, std::span<const std::int32_t> pores) {
  const auto [nx, ny, nz] = grid_.size;
  const auto copy = [&, nx = nx, ny = ny](const auto& from, auto& to) {
    for (Index y = 1; y < height_ - 1; ++y) {
      const auto row = from.subspan(std::clamp<Index>(y - wrapping, 0, ny - 1) * nx, nx);
      std::ranges::copy(row, &to[y * width_ + wrapping]);
      to[y * width_ + 1] = row.front();
      to[(y + 1) * width_ - 2] = row.back();
    }
  };
  copy(levels, upper_.levels);
  copy(pores, upper_.pores);
}

void SurfaceTracer::add_vertices() {
  upper_.first_number = lower_.first_number + std::uint32_t(lower_.vertices.size());
  upper_.vertices.clear();
  piece_.vertices.clear();
  const auto node = [&](Index x, Index y, Index z) {
    return offsets_[0][x] + offsets_[1][y] + offsets_[2][z];
  };
  // Each node looks back along the three axes, so its edges are those that end at it.
  for (Index y = 1; y < height_; ++y) {
    for (Index x = 1; x < width_; ++x) {
      const Index at = y * width_ + x;
      const float level = upper_.levels[at];
      const std::array before{upper_.levels[at - 1], upper_.levels[at - width_], lower_.levels[at]};
      for (int axis = 0; axis < 3; ++axis) {
        if (is_material(before[axis]) == is_material(level)) continue;
        const Vec3 from = node(x - Index{axis == 0}, y - Index{axis == 1}, z_ - Index{axis == 2});
        upper_.edges[axis][at] = std::uint32_t(upper_.vertices.size());
        upper_.vertices.push_back(from + crossing(before[axis], level) * (node(x, y, z_) - from));
      }
    }
  }
  for (const Vec3 vertex : upper_.vertices) {
    const Vec3 place = grid_.center + vertex;
    widen(result_.bounds, place);
    if (mesh_) piece_.vertices.push_back({float(place.x), float(place.y), float(place.z)});
  }
}

void SurfaceTracer::add_triangles() {
  piece_.triangles.clear();
  for (Index y = 0; y + 1 < height_; ++y) {
    // The case's bits for the four corners on one side of a cube, which the next cube shares.
    const auto side = [&](Index x) {
      const Index at = y * width_ + x;
      return int(is_material(lower_.levels[at])) |
             int(is_material(lower_.levels[at + width_])) << 2 |
             int(is_material(upper_.levels[at])) << 4 |
             int(is_material(upper_.levels[at + width_])) << 6;
    };
    int left = side(0);
    for (Index x = 0; x + 1 < width_; ++x) {
      const int right = side(x + 1);
      if (const int material = left | right << 1; material != 0 && material != 255)
        add_cube(x, y, material);
      left = right;
    }
  }
}

void SurfaceTracer::add_cube(Index x, Index y, int material) {
  const auto layer_of = [&](int corner) -> const Layer& { return corner < 4 ? lower_ : upper_; };
  const auto node_of = [&](int corner) {
    return (y + (corner >> 1 & 1)) * width_ + x + (corner & 1);
  };
  const bool is_cut = x == 0 || y == 0 || z_ == 1 || x == width_ - 2 || y == height_ - 2 ||
                      z_ == std::ssize(offsets_[2]) - 1;
  for (const auto& [edges, background] : cube_cases()[material]) {
    std::array<Vec3, 3> points;
    std::array<std::uint32_t, 3> numbers{};
    for (int k = 0; k < 3; ++k) {
      const auto [corner, axis] = edges[is_mirrored_ ? 2 - k : k];
      const int end = corner + (1 << axis);
      const std::uint32_t index = layer_of(end).edges[axis][node_of(end)];
      points[k] = layer_of(end).vertices[index];
      numbers[k] = layer_of(end).first_number + index;
    }
    if (mesh_) piece_.triangles.push_back(numbers);

    // By the divergence theorem, a closed surface holds the sum of the signed tetrahedra between
    // its triangles and any one point.
    const Vec3 doubled_area = cross(points[1] - points[0], points[2] - points[0]);
    const double area = 0.5 * norm(doubled_area);
    const double volume = dot(points[0], doubled_area) / 6;
    result_.surface += area;
    result_.volume += volume;
    if (is_cut) {
      result_.cut += area;
    } else if (const std::int32_t pore = layer_of(background).pores[node_of(background)];
               pore != open_air) {
      result_.pores[pore].surface += area;
      result_.pores[pore].volume -= volume;
    }
  }
}

}  // namespace conebeam::morphometry
