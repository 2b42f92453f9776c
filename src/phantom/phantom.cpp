// Phantoms made of ellipsoids, and scans of them whose line integrals are computed analytically.

#include "conebeam/phantom.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "conebeam/error.hpp"
#include "geometry/eigen.hpp"
#include "phantom/noise.hpp"

namespace conebeam {
namespace {

/// The linear map under which an ellipsoid becomes a ball of radius 1.
class ToUnitBall {
 public:
  explicit ToUnitBall(const Ellipsoid& shape)
      : matrix_(to_eigen(shape.radii).cwiseInverse().asDiagonal() *
                Eigen::AngleAxisd(-radians(shape.angle), Eigen::Vector3d::UnitZ()).matrix()) {}

  Vec3 operator()(Vec3 v) const { return to_vec3(matrix_ * to_eigen(v)); }

 private:
  Eigen::Matrix3d matrix_;
};

/// The lines through point + k · point_step along direction + k · direction_step.
struct Fan {
  Vec3 point;
  Vec3 point_step;
  Vec3 direction;
  Vec3 direction_step;
};

/// An ellipsoid, and the map that makes a ball of it.
struct Shape {
  Ellipsoid ellipsoid;
  ToUnitBall to_ball;
};

std::vector<Shape> shapes_of(const Phantom& phantom) {
  std::vector<Shape> shapes;
  shapes.reserve(phantom.ellipsoids.size());
  for (const Ellipsoid& shape : phantom.ellipsoids) shapes.push_back({shape, ToUnitBall(shape)});
  return shapes;
}

/// Computes the line integral along each of a fan's lines, from k = `first` on. Either `point_step`
/// or `direction_step` must be zero.
void integrate(std::span<const Shape> shapes, const Fan& fan, int first, std::span<double> sums) {
  std::ranges::fill(sums, 0);
  const int lines = int(sums.size());
  for (const auto& [shape, to_ball] : shapes) {
    const Vec3 point = to_ball(fan.point - shape.center);
    const Vec3 direction = to_ball(fan.direction);
    const Vec3 direction_step = to_ball(fan.direction_step);
    const Vec3 moment = cross(point, direction);
    const Vec3 moment_step =
        cross(to_ball(fan.point_step), direction) + cross(point, direction_step);
    // The line p + t · d is inside the unit ball for a span of t of 2 √(d² − (p × d)²) / d².
    for (int k = 0; k < lines; ++k) {
      const Vec3 d = direction + (first + k) * direction_step;
      const Vec3 m = moment + (first + k) * moment_step;
      const double inside = dot(d, d) - dot(m, m);
      if (inside > 0) sums[k] += 2 * shape.attenuation * std::sqrt(inside) / dot(d, d);
    }
  }
  for (int k = 0; k < lines; ++k) sums[k] *= norm(fan.direction + (first + k) * fan.direction_step);
}

class PhantomSource final : public ProjectionSource {
 public:
  PhantomSource(const Phantom& phantom, Geometry geometry, Noise noise)
      : shapes_(shapes_of(phantom)), geometry_(std::move(geometry)), noise_(noise) {}

  [[nodiscard]] SourceLayout layout() const override {
    return {geometry_.detector(), geometry_.view_count(), SampleType::float32};
  }

  void read(Index view, Range rows, std::span<std::byte> out) const override {
    const Detector detector = geometry_.detector();
    const View& pose = geometry_.views().at(view);
    const std::span pixels(reinterpret_cast<float*>(out.data()), rows.size() * detector.columns);
    if (pose.curved()) {
      integrate_columns(pose, rows, pixels);
    } else {
      integrate_rows(pose, rows, pixels);
    }
    if (noise_.photons > 0) {
      add_noise(pixels, noise_, view * detector.pixels() + rows.begin * detector.columns);
    }
  }

