#include "job/scan/measure.hpp"

#include "conebeam/error.hpp"
#include "conebeam/orbit.hpp"

namespace conebeam::job {

void measure(const Geometry& geometry, ScanInfo& info) {
  try {
    const Orbit orbit = analyse_orbit(geometry);
    info.arc = orbit.arc;
    if (geometry.parallel()) return;
    // For laminography, the distance is measured along the central ray, as in --source-axis.
    const bool slants = orbit.path == OrbitPath::laminography;
    info.source_axis =
        std::hypot(orbit.source_axis, slants ? norm(orbit.field_center - orbit.center) : 0);
    info.source_detector = orbit.source_detector;
  } catch (const InputError& no_orbit) {
    info.warnings.push_back(
        {no_orbit.what(), "check the geometry, or use 'conebeam iterate', which takes any orbit"});
  }
}

bool has_limited_angle(const Geometry& geometry) {
  try {
    return analyse_orbit(geometry).coverage == Coverage::limited;
  } catch (const InputError&) {
    return false;  // The views define no axis, and so no arc.
  }
}

std::array<double, 2> pitch_in(const Geometry& geometry) {
  const View& view = geometry.views().front();
  return {norm(view.column_step), norm(view.row_step)};
}

}  // namespace conebeam::job
