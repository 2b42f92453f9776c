#pragma once

#include "conebeam/orbit.hpp"
#include "conebeam/scan.hpp"

namespace conebeam::calibration {

/// Whether the methods that compare planes apply to a scan. They need a circular orbit, and a flat
/// detector, which each plane meets in a straight line.
bool compares_planes(const Geometry& geometry, const Orbit& orbit);

/// How badly pairs of cone-beam views disagree about the planes that hold both of their sources.
/// It is 0 if they agree, and about 1 if they are unrelated or nothing could be compared. The scan
/// must be of line integrals, as floats.
///
/// Within such a plane, each view is a fan of line integrals g(γ), where γ is measured from the
/// perpendicular to the line between the sources. The integral ∫ g(γ) / cos γ dγ is that of the
/// object over the plane, weighted by the inverse distance from that line. So it is the same for
/// both views (Clackdoyle, "Necessary and sufficient consistency conditions for fanbeam projections
/// along a line", IEEE Trans. Nucl. Sci. 60, 2013).
///
/// Unlike opposite rays, this measure shows where the source's plane is, and it works for any arc.
/// But the object must lie within the width of the detector. With `without_mean`, the mean of all
/// views is first subtracted from each view, which removes whatever is fixed to the detector.
double plane_misfit(const Scan& scan, bool without_mean);

}  // namespace conebeam::calibration
