#include "geometry/orbit_fit.hpp"

#include <Eigen/Eigenvalues>
#include <algorithm>
#include <vector>

#include "conebeam/error.hpp"
#include "geometry/angles.hpp"
#include "geometry/eigen.hpp"

namespace conebeam {
namespace {

int largest_component(Vec3 v) {
  return std::ranges::max({0, 1, 2}, {}, [&](int axis) { return std::abs(v[axis]); });
}

/// Centres the points on the origin, and returns their former mean.
Vec3 subtract_mean(std::vector<Vec3>& points) {
  Vec3 mean;
  for (const Vec3 point : points) mean = mean + point / double(points.size());
  for (Vec3& point : points) point = point - mean;
  return mean;
}

/// The centre c of a circle through points whose mean is 0, by Kåsa's algebraic fit (IEEE Trans.
/// Instrum. Meas. 25, 8, 1976). In the circle's plane, it fits |p|² = 2 p · c + constant by least
/// squares, for which the normal equations are (Σ p pᵀ) c = ½ Σ |p|² p.
Vec3 circle_center(const std::vector<Vec3>& points, Vec3 normal) {
  const Vec3 e1 = unit(cross(normal, axes_around(normal)[0]));
  const Vec3 e2 = cross(normal, e1);
  Eigen::Matrix2d scatter = Eigen::Matrix2d::Zero();
  Eigen::Vector2d moment = Eigen::Vector2d::Zero();
  for (const Vec3 point : points) {
    const Eigen::Vector2d p(dot(point, e1), dot(point, e2));
    scatter += p * p.transpose();
    moment += 0.5 * p.squaredNorm() * p;
  }
  const Eigen::Vector2d center = scatter.inverse() * moment;
  return center.x() * e1 + center.y() * e2;
}

}  // namespace

std::array<Vec3, 3> axes_around(Vec3 direction) {
  constexpr std::array<Vec3, 3> world{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
  const int last = largest_component(direction);
  return {world[(last + 1) % 3], world[(last + 2) % 3], world[last]};
}

/// The normal is the eigenvector of the points' scatter matrix Σ p pᵀ with the least eigenvalue.
Vec3 plane_normal(std::vector<Vec3> points) {
  subtract_mean(points);
  Eigen::Matrix3d scatter = Eigen::Matrix3d::Zero();
  for (const Vec3 point : points) scatter += to_eigen(point) * to_eigen(point).transpose();
  const Eigen::SelfAdjointEigenSolver<Eigen::Matrix3d> solver(scatter);
  // The eigenvalues ascend. Points on one line leave only the last above zero.
  if (!(solver.eigenvalues()[1] > 1e-12 * solver.eigenvalues()[2])) {
    throw InputError(
        "the geometry defines no rotation axis: it needs views from at least three directions "
        "around one");
  }
  const Vec3 normal = to_vec3(solver.eigenvectors().col(0));
  return normal[largest_component(normal)] > 0 ? normal : -normal;
}

RotationAxis fit_axis(const Geometry& geometry) {
  std::vector<Vec3> points(geometry.views().size());
  std::ranges::transform(geometry.views(), points.begin(), [](const View& view) {
    return view.parallel ? unit(view.source) : view.source;
  });
  const Vec3 mean = subtract_mean(points);
  const Vec3 direction = plane_normal(points);
  return {direction, geometry.parallel() ? Vec3{} : mean + circle_center(points, direction)};
}

double height_at(const ProjectionMatrix& matrix, double row, const Orbit& orbit) {
  const LinearForm on_row = matrix.row + -row * matrix.depth;
  return -on_row(orbit.center) / dot(on_row.gradient, orbit.axis);
}

Vec3 motion_on_detector(const View& view, Detector detector, const RotationAxis& axis) {
  const Vec3 ray = view.pixel(detector.middle_column(), detector.middle_row()) - view.source;
  const Vec3 fan_normal =
      cross(RotatingFrame(view, axis).tangent, view.parallel ? -view.source : ray);
  return unit(cross(fan_normal, view.normal()));
}

Geometry transposed(const Geometry& geometry) {
  std::vector<View> views = geometry.views();
  for (View& view : views) std::swap(view.column_step, view.row_step);
  return {{geometry.detector().rows, geometry.detector().columns}, std::move(views)};
}

RotatingFrame::RotatingFrame(const View& view, const RotationAxis& axis)
    : view_(view), axis_(axis) {
  const Vec3 to_source = axis.across(view.parallel ? view.source : view.source - axis.center);
  outward = unit(to_source);
  tangent = cross(axis.direction, outward);
  radius = view.parallel ? 0 : norm(to_source);
}

double RotatingFrame::angle() const {
  const Vec3 zero = axis_.across(axes_around(axis_.direction)[0]);
  return wrap(degrees(std::atan2(dot(outward, cross(axis_.direction, zero)), dot(outward, zero))));
}

double RotatingFrame::fan_angle(double column, double row) const {
  const Vec3 ray = view_.ray(column, row);
  return std::atan2(dot(ray, tangent), -dot(ray, outward));
}

double RotatingFrame::miss_distance(double column, double row) const {
  if (view_.parallel) return dot(view_.pixel(column, row) - axis_.center, tangent);
  const Vec3 ray = view_.ray(column, row);
  return radius * dot(ray, tangent) / norm(axis_.across(ray));
}

}  // namespace conebeam
