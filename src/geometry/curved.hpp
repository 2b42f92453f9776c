#pragma once

// Cylindrical detectors. A view describes such a detector unrolled onto a plane that touches the
// cylinder. The cylinder's axis is parallel to the detector's columns.

#include <cstddef>
#include <optional>
#include <string>

#include "conebeam/geometry.hpp"

namespace conebeam {

/// The unit vector in a view's plane that runs around its cylinder, towards higher columns.
Vec3 around_cylinder(const View& view);

/// The view with its detector bent into a cylinder that touches its plane at `column`.
View bent(View view, double radius, double column);

/// The column at which a curved detector touches its view's plane. It may lie beyond the detector.
double touching_column(const View& view);

/// The same curved detector, unrolled onto the plane that touches it at `column`.
View unrolled_at(const View& view, double column);

/// The column at which the cylinder's diameter through `point` meets a curved detector. Near the
/// cylinder's axis that diameter is ill-defined, so the column of the point's projection is used.
double column_behind(const View& view, Vec3 point);

/// An error message if no real scanner with these distances has a detector of this radius. A real
/// detector's cylinder contains the source, or else is centred on the rotation axis.
std::optional<std::string> radius_conflict(double radius, double source_axis,
                                           double source_detector);

/// Whether a detector could reach as far as this column, and still face its source.
bool could_reach(const View& view, double column);

/// Throws InputError, naming the view, if its curved detector cannot form an image.
void validate_curve(const View& view, Detector detector, std::size_t index);

/// Replaces curved detectors with flat ones in the views' planes. The flat detectors have the same
/// pitch and rows, and enough columns to span the same fan. A flat geometry is returned unchanged.
Geometry flattened(const Geometry& geometry);

}  // namespace conebeam
