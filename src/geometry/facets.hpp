#pragma once

// The projectors treat a curved detector as a row of flat facets, each a run of whole columns. A
// facet's rays are linear in the pixel index, so the kernels for flat detectors work unchanged, and
// no pixel is interpolated or moved.
//
// A facet spans the angles ±β on a cylinder of radius R, and is the plane through the cylinder's
// lines at ±β / √2. Its pixels then lie within R β² / 4 of the cylinder. Seen from the cylinder's
// axis, their directions are off by at most β³ / 6.

#include <span>

#include "conebeam/geometry.hpp"

namespace conebeam {

/// How far the rays of a facet may land from their true places on the detector, in pixels.
inline constexpr double facet_tolerance = 0.015;

/// The longest arc, in mm, that a facet of these views may span. It is 0 if they are flat.
double facet_arc_for(Detector detector, std::span<const View> views);

/// The most columns that a facet of that arc has in any of the views.
Index widest_facet(Detector detector, std::span<const View> views, double arc);

struct Facet {
  View view;      ///< A flat view whose pixels are numbered like the whole detector's.
  Range columns;  ///< The columns that the facet covers.
};

/// The facets of one view. They are fixed on the cylinder, so a cropped detector, or one with finer
/// pixels, has the same facets. A flat detector is a single facet.
class Facets {
 public:
  Facets(const View& view, Detector detector, double arc);

  /// The facet that contains `column`. Its range of columns starts at `column`.
  [[nodiscard]] Facet from(Index column) const;

 private:
  const View& view_;
  Index columns_;
  Vec3 around_;
  Vec3 away_;
  double first_angle_ = 0;  ///< The angle of column 0, in radians from the touching line.
  double column_angle_ = 0;
  double facet_angle_ = 0;
};

}  // namespace conebeam