 private:
  void integrate_rows(const View& pose, Range rows, std::span<float> pixels) const {
    const Index columns = geometry_.detector().columns;
    std::vector<double> sums(columns);
    for (Index row = rows.begin; row < rows.end; ++row) {
      const Vec3 ray = pose.ray(0, double(row));
      integrate(shapes_,
                pose.parallel ? Fan{pose.pixel(0, double(row)), pose.column_step, ray, {}}
                              : Fan{pose.source, {}, ray, pose.column_step},
                0, sums);
      std::ranges::copy(sums, &pixels[(row - rows.begin) * columns]);
    }
  }

  /// The rows of a curved detector are arcs, but its columns are straight.
  void integrate_columns(const View& pose, Range rows, std::span<float> pixels) const {
    const Index columns = geometry_.detector().columns;
    std::vector<double> sums(rows.size());
    for (Index column = 0; column < columns; ++column) {
      const Fan fan{pose.source, {}, pose.ray(double(column), 0), pose.row_step};
      integrate(shapes_, fan, int(rows.begin), sums);
      for (Index row = 0; row < rows.size(); ++row)
        pixels[row * columns + column] = float(sums[row]);
    }
  }

  std::vector<Shape> shapes_;
  Geometry geometry_;
  Noise noise_;
};

Phantom scaled(std::vector<Ellipsoid> shapes, double length, double attenuation) {
  for (Ellipsoid& shape : shapes) {
    shape.center = length * shape.center;
    shape.radii = length * shape.radii;
    shape.attenuation *= attenuation;
  }
  return {std::move(shapes)};
}

constexpr double water = 0.02;

}  // namespace

Phantom Phantom::shepp_logan(double radius) {
  // Kak and Slaney's shapes, with Toft's higher contrasts inside a brain of water.
  return scaled({{{0, 0, 0}, {0.69, 0.92, 0.9}, 2},
                 {{0, 0, 0}, {0.6624, 0.874, 0.88}, -1},
                 {{-0.22, 0, -0.25}, {0.41, 0.16, 0.21}, -0.2, 108},
                 {{0.22, 0, -0.25}, {0.31, 0.11, 0.22}, -0.2, 72},
                 {{0, 0.35, -0.25}, {0.21, 0.25, 0.5}, 0.1},
                 {{0, 0.1, -0.25}, {0.046, 0.046, 0.046}, 0.1},
                 {{-0.08, -0.65, -0.25}, {0.046, 0.023, 0.02}, 0.1},
                 {{0.06, -0.65, -0.25}, {0.046, 0.023, 0.02}, 0.1, 90},
                 {{0.06, -0.105, 0.625}, {0.056, 0.04, 0.1}, 0.1, 90},
                 {{0, 0.1, 0.625}, {0.056, 0.056, 0.1}, -0.1}},
                radius, water);
}

Phantom Phantom::asymmetric(double radius) {
  // One mark on each positive axis, each denser and smaller than the last, and a slanted hole.
  return scaled({{{0, 0, 0}, {0.95, 0.8, 0.75}, 1},
                 ball({0.6, 0, 0}, 0.18, 0.5),
                 ball({0, 0.5, 0}, 0.13, 1),
                 ball({0, 0, 0.45}, 0.09, 1.5),
                 {{-0.4, -0.25, -0.05}, {0.3, 0.1, 0.2}, -1, -30}},
                radius, water);
}

double Phantom::attenuation_at(Vec3 point) const {
  double sum = 0;
  for (const Ellipsoid& shape : ellipsoids) {
    if (norm(ToUnitBall(shape)(point - shape.center)) <= 1) sum += shape.attenuation;
  }
  return sum;
}

double Phantom::line_integral(Vec3 point, Vec3 direction) const {
  double sum = 0;
  integrate(shapes_of(*this), {point, {}, direction, {}}, 0, {&sum, 1});
  return sum;
}

Scan simulate(const Phantom& phantom, const Geometry& geometry, Noise noise) {
  if (!(noise.photons >= 0 && std::isfinite(noise.photons))) {
    throw InputError(fmt::format("the number of photons cannot be {}", noise.photons));
  }
  return {geometry, std::make_shared<PhantomSource>(phantom, geometry, noise), std::nullopt};
}

}  // namespace conebeam
