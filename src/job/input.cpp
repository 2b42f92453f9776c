#include "job/input.hpp"

#include <algorithm>
#include <array>

#include "conebeam/error.hpp"
#include "job/options/table.hpp"
#include "job/parts.hpp"
#include "job/scan/in_memory.hpp"

namespace conebeam::job {
namespace {

namespace fs = std::filesystem;

/// Whether a file belongs to the scan that the scan.toml in its folder describes.
bool belongs_to_scan(const fs::path& file, const ScanOptions& options) try {
  const fs::path folder = file.parent_path();
  if (!locate(folder, options).toml) return false;
  return std::ranges::any_of(describe(folder, options).files, [&](const fs::path& other) {
    std::error_code ignored;
    return fs::equivalent(file, other, ignored);
  });
} catch (const InputError&) {
  return false;
}

}  // namespace

bool is_scan(const fs::path& path, const ScanOptions& options) {
  const auto describes_scan = [](const OptionInfo& option) {
    return option.group == "Geometry" || option.group == "Exposure" || option.name == "images";
  };
  if (!names_in_force(options, describes_scan).empty()) return true;
  if (!parts_of(path).empty()) return true;
  if (std::error_code ignored;
      fs::exists(path, ignored) && (names_image_with_header(path) || names_dicom_series(path))) {
    return scanners::read_vendor(path) || belongs_to_scan(path, options);
  }
  const Location location = locate(path, options);
  return !location.parameters.empty() || location.toml;
}

ScanOptions opening_options(const ScanOptions& options) {
  return select_options(options, [](const OptionInfo& option) {
    constexpr std::array limits{"device", "threads", "memory", "device-memory"};
    return acts_on_opening(option) || std::ranges::find(limits, option.name) != limits.end();
  });
}

OpenedScan open_input(const ScanInput& input, const ScanOptions& options,
                      const OptionsHook& on_options, Cluster* cluster) {
  const ScanOptions opening = opening_options(options);
  if (const auto* path = std::get_if<std::filesystem::path>(&input)) {
    return open_path(*path, opening, on_options, cluster);
  }
  if (const auto* scan = std::get_if<Scan>(&input)) return open_in_memory(*scan, opening, cluster);
  refuse_any(options, acts_on_opening, "comes too late for a scan that is open; give it to open()");
  return std::get<OpenedScan>(input);
}

}  // namespace conebeam::job
