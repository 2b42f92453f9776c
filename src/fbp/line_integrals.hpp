#pragma once

#include <span>

#include "conebeam/fdk.hpp"

namespace conebeam {

/// Writes some rows of every view as FDK has them before it weights them: mended and corrected line
/// integrals. Returns the number of bad pixels. Rows are not extended.
Index read_line_integrals(const Scan& scan, const Corrections& corrections, Range rows,
                          std::span<float> out, const Progress& progress);

}  // namespace conebeam
