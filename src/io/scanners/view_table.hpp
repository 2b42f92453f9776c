#pragma once

#include <optional>
#include <string_view>

#include "conebeam/geometry.hpp"
#include "conebeam/options.hpp"
#include "io/number_table.hpp"

// Geometry files of 12 numbers a view: projection matrices and ASTRA's vectors, which have a
// thirteenth for a cylindrical detector.

namespace conebeam::scanners {

/// The names of GeometryFormat's enumerators, in their order.
inline constexpr std::string_view geometry_format_names =
    "rtk|matrices|astra|astra-cone|astra-parallel";

/// Decides whether a table holds matrices, astra_cone or astra_parallel. The user's `stated` format
/// wins. Otherwise the numbers decide, and InputError is thrown if they are ambiguous.
GeometryFormat view_table_format(const NumberTable& table, std::optional<GeometryFormat> stated);

/// Builds the geometry. Only matrices need `column_pitch`, which fixes the detector's distance.
Geometry view_table_geometry(const NumberTable& table, GeometryFormat format, Detector detector,
                             double column_pitch);

}  // namespace conebeam::scanners
