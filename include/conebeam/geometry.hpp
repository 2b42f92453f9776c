#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "conebeam/types.hpp"

// Lengths are in mm and angles in degrees. docs/conventions.md has the frames and a diagram.

namespace conebeam {

/// One row of a projection matrix: the function gradient · point + offset.
struct LinearForm {
  Vec3 gradient;
  double offset = 0;

  constexpr double operator()(Vec3 point) const { return dot(gradient, point) + offset; }
};

constexpr LinearForm operator*(double s, LinearForm f) { return {s * f.gradient, s * f.offset}; }
constexpr LinearForm operator+(LinearForm f, LinearForm g) {
  return {f.gradient + g.gradient, f.offset + g.offset};
}

/// A 3 × 4 matrix. A point p lands on pixel (column(p) / depth(p), row(p) / depth(p)).
struct ProjectionMatrix {
  LinearForm column;
  LinearForm row;
  LinearForm depth;
};

/// The size of every view, in pixels.
struct Detector {
  Index columns = 0;
  Index rows = 0;

  [[nodiscard]] constexpr Index pixels() const { return columns * rows; }
  [[nodiscard]] constexpr double middle_column() const { return 0.5 * double(columns - 1); }
  [[nodiscard]] constexpr double middle_row() const { return 0.5 * double(rows - 1); }
  friend constexpr bool operator==(Detector, Detector) = default;
};

/// How a detector is bent into a cylinder, whose axis runs along its columns of pixels.
struct Curve {
  double radius = 0;  ///< 0 for a flat detector. The hollow side faces the source.
  /// Where the cylinder touches the view's plane, in mm towards higher columns from the foot of the
  /// perpendicular through the source. It is 0 if the detector is centred on the source.
  double offset = 0;

  friend constexpr bool operator==(Curve, Curve) = default;
};

/// The pose of the source and the detector for one image. A curved detector is described as if it
/// were unrolled onto a plane that touches it, so cropping or binning it works as for a flat one.
struct View {
  Vec3 source;  ///< The source's position or, for a parallel beam, the direction towards it.
  bool parallel = false;  ///< The source is at infinity.
  Vec3 first_pixel;       ///< The centre of pixel (0, 0).
  Vec3 column_step;       ///< The vector from one column to the next.
  Vec3 row_step;          ///< The vector from one row to the next.
  /// The scale factor of the projection matrix that the view was made from. It weights prefiltered
  /// views.
  double scale = 1;
  Curve curve{};

  [[nodiscard]] bool curved() const { return curve.radius != 0; }

  /// A pixel's position in the view's plane, which for a flat detector is its true position.
  [[nodiscard]] Vec3 pixel(double column, double row) const {
    return first_pixel + column * column_step + row * row_step;
  }

  /// A pixel's true position, on a flat or a curved detector.
  [[nodiscard]] Vec3 position(double column, double row) const;

  /// The direction in which X-rays reach a pixel. For a cone beam, this is the vector from the
  /// source to the pixel.
  [[nodiscard]] Vec3 ray(double column, double row) const {
    return parallel ? -source : (curved() ? position(column, row) : pixel(column, row)) - source;
  }

  /// The column and row on which a point's shadow falls, on a flat or a curved detector.
  [[nodiscard]] std::array<double, 2> project(Vec3 point) const;

  /// The unit normal of the view's plane, pointing away from the source.
  [[nodiscard]] Vec3 normal() const;

  /// Returns the projection matrix from mm to pixels. Its depth is the distance from the source
  /// along normal(), or 1 for a parallel beam, and the whole matrix is multiplied by `scale`. No
  /// matrix describes a curved detector. For one, this is the matrix of the view's plane, which is
  /// exact only where the plane touches the detector.
  [[nodiscard]] ProjectionMatrix matrix() const;
};

/// A source and detector that turn about the z axis, and may travel along it.
struct CircularOrbit {
  std::vector<double> angles;  ///< The angle of the source in each view, from +x towards +y.
  Detector detector;
  std::array<double, 2> pixel{1, 1};  ///< The pitch of columns and of rows.
  double source_axis = 0;             ///< From the source to the axis. A parallel beam ignores it.
  double source_detector = 0;  ///< From the source to the detector. A parallel beam ignores it.
  bool parallel = false;
  std::optional<double> axis_column;  ///< Where the axis crosses the middle row. Default: centred.
  /// The row at which the plane of the source's orbit crosses the axis. Default: the middle row.
  std::optional<double> central_row;
  double axis_tilt = 0;  ///< Positive if the axis moves to higher columns as rows grow.
  /// For a helix, how far the source and the detector travel along +z in one turn, whichever way
  /// they rotate. They pass z = 0 halfway through the scan. Neighbouring angles may differ by whole
  /// turns.
  double feed = 0;
  /// The radius of a cylindrical detector, or 0 for a flat one. The cylinder touches the plane of
  /// the flat detector at the central ray.
  double detector_radius = 0;
  /// For laminography, the angle by which the source is raised above the plane z = 0, towards +z.
  /// The detector faces the source, and both distances are measured along the central ray.
  double laminography = 0;
};

/// Returns the angles first + k · arc / views, for k from 0 to views − 1.
std::vector<double> even_angles(Index views, double arc = 360, double first = 0);

/// A detector, and the poses of the source and the detector in every view. A constructed Geometry
/// is always finite and never degenerate.
class Geometry {
 public:
  /// Throws InputError if a view cannot form an image. The message gives its number, from 0.
  Geometry(Detector detector, std::vector<View> views);

  static Geometry circular(const CircularOrbit& orbit);

  /// Makes a geometry from matrices that map mm to pixels, of any scale and sign. A cone-beam
  /// matrix does not say how far away the detector is, so the detector is placed where its columns
  /// are `column_pitch` apart.
  static Geometry from_matrices(Detector detector, std::span<const ProjectionMatrix> matrices,
                                double column_pitch = 1);

  [[nodiscard]] Detector detector() const { return detector_; }
  [[nodiscard]] const std::vector<View>& views() const { return views_; }
  [[nodiscard]] Index view_count() const { return std::ssize(views_); }
  [[nodiscard]] bool parallel() const { return views_.front().parallel; }
  [[nodiscard]] bool curved() const { return views_.front().curved(); }

 private:
  Detector detector_;
  std::vector<View> views_;
};

}  // namespace conebeam
