#pragma once

// Identifies each ball that was found with one of the balls whose positions are known.

#include <span>
#include <vector>

#include "calibrate/balls/matching.hpp"

namespace conebeam::balls {

/// Each ball gives two equations, and a projection matrix has eleven unknowns.
inline constexpr Index fewest_balls = 6;

/// A rotation, perhaps with a reflection, a change of scale and a shift.
struct Similarity {
  Eigen::Matrix3d rotation = Eigen::Matrix3d::Identity();
  double scale = 1;
  Eigen::Vector3d shift = Eigen::Vector3d::Zero();

  [[nodiscard]] Vec3 operator()(Vec3 point) const;

  /// The view that projects the transformed points to the pixels at which `view` shows the original
  /// ones. The pixel pitch is unchanged.
  [[nodiscard]] View operator()(const View& view) const;

  [[nodiscard]] bool is_mirrored() const;
};

struct Labelling {
  Similarity to_known;        ///< Maps the found balls' frame to the known balls' frame.
  std::vector<Index> labels;  ///< For each found ball, the index of its known ball, or -1.
  Index count = 0;            ///< The number of found balls that have a label.
};

/// Returns the labellings that match the most balls, or nearly as many. A symmetric phantom has
/// several: those without a reflection come first, and among them those that move the balls least.
/// The result is empty if the two sets of balls are not alike.
std::vector<Labelling> label_balls(std::span<const Ball> found, std::span<const Ball> known);

/// The root mean square of the points' distances from their middle, along each of their principal
/// axes, from the largest down.
Eigen::Vector3d principal_spread(std::span<const Vec3> points);

}  // namespace conebeam::balls
