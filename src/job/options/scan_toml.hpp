#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "conebeam/options.hpp"

namespace conebeam::job {

/// What a scan.toml holds.
struct ScanToml {
  /// Where the images or the scanner's own files are, if not in the folder of the scan.toml.
  std::optional<std::filesystem::path> scan;
  ScanOptions options;
};

/// Relative paths in the file start from its folder.
ScanToml read_scan_toml(const std::filesystem::path& path);

/// Throws InputError if the text could not be read back, as when a path is not UTF-8.
std::string scan_toml_text(const ScanToml& contents);

}  // namespace conebeam::job
