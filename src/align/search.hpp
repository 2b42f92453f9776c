#pragma once

// Helpers for every search that matches reduced views with the reprojections of their own
// reconstruction.

#include <functional>
#include <string>
#include <string_view>

#include "align/view_stack.hpp"
#include "conebeam/projector.hpp"

namespace conebeam::alignment {

inline constexpr Index fewest_columns = 24;

/// A detector with fewer rows is reduced to a single row, which shows only shifts in columns.
inline constexpr Index fewest_rows = 12;

/// Returns the reason why a search cannot be made on a scan, or an empty string if it can. The
/// message calls the search by `name`.
std::string obstacle_to(std::string_view name, const Scan& scan);

/// The size of the views when they are reduced to this many columns. The rows are reduced in
/// proportion, as long as enough of them remain.
Detector size_with(Index columns, Detector whole);

/// The most columns that the angular sampling supports. A view with finer pixels would mostly be
/// matched against its own contribution to the volume.
Index columns_for_angles(const Geometry& geometry);

/// Reads the views, reduced to `columns` or to as many columns as the memory budget allows. The
/// search's arrays, whose size `bytes_for` gives, get at most half of the budget. The rest is left
/// in `search.memory` for the devices.
ViewStack read_within_budget(const Scan& scan, Index columns,
                             const std::function<Index(Detector)>& bytes_for, ShiftSearch& search);

/// Whether the object is truncated: the rows' outer ends are, on average, above a tenth of the
/// views' mean.
bool is_truncated(const ViewStack& views);

/// Weights that are 0 within a margin of either end, and then rise to 1 over three pixels.
std::vector<float> edge_window(Index size, double margin);

FdkOptions fdk_options_of(const ShiftSearch& search);
ProjectorOptions projector_options_of(const ShiftSearch& search);

}  // namespace conebeam::alignment
