#pragma once

// What a scan's own values say about whether they are intensities or line integrals. An object
// lowers the first and raises the second, and rarely lies at both ends of the rows.

#include "conebeam/scan.hpp"

namespace conebeam::job {

bool looks_like_intensities(const ProjectionSource& source);
bool looks_like_line_integrals(const ProjectionSource& source);

}  // namespace conebeam::job
