#pragma once

#include <optional>
#include <vector>

#include "conebeam/orbit.hpp"
#include "geometry/orbit_fit.hpp"

namespace conebeam {

/// The helix of constant feed that best fits a geometry. A parallel beam has no source, so its
/// helix is that of the detector's middle.
struct Helix {
  RotationAxis axis;          ///< Its centre is level with the first view.
  Vec3 travel;                ///< The unit vector along the axis in which the views advance.
  double sense = 1;           ///< 1 if the angles about `axis` grow as the views go on, or else −1.
  double radius = 0;          ///< In mm; 0 for a parallel beam.
  double feed = 0;            ///< The travel in a turn, in mm. It is positive.
  std::vector<double> turns;  ///< Each view's rotation from the first view, in turns.
  double wobble = 0;          ///< The largest axial distance of a view from the helix, in mm.

  /// A view's directions, and the point on the axis that the fitted helix has reached in that view.
  struct Frame {
    Vec3 level;
    Vec3 inward;   ///< From the source towards the axis.
    Vec3 forward;  ///< The direction in which the source turns.
  };
  [[nodiscard]] Frame frame(const Geometry& geometry, Index view) const;

  /// How far a point lies along `travel` from the first view.
  [[nodiscard]] double height(Vec3 point) const { return dot(point - axis.center, travel); }
};

/// Fits a helix. The result is empty unless the views turn one way, and travel too far along their
/// axis to count as a circle.
std::optional<Helix> fit_helix(const Geometry& geometry);

/// The same views, each moved along an axis to the middle of their travel.
Geometry unwound(const Geometry& geometry, Vec3 axis);

/// analyse_orbit() for views that lie on a helix.
Orbit helical_orbit(const Geometry& geometry, const Helix& helix);

}  // namespace conebeam
