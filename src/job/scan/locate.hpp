#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "conebeam/open.hpp"
#include "io/scanners/vendor.hpp"

namespace conebeam::job {

/// What the path of a scan leads to, before any image is opened.
struct Location {
  std::optional<std::filesystem::path> toml;  ///< The scan.toml that was read.
  /// The scan.toml beside the scan. It is another file if `toml` names a scan that lies elsewhere.
  std::optional<std::filesystem::path> own_toml;
  /// The scan.toml beside the views that --images names, if it is neither of the two above.
  std::optional<std::filesystem::path> images_toml;
  std::vector<std::string> notes;
  std::vector<Diagnostic> warnings;
  /// The format of the file that describes the scan. Empty if the path is images.
  std::string parameters;
  ScanOptions options;  ///< The options from all sources, merged in their order of precedence.
  /// With a `vendor`, the options from the scan.toml and the command line alone.
  ScanOptions user;
  Settings settings;  ///< The settings that give the same `options` and `vendor` again.
  /// The scanner's record, without whatever the user's options replace.
  std::optional<scanners::Vendor> vendor;
};

/// Receives the options of the scan.toml, if there is one, before the slower search of the scan's
/// files.
using OptionsHook = std::function<void(const ScanOptions&)>;

/// Keeps the result of the search for a scanner's files, so that it is made only once.
struct VendorCache {
  bool searched = false;
  std::optional<scanners::Vendor> vendor;
};

/// Finds the scan.toml and the scanner's files that a path leads to, and merges their options with
/// the `given` ones.
Location locate(const std::filesystem::path& path, ScanOptions given,
                const OptionsHook& on_options = {}, VendorCache* cache = nullptr);

/// Removes from a scanner's record whatever the user's options replace. An option that can neither
/// replace nor adjust the record is refused, since it would otherwise be ignored.
void apply_user_overrides(const ScanOptions& user, scanners::Vendor& vendor);

}  // namespace conebeam::job
