#include "geometry/facets.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "conebeam/error.hpp"
#include "geometry/curved.hpp"

namespace conebeam {
namespace {

/// Where possible, a facet's width is a multiple of this many columns, to fill the CPU's vectors.
constexpr double vector_columns = 16;

/// The facets' borders are shifted from the touching line by this irrational fraction of a facet. A
/// column that lay exactly on a border could be rounded to either side.
constexpr double facet_phase = std::numbers::inv_pi;

/// The greatest half angle β of a facet that keeps one view's rays within the tolerance.
double widest_half_angle(const View& view, Detector detector) {
  // A pixel that lies a distance e off the cylinder moves its ray by e times the ray's slope
  // against the normal. The loop finds the steepest slope, in pixels per mm.
  const double pitch = dot(view.column_step, around_cylinder(view));
  double steepest = 0;
  for (const double column : {0.0, double(detector.columns - 1)}) {
    const View end = unrolled_at(view, column);
    for (const double row : {-0.5, double(detector.rows) - 0.5}) {
      const Vec3 ray = end.pixel(column, row) - end.source;
      const double across = std::abs(dot(ray, around_cylinder(end))) / pitch;
      const double down = std::abs(dot(ray, view.row_step)) / dot(view.row_step, view.row_step);
      steepest = std::max(steepest, std::max(2 * across, down) / dot(ray, end.normal()));
    }
  }
  // Across the columns, the errors R β² / 4 and β³ / 6 (see facets.hpp) add up, so each may take
  // half of the tolerance.
  const double radius = view.curve.radius;
  return std::min(std::sqrt(4 * facet_tolerance / (radius * steepest)),
                  std::cbrt(6 * (facet_tolerance / 2) * pitch / radius));
}

}  // namespace

double facet_arc_for(Detector detector, std::span<const View> views) {
  if (views.empty() || !views.front().curved()) return 0;
  double arc = HUGE_VAL;
  for (const View& view : views) {
    arc = std::min(arc, 2 * view.curve.radius * widest_half_angle(view, detector));
  }
  const double pitch = dot(views.front().column_step, around_cylinder(views.front()));
  const double step = vector_columns * pitch;
  return arc > step ? step * std::floor(arc / step) : arc;
}

Index widest_facet(Detector detector, std::span<const View> views, double arc) {
  if (arc == 0) return detector.columns;
  double columns = 0;
  for (const View& view : views) {
    columns = std::max(columns, arc / dot(view.column_step, around_cylinder(view)));
  }
  return Index(std::min(columns + 2, double(detector.columns)));
}

Facets::Facets(const View& view, Detector detector, double arc)
    : view_(view), columns_(detector.columns) {
  if (!view.curved()) return;
  if (!(arc > 0)) throw Error("a curved detector has reached a projector without a facet's width");
  around_ = around_cylinder(view);
  away_ = view.normal();
  column_angle_ = dot(view.column_step, around_) / view.curve.radius;
  first_angle_ = -touching_column(view) * column_angle_;
  facet_angle_ = arc / view.curve.radius;
}

Facet Facets::from(Index column) const {
  Facet facet{view_, {column, columns_}};
  if (!view_.curved()) return facet;
  const double angle = first_angle_ + double(column) * column_angle_;
  const double middle =
      (std::floor(angle / facet_angle_ - facet_phase) + facet_phase + 0.5) * facet_angle_;
  const double end = std::ceil((middle + 0.5 * facet_angle_ - first_angle_) / column_angle_);
  facet.columns.end = Index(std::clamp(end, double(column + 1), double(columns_)));

  // The offset from the view's plane to the cylinder. The facet treats it as linear in the angle.
  const auto bend = [&](double a) {
    return view_.curve.radius * ((std::sin(a) - a) * around_ + (std::cos(a) - 1) * away_);
  };
  const double node = 0.5 * facet_angle_ / std::numbers::sqrt2;
  const Vec3 low = bend(middle - node);
  const Vec3 slope = (bend(middle + node) - low) / (2 * node);
  facet.view.first_pixel = view_.first_pixel + low + (first_angle_ - (middle - node)) * slope;
  facet.view.column_step = view_.column_step + column_angle_ * slope;
  facet.view.curve = {};
  return facet;
}

}  // namespace conebeam
