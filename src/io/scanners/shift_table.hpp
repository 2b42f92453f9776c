#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "conebeam/alignment.hpp"

// The table of --shifts: how far the content of each view has moved.

namespace conebeam::scanners {

/// Reads a line for each view, with its shift in columns and then in rows. An index or a file's
/// name may stand beside them, and headings may give another order. A detector of one row needs
/// only the columns. If the lines name files, the shifts come in the order of `images`. Throws
/// InputError, naming the file, if the table is ambiguous or a shift is larger than the detector.
std::vector<Shift> read_shifts(const std::filesystem::path& file, Detector detector,
                               std::span<const std::filesystem::path> images = {});

/// Formats the shifts as a table that read_shifts() reads back exactly.
std::string shifts_text(std::span<const Shift> shifts);

}  // namespace conebeam::scanners
