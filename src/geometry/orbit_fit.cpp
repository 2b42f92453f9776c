#include "geometry/orbit_fit.hpp"

#include <algorithm>
#include <vector>

#include "conebeam/error.hpp"
#include "geometry/angles.hpp"

namespace conebeam {
namespace {

using Matrix3 = std::array<Vec3, 3>;

int largest_component(Vec3 v) {
  return std::ranges::max({0, 1, 2}, {}, [&](int axis) { return std::abs(v[axis]); });
}

/// The eigenvector of a scatter matrix's least eigenvalue, by power iteration on its adjugate.
Vec3 flattest_direction(const Matrix3& scatter) {
  const Matrix3 adjugate{cross(scatter[1], scatter[2]), cross(scatter[2], scatter[0]),
                         cross(scatter[0], scatter[1])};
  Vec3 direction = std::ranges::max(adjugate, {}, norm);
  const double trace = scatter[0].x + scatter[1].y + scatter[2].z;
  if (!(norm(direction) > 1e-12 * trace * trace)) {
    throw InputError(
        "the geometry defines no rotation axis: it needs views from at least three directions "
        "around one");
  }
  for (int iteration = 0; iteration < 100; ++iteration) {
    direction = unit(
        {dot(adjugate[0], direction), dot(adjugate[1], direction), dot(adjugate[2], direction)});
  }
  return direction[largest_component(direction)] > 0 ? direction : -direction;
}

/// The centre c of a circle through points whose mean is 0: |p|² = 2 p · c + constant, fitted.
Vec3 circle_center(const std::vector<Vec3>& points, Vec3 normal) {
  const Vec3 e1 = unit(cross(normal, axes_around(normal)[0]));
  const Vec3 e2 = cross(normal, e1);
  double xx = 0, xy = 0, yy = 0, xr = 0, yr = 0;
  for (const Vec3 point : points) {
    const double x = dot(point, e1);
    const double y = dot(point, e2);
    const double half_square = 0.5 * (x * x + y * y);
    xx += x * x;
    xy += x * y;
    yy += y * y;
    xr += x * half_square;
    yr += y * half_square;
  }
  return ((xr * yy - yr * xy) * e1 + (yr * xx - xr * xy) * e2) / (xx * yy - xy * xy);
}

}  // namespace

std::array<Vec3, 3> axes_around(Vec3 direction) {
  constexpr Matrix3 world{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
  const int last = largest_component(direction);
  return {world[(last + 1) % 3], world[(last + 2) % 3], world[last]};
}

RotationAxis fit_axis(const Geometry& geometry) {
  std::vector<Vec3> points;
  Vec3 mean;
  for (const View& view : geometry.views()) {
    points.push_back(view.parallel ? unit(view.source) : view.source);
    mean = mean + points.back() / double(geometry.view_count());
  }
  Matrix3 scatter{};
  for (Vec3& point : points) {
    point = point - mean;
    for (int row = 0; row < 3; ++row) scatter[row] = scatter[row] + point[row] * point;
  }
  const Vec3 direction = flattest_direction(scatter);
  return {direction, geometry.parallel() ? Vec3{} : mean + circle_center(points, direction)};
}

ViewFrame::ViewFrame(const View& view, const RotationAxis& axis) : view_(view), axis_(axis) {
  const Vec3 to_source = axis.across(view.parallel ? view.source : view.source - axis.center);
  outward = unit(to_source);
  tangent = cross(axis.direction, outward);
  radius = view.parallel ? 0 : norm(to_source);
}

double ViewFrame::angle() const {
  const Vec3 zero = axis_.across(axes_around(axis_.direction)[0]);
  return wrap(degrees(std::atan2(dot(outward, cross(axis_.direction, zero)), dot(outward, zero))));
}

double ViewFrame::fan_angle(double column, double row) const {
  const Vec3 ray = view_.ray(column, row);
  return std::atan2(dot(ray, tangent), -dot(ray, outward));
}

double ViewFrame::miss_distance(double column, double row) const {
  return view_.parallel ? dot(view_.pixel(column, row) - axis_.center, tangent)
                        : radius * std::sin(fan_angle(column, row));
}

}  // namespace conebeam
