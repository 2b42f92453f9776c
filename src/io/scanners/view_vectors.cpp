// A geometry as ASTRA's vectors, and as matrices.

#include <algorithm>

#include "conebeam/error.hpp"
#include "conebeam/geometry_files.hpp"
#include "geometry/curved.hpp"

namespace conebeam {
namespace {

/// Unrolls each curved detector at the column behind the origin, if every view sees the origin.
/// ASTRA's vectors unroll it at its middle, but the distances and axis column of a displaced
/// detector refer to the central ray. No ray changes.
Geometry facing_origin(const Geometry& geometry) {
  std::vector<View> views = geometry.views();
  for (View& view : views) {
    const double column = column_behind(view, {});
    if (!(column > -1 && column < double(geometry.detector().columns))) return geometry;
    view = unrolled_at(view, column);
  }
  try {
    return {geometry.detector(), std::move(views)};
  } catch (const InputError&) {  // The fan is too wide for a plane that touches it off its middle.
    return geometry;
  }
}

}  // namespace

std::vector<ViewVectors> to_vectors(const Geometry& geometry) {
  const double column = geometry.detector().middle_column();
  const double row = geometry.detector().middle_row();
  std::vector<ViewVectors> vectors;
  for (const View& view : geometry.views()) {
    vectors.push_back(
        {.source = view.parallel ? -unit(view.source) : view.source,
         .center = view.position(column, row),
         .column_step = (view.curved() ? unrolled_at(view, column) : view).column_step,
         .row_step = view.row_step,
         .radius = view.curve.radius});
  }
  return vectors;
}

Geometry from_vectors(Detector detector, std::span<const ViewVectors> vectors, bool parallel) {
  std::vector<View> views;
  for (const auto& [source, center, column_step, row_step, radius] : vectors) {
    const View flat{.source = parallel ? -source : source,
                    .parallel = parallel,
                    .first_pixel = center - detector.middle_column() * column_step -
                                   detector.middle_row() * row_step,
                    .column_step = column_step,
                    .row_step = row_step};
    views.push_back(radius == 0 ? flat : bent(flat, radius, detector.middle_column()));
  }
  const Geometry geometry(detector, std::move(views));
  return geometry.curved() ? facing_origin(geometry) : geometry;
}

std::vector<ProjectionMatrix> to_matrices(const Geometry& geometry) {
  if (geometry.curved()) {
    throw InputError(
        "no 3 x 4 matrix describes a curved detector; RTK's XML and ASTRA's vectors do");
  }
  std::vector<ProjectionMatrix> matrices(geometry.views().size());
  std::ranges::transform(geometry.views(), matrices.begin(), &View::matrix);
  return matrices;
}

}  // namespace conebeam
