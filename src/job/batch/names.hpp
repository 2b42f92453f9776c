#pragma once

// The names of a batch's scans, and the paths that are made from them.

#include <filesystem>
#include <string>
#include <vector>

#include "conebeam/options.hpp"

namespace conebeam::job {

/// A name for each scan: that of its folder, or of its file without the extension. Scans whose
/// names would be the same get those of their parent folders in front. Throws InputError if a scan
/// stands twice.
std::vector<std::string> scan_names(const std::vector<std::filesystem::path>& scans);

/// The options, with the name in the place of each {name} in their paths.
ScanOptions with_name(const ScanOptions& options, const std::string& name);

/// The last folder of a path that is the same for all names.
std::filesystem::path fixed_folder(const std::filesystem::path& path);

/// An absolute path with its links followed, and no / at its end.
std::filesystem::path canonical_place(const std::filesystem::path& path);

}  // namespace conebeam::job
