// The source and each edge of the detector span a plane, and the field of view is the convex body
// within all those planes. It therefore meets each row of voxels in a single run, whose ends lie on
// the envelopes of two sets of lines. Finding the ends takes time in proportion to views + rows,
// not to their product.

#include <algorithm>
#include <cmath>
#include <utility>

#include "conebeam/clinical.hpp"
#include "conebeam/error.hpp"
#include "conebeam/orbit.hpp"
#include "geometry/curved.hpp"
#include "geometry/footprint.hpp"

namespace conebeam {
namespace {

/// Returns the planes that bound the field of view, as linear functions of a voxel's indices. None
/// of them is negative inside the field.
std::vector<LinearForm> field_of_view_planes(const Geometry& geometry, const Grid& grid) {
  const Orbit orbit = unwound_orbit(geometry);
  const bool helix =
      orbit.path == OrbitPath::helix || (!orbit.refusal && analyse_orbit(geometry).refusal);
  std::vector<LinearForm> planes;
  for (View view : geometry.views()) {
    view.scale = 1;
    const ProjectionMatrix matrix = in_voxels(view.matrix(), grid);
    const auto add_edges = [&](const LinearForm& pixel, Index count, bool across_axis) {
      if (helix && !across_axis) return;  // A view of a helix sees only part of the field's length.
      // What lies beyond an offset detector's inner edge is seen from the other side.
      const bool offset = across_axis && (orbit.coverage == Coverage::offset || orbit.alternates);
      const double axis = view.project(orbit.field_center)[orbit.sideways ? 1 : 0];
      const bool first_is_inner = axis < 0.5 * double(count - 1);
      if (!offset || !first_is_inner) planes.push_back(pixel + 0.5 * matrix.depth);
      if (!offset || first_is_inner) {
        planes.push_back((double(count) - 0.5) * matrix.depth + -1 * pixel);
      }
    };
    add_edges(matrix.column, geometry.detector().columns, !orbit.sideways);
    add_edges(matrix.row, geometry.detector().rows, orbit.sideways);
  }
  return planes;
}

/// Returns the least of the bounds at each row y of slice z. The bounds are lines in y, and must be
/// sorted by falling slope.
std::vector<double> lower_envelope(std::span<const LinearForm> bounds, Index z, Index rows) {
  struct Piece {
    double slope;
    double offset;
    double from;  ///< The y from which this line is the lowest.
  };
  std::vector<Piece> envelope{{0, HUGE_VAL, -HUGE_VAL}};
  for (const LinearForm& bound : bounds) {
    Piece piece{bound.gradient.y, bound({0, 0, double(z)}), -HUGE_VAL};
    while (envelope.size() > 1) {
      const Piece& last = envelope.back();
      // Parallel lines cross at an infinity, whose sign correctly discards the higher line.
      const double crossing = (piece.offset - last.offset) / (last.slope - piece.slope);
      if (crossing > last.from) {
        piece.from = crossing;
        break;
      }
      envelope.pop_back();
    }
    if (piece.from < double(rows)) envelope.push_back(piece);
  }
  std::vector<double> least(rows);
  for (Index y = rows - 1; y >= 0; --y) {
    while (envelope.back().from > double(y)) envelope.pop_back();
    least[y] = envelope.back().slope * double(y) + envelope.back().offset;
  }
  return least;
}

}  // namespace

MaskSink::MaskSink(VolumeSink& next, const Geometry& geometry, const Grid& grid)
    : next_(next), size_(grid.size) {
  validate(grid);
  for (const auto& [gradient, offset] : field_of_view_planes(flattened(geometry), grid)) {
    // A plane that is parallel to x is tilted very slightly, so that it too bounds x.
    const double along_x = std::max(std::abs(gradient.x), 1e-9 * norm(gradient));
    // Adding 0 removes negative zeros, so that equal slopes always differ by +0.
    const Vec3 slopes{0, gradient.y / along_x + 0.0, gradient.z / along_x};
    bounds_[gradient.x > 0 ? 0 : 1].push_back({slopes, offset / along_x});
  }
  for (auto& bounds : bounds_) {
    std::ranges::sort(bounds, std::greater(), [](const LinearForm& b) { return b.gradient.y; });
  }
}

void MaskSink::write(Index z, std::span<const float> slice) {
  const Index columns = size_[0];
  const Index rows = size_[1];
  if (std::ssize(slice) != columns * rows) {
    throw InputError("the slice does not fit the mask's grid");
  }
  const std::vector<double> left = lower_envelope(bounds_[0], z, rows);
  const std::vector<double> right = lower_envelope(bounds_[1], z, rows);
  const auto column = [&](double x) { return Index(std::clamp(x, 0.0, double(columns))); };
  std::vector<float> masked(slice.size());
  for (Index y = 0; y < rows; ++y) {
    const Range run{column(std::ceil(-left[y])), column(std::floor(right[y]) + 1)};
    if (run.empty()) continue;
    const Index first = y * columns + run.begin;
    std::copy_n(&slice[first], run.size(), &masked[first]);
  }
  next_.write(z, masked);
}

}  // namespace conebeam
