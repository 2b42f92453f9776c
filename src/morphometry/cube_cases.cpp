#include "morphometry/cube_cases.hpp"

#include <algorithm>
#include <bit>
#include <map>

#include "conebeam/types.hpp"

namespace conebeam::morphometry {
namespace {

using Polygon = std::vector<CubeEdge>;

bool bit(int bits, int which) { return (bits >> which & 1) != 0; }

CubeEdge edge_between(int a, int b) { return {std::min(a, b), std::countr_zero(unsigned(a ^ b))}; }

/// For each edge that the surface crosses, the next one around its polygon. On each face, one side
/// of the polygon cuts off each run of background corners.
std::map<CubeEdge, CubeEdge> successors_in(int material) {
  std::map<CubeEdge, CubeEdge> next;
  for (int axis = 0; axis < 3; ++axis) {
    const int u = 1 << (axis + 1) % 3;
    const int v = 1 << (axis + 2) % 3;
    const int w = 1 << axis;
    // The corners of the two faces run counter-clockwise, as seen from outside the cube.
    for (const std::array<int, 4> face :
         {std::array{0, v, u + v, u}, {w, w + u, w + u + v, w + v}}) {
      const auto corner = [&](int k) { return face[k % 4]; };
      for (int k = 0; k < 4; ++k) {
        if (!bit(material, corner(k)) || bit(material, corner(k + 1))) continue;
        int last = k + 1;
        while (!bit(material, corner(last + 1))) ++last;
        next[edge_between(corner(last), corner(last + 1))] = edge_between(corner(k), corner(k + 1));
      }
    }
  }
  return next;
}

/// The length of a diagonal between the middles of two edges. One that lies in a face of the cube
/// could coincide with one of the next cube, so it counts as very long.
double diagonal_cost(CubeEdge a, CubeEdge b) {
  double square = 0;
  for (int axis = 0; axis < 3; ++axis) {
    const auto middle = [&](CubeEdge e) {
      return e.axis == axis ? 0.5 : double(bit(e.corner, axis));
    };
    if (middle(a) == middle(b) && a.axis != axis) return 1000;
    square += std::pow(middle(a) - middle(b), 2);
  }
  return std::sqrt(square);
}

struct Triangulation {
  double cost = 0;
  std::vector<std::array<CubeEdge, 3>> triangles;
};

/// The triangles with the shortest diagonals, of the part of a polygon between two of its vertices.
Triangulation triangulate(const Polygon& polygon, std::size_t first, std::size_t last) {
  Triangulation best{last - first > 1 ? HUGE_VAL : 0};
  for (std::size_t apex = first + 1; apex < last; ++apex) {
    Triangulation trial{0, {{polygon[first], polygon[apex], polygon[last]}}};
    for (const auto& [from, to] : {std::pair{first, apex}, {apex, last}}) {
      if (to - from == 1) continue;
      const Triangulation part = triangulate(polygon, from, to);
      trial.cost += part.cost + diagonal_cost(polygon[from], polygon[to]);
      trial.triangles.insert(trial.triangles.end(), part.triangles.begin(), part.triangles.end());
    }
    if (trial.cost < best.cost) best = trial;
  }
  return best;
}

std::vector<CubeTriangle> triangles_of(int material) {
  std::vector<CubeTriangle> triangles;
  for (auto next = successors_in(material); !next.empty();) {
    Polygon polygon;
    for (CubeEdge edge = next.begin()->first; next.contains(edge);
         edge = next.extract(edge).mapped()) {
      polygon.push_back(edge);
    }
    const auto [corner, axis] = polygon.front();
    const int background = bit(material, corner) ? corner + (1 << axis) : corner;
    for (const auto& edges : triangulate(polygon, 0, polygon.size() - 1).triangles) {
      triangles.push_back({edges, background});
    }
  }
  return triangles;
}

}  // namespace

const std::array<std::vector<CubeTriangle>, 256>& cube_cases() {
  static const auto cases = [] {
    std::array<std::vector<CubeTriangle>, 256> table;
    for (int material = 0; material < 256; ++material) table[material] = triangles_of(material);
    return table;
  }();
  return cases;
}

}  // namespace conebeam::morphometry
