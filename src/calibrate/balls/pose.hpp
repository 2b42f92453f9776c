#pragma once

// The projection of a point by a view, and its derivatives as the source and the detector move.

#include <Eigen/Core>
#include <vector>

#include "conebeam/geometry.hpp"

namespace conebeam::balls {

/// A column and a row.
using Pixel = Eigen::Vector2d;

inline Pixel project(const ProjectionMatrix& matrix, Vec3 point) {
  return Pixel(matrix.column(point), matrix.row(point)) / matrix.depth(point);
}

/// Whether a place is on the detector, and at least `margin` pixels from its edges.
inline bool is_inside(const Pixel& at, Detector detector, double margin) {
  return at.minCoeff() >= margin && at.x() <= double(detector.columns - 1) - margin &&
         at.y() <= double(detector.rows - 1) - margin;
}

/// The width in mm that one pixel covers at a point.
double pixel_width_at(const View& view, Vec3 point);

/// The indices of a PoseChange. There are eleven, as a projection matrix has eleven degrees of
/// freedom. The first nine move a rigid detector and the source.
enum PoseIndex {
  column_shift,
  row_shift,
  distance,  ///< The detector moves away from the source.
  roll,      ///< The detector turns about its normal, through the point nearest the source.
  slant,     ///< The detector turns about a column.
  lean,      ///< The detector turns about a row.
  source_x,
  source_y,
  source_z,
  skew,
  aspect,
  pose_size,
};
inline constexpr int rigid_pose_size = skew;

/// A change of a view's pose. Every entry is in pixels, so that all have a similar magnitude: a
/// length is counted in column pitches, and an angle by how far it moves the detector's corner.
/// Missing entries are zero.
using PoseChange = Eigen::VectorXd;

/// The distance in pixels from the detector's middle to its corner.
double half_diagonal(Detector detector);

View moved(const View& view, Detector detector, const PoseChange& change);

/// The view turned by an angle in degrees about a line through `center` along a unit vector.
View turned_about(const View& view, Vec3 center, Vec3 axis, double angle);

/// A view that depends on some parameters, with its derivatives by finite differences.
class LinearisedView {
 public:
  template <class ViewAt>
  LinearisedView(const Eigen::VectorXd& parameters, const ViewAt& view_at)
      : matrix(view_at(parameters).matrix()) {
    for (Index i = 0; i < parameters.size(); ++i) {
      Eigen::VectorXd nudged = parameters;
      nudged[i] += nudge;
      nudged_.push_back(view_at(nudged).matrix());
    }
  }

  using Jacobian = Eigen::Matrix<double, 2, Eigen::Dynamic, 0, 2, pose_size>;

  /// The derivatives of a point's pixel by the parameters, and by the point itself.
  [[nodiscard]] Jacobian by_parameters(Vec3 point) const;
  [[nodiscard]] Eigen::Matrix<double, 2, 3> by_point(Vec3 point) const;

  ProjectionMatrix matrix;

 private:
  static constexpr double nudge = 1e-4;

  std::vector<ProjectionMatrix> nudged_;
};

/// Cauchy's weight, which lets a residual count for little once it is well beyond `scale`.
inline double robust_weight(double residual, double scale) {
  return 1 / (1 + residual * residual / (scale * scale));
}

/// At most `most` of the indices from 0 to `count`, evenly spread.
std::vector<Index> spread_indices(Index count, Index most);

}  // namespace conebeam::balls
