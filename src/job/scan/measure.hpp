#pragma once

#include <array>

#include "conebeam/open.hpp"

namespace conebeam::job {

/// Puts a geometry's distances and its arc into `info`.
void measure(const Geometry& geometry, ScanInfo& info);

/// The pitch of the detector's columns and rows.
std::array<double, 2> pitch_in(const Geometry& geometry);

/// Whether the views span less than half a turn.
bool has_limited_angle(const Geometry& geometry);

}  // namespace conebeam::job
