#pragma once

#include <optional>
#include <string>

#include "calibrate/axis_fit.hpp"
#include "conebeam/direction.hpp"
#include "conebeam/orbit.hpp"

namespace conebeam::calibration {

/// Returns the reason if no object could show the sense of rotation on this orbit.
std::optional<std::string> obstacle_to_direction(const Orbit& orbit);

/// Decides the sense of rotation, given the axis that was fitted for each sense. It restores `rays`
/// before it returns.
///
/// The ray at source angle β and fan angle γ has its opposite at β + 180° − 2γ. If the scan turns
/// the other way, the opposite lies in a view that is 4γ from the expected one. A feature that lies
/// u beside the axis and s in front of it is then displaced by about 4 u s / R, where R is the
/// distance from the source to the axis. So each ray is compared with both candidates for its
/// opposite. A sense is chosen only if its margin is far larger than the margin's variation from
/// view to view.
FoundDirection compare_directions(OppositeRays& rays, const AxisFit& given,
                                  const AxisFit& reversed);

}  // namespace conebeam::calibration
