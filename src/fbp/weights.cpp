#include "fbp/weights.hpp"

#include <algorithm>
#include <utility>

#include "geometry/laminography.hpp"

namespace conebeam {
namespace {

/// The form that agrees with a linear function of (column, row).
template <class Function>
PixelForm form_of(const Function& f) {
  return {float(f(1, 0) - f(0, 0)), float(f(0, 1) - f(0, 0)), float(f(0, 0))};
}

}  // namespace

FdkWeights::FdkWeights(const Geometry& geometry, const Orbit& orbit, double depth_unit,
                       RayShare share)
    : detector_(geometry.detector()),
      views_(geometry.views()),
      orbit_(orbit),
      axis_{orbit.axis, orbit.center},
      share_(std::move(share)),
      depth_unit_(depth_unit) {
  // On a tilted detector, the corners lie outside the middle row's fan.
  const auto last_column = double(detector_.columns - 1);
  double overshoot = 0;
  for (Index view = 0; view < std::ssize(views_); ++view) {
    const RayWeights weights = coefficients(view);
    for (const double column : {0.0, last_column}) {
      for (const double row : {0.0, double(detector_.rows - 1)}) {
        const double place = at_pixel(weights.fan_numerator, column, row) /
                             at_pixel(weights.fan_denominator, column, row);
        overshoot = std::max({overshoot, -place, place - last_column});
      }
    }
  }
  // In laminography, grazing rays meet the plate ever further out, where the weights no longer
  // change. So the margin is limited to the detector's width.
  const Index most = orbit.path == OrbitPath::laminography ? detector_.columns : max_image_side;
  margin_ = 1 + Index(std::min(overshoot, double(most)));
}

RayWeights FdkWeights::coefficients(Index view) const {
  const View& pose = views_[view];
  const double middle = detector_.middle_row();
  const auto margin = double(margin_);
  if (pose.parallel) {
    const Vec3 tangent = RotatingFrame(pose, axis_).tangent;
    const double shear = dot(tangent, pose.row_step) / dot(tangent, pose.column_step);
    return {.fan_numerator = {1, float(shear), float(margin - shear * middle)},
            .fan_denominator = {0, 0, 1},
            .ray_x = {0, 0, 1}};
  }
  // A pixel's position in the table is that of the middle-row pixel whose ray looks the same when
  // seen along the axis: turn(ray, first + place · step) = 0. In laminography, the rays are seen
  // along the plate instead.
  const Vec3 sight =
      orbit_.path == OrbitPath::laminography ? RotatingFrame(pose, axis_).outward : axis_.direction;
  const auto turn = [&](Vec3 a, Vec3 b) { return dot(sight, cross(a, b)); };
  const Vec3 first = pose.ray(-margin, middle);
  const double scale = turn(first, pose.column_step);
  const double distance = dot(first, pose.normal());
  const auto ray = [&](int axis) {
    return form_of([&](double u, double v) { return pose.ray(u, v)[axis] / distance; });
  };
  return {
      form_of([&](double u, double v) { return turn(first, pose.ray(u, v)) / scale; }),
      form_of([&](double u, double v) { return turn(pose.ray(u, v), pose.column_step) / scale; }),
      ray(0), ray(1), ray(2)};
}

void FdkWeights::fill_table(Index view, std::span<float> table) const {
  const View& pose = views_[view];
  const RotatingFrame frame(pose, axis_);
  const Vec3 beam = unit(pose.ray(0, 0));
  const double lengths =
      pose.parallel ? norm(axis_.across(beam)) / norm(cross(pose.column_step, beam))
                    : frame.radius * dot(pose.ray(0, 0), pose.normal()) / norm(pose.column_step);
  const double scale = radians(1) * lengths / (depth_unit_ * depth_unit_);
  const double row = detector_.middle_row();
  const auto fill = [&](const auto& slant, const auto& distance) {
    for (Index entry = 0; entry < table_length(); ++entry) {
      const auto column = double(entry - margin_);
      table[entry] = float(scale * slant(column) * share_(view, distance(column)));
    }
  };
  if (orbit_.path == OrbitPath::laminography) {
    const auto slant = [&, along_row = unit(pose.column_step)](double column) {
      const Vec3 ray = pose.ray(column, row);
      return pose.parallel ? 1 : norm(cross(ray, frame.tangent)) / norm(cross(ray, along_row));
    };
    fill(slant, [&](double column) { return place_on_plate(pose, column, row, orbit_); });
    return;
  }

  // The tables are refilled for every slab, so for speed the ray's components are linear forms.
  const Vec3 first = pose.parallel ? pose.pixel(0, row) - axis_.center : pose.ray(0, row);
  const auto component = [&](Vec3 way) {
    return [start = dot(first, way), step = dot(pose.column_step, way)](double column) {
      return start + step * column;
    };
  };
  const auto sideways = component(frame.tangent);
  if (pose.parallel) return fill([](double) { return 1.0; }, sideways);
  const auto inward = component(-frame.outward);
  const auto facing = component(unit(axis_.across(pose.normal())));
  fill([&](double column) { return inward(column) / facing(column); },
       [&](double column) {
         const double x = sideways(column);
         const double y = inward(column);
         return frame.radius * x / std::sqrt(x * x + y * y);
       });
}

}  // namespace conebeam
