#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// The table of --i0-factors: the open beam's strength in each view.

namespace conebeam::scanners {

/// The factors in a number table: one row, one column, or a column beside an index. If the rows
/// name files, the factors come in the order of `images`. Throws InputError unless all are above 0.
std::vector<float> parse_i0_factors(std::string_view text,
                                    std::span<const std::filesystem::path> images = {});

/// Formats the factors as a table that parse_i0_factors() reads back exactly.
std::string i0_factors_text(std::span<const float> factors);

}  // namespace conebeam::scanners
