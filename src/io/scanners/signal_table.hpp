#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// The table of --signal: the phase of the breathing cycle in each view.

namespace conebeam::scanners {

/// The phases in a number table: one row, one column, the column that is headed "phase", or the one
/// beside an index or a time. If the rows name some of a scan's `files`, the phases come in the
/// order of those. Throws InputError unless all are from 0 to 1.
std::vector<double> parse_signal(std::string_view text,
                                 std::span<const std::filesystem::path> files = {});

/// Formats the phases as a table that parse_signal() reads back exactly.
std::string signal_text(std::span<const double> phases);

}  // namespace conebeam::scanners
