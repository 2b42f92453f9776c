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
  /// The scan.toml beside the views that --images names, if it is another file than those.
  std::optional<std::filesystem::path> images_toml;
  std::vector<std::string> notes;
  std::vector<Diagnostic> warnings;
  /// The format of the file that describes the scan. Empty if the path is images.
  std::string parameters;
  ScanOptions options;  ///< From all sources, in their order of precedence.
  ScanOptions user;     ///< With a `vendor`, those of the scan.toml and the command line.
  Settings settings;    ///< What leads to the same `options` and `vendor` again.
  std::optional<scanners::Vendor> vendor;  ///< Without whatever the user's options displace.
};

/// Is told the options in a scan.toml, if any, before the slower search of the scan's files.
using OptionsHook = std::function<void(const ScanOptions&)>;

/// What the search for a scanner's files has found, once it has been made.
struct VendorMemo {
  bool searched = false;
  std::optional<scanners::Vendor> vendor;
};

Location locate(const std::filesystem::path& path, ScanOptions given,
                const OptionsHook& on_options = {}, VendorMemo* memo = nullptr);

/// Removes from a scanner's record whatever the user's options replace. An option that can neither
/// replace nor adjust the record is refused, since it would otherwise be ignored.
void yield_to(const ScanOptions& user, scanners::Vendor& vendor);

}  // namespace conebeam::job
