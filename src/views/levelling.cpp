// Levelling. The ramp filter must run along the source's motion, and devices filter along the rows
// of a flat detector. So views are resampled if their detector is curved or rolled too far, or if
// the source climbs a helix.

#include <fmt/format.h>

#include "geometry/curved.hpp"
#include "geometry/helical_detector.hpp"
#include "geometry/laminography.hpp"
#include "views/chain.hpp"
#include "views/detector_rows.hpp"
#include "views/resampling.hpp"

namespace conebeam::stages {
namespace {

/// Replaces each rolled detector with one whose rows follow the source's motion. The new detector
/// has the same plane and the same middle, and is large enough to cover the rolled one.
Geometry level_geometry(const Geometry& geometry, const RotationAxis& axis) {
  const Detector tilted = geometry.detector();
  std::vector<View> views = geometry.views();
  double half_width = 0;
  double half_height = 0;
  for (View& view : views) {
    const Vec3 across = motion_on_detector(view, tilted, axis);
    const Vec3 along = cross(view.normal(), across);
    const Vec3 right = tilted.middle_column() * view.column_step;
    const Vec3 down = tilted.middle_row() * view.row_step;
    const auto extent = [&](Vec3 way) {
      return std::abs(dot(right, way)) + std::abs(dot(down, way));
    };
    view.first_pixel = view.first_pixel + right + down;
    view.column_step = norm(view.column_step) * across;
    view.row_step = norm(view.row_step) * along;
    half_width = std::max(half_width, extent(across) / norm(view.column_step));
    half_height = std::max(half_height, extent(along) / norm(view.row_step));
  }
  const Detector level{2 * Index(std::ceil(half_width)) + 1, 2 * Index(std::ceil(half_height)) + 1};
  for (View& view : views)
    view.first_pixel = view.pixel(-level.middle_column(), -level.middle_row());
  return {level, std::move(views)};
}

void add_levelling(const StageRequest& request, StageChain& chain) {
  const Orbit* orbit = request.filter_orbit;
  if (orbit == nullptr) return;
  const Geometry& measured = chain.geometry;
  if (orbit->path == OrbitPath::helix) {
    const HelicalField field(measured, fit_helix(measured).value(), *orbit);
    append_resampling(chain, HelicalDetector(measured, field, *orbit).poses(measured, field.helix),
                      kernels::BeyondColumns::repeated);
  } else if (orbit->roll > max_filtered_roll) {
    append_resampling(
        chain, level_geometry(flattened(measured), {orbit->axis, orbit->center}),
        expects_plate(*orbit) ? kernels::BeyondColumns::repeated : kernels::BeyondColumns::air);
    chain.notes.push_back(fmt::format(
        "the detector is rolled by up to {:.1f} degrees, so each view is resampled", orbit->roll));
  } else if (measured.curved()) {
    append_resampling(chain, flattened(measured), kernels::BeyondColumns::repeated);
  }
}

}  // namespace

extern const StageKind levelling{{}, add_levelling};

}  // namespace conebeam::stages
