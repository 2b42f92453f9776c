#pragma once

#include "conebeam/geometry.hpp"

namespace conebeam {

/// Applies a rigid motion to a view. `point` transforms positions, and `vector` transforms
/// directions. The source of a parallel beam is a direction.
View moved_view(View view, const auto& point, const auto& vector) {
  view.source = view.parallel ? vector(view.source) : point(view.source);
  view.first_pixel = point(view.first_pixel);
  view.column_step = vector(view.column_step);
  view.row_step = vector(view.row_step);
  return view;
}

}  // namespace conebeam
