#include "io/scanners/vendor.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>

#include "io/text.hpp"

namespace conebeam::scanners {

namespace fs = std::filesystem;

// Each is defined in the file of its name in vendors/.
extern const VendorFormat dicom_ct_pd_format, elekta_xvi_format, plastimatch_format,
    varian_obi_format, varian_truebeam_format;
extern const VendorFormat data_exchange_format, nikon_format, nxtomo_format, skyscan_format,
    waygate_format, zeiss_format;

namespace {

/// The first format that recognises a path reads it. DICOM-CT-PD comes first because its folders
/// hold tens of thousands of files, which each of the other formats would list.
const std::initializer_list<const VendorFormat*> vendor_formats{
    &dicom_ct_pd_format, &varian_obi_format, &varian_truebeam_format, &elekta_xvi_format,
    &plastimatch_format, &nikon_format,      &skyscan_format,         &waygate_format,
    &zeiss_format,       &nxtomo_format,     &data_exchange_format,
};

std::vector<std::string> doubts_about(const VendorFormat& format) {
  std::vector<std::string> doubts;
  if (!format.real_file_read) {
    doubts.push_back(fmt::format("the {} reader has not been tried on a real scan", format.name));
  }
  if (!format.handedness_confirmed) {
    doubts.push_back(
        fmt::format("the handedness of {} scans is unconfirmed: the volume may be a mirror image",
                    format.name));
  }
  return doubts;
}

bool matches(const fs::path& path, const std::string& pattern) {
  return fnmatch(pattern.c_str(), lower(path.filename().string()).c_str(), FNM_PERIOD) == 0;
}

}  // namespace

bool gives_poses(const ScanOptions& user) { return user.geometry.has_value(); }

bool gives_angles(const ScanOptions& user) {
  return user.arc || user.step || user.angles || user.geometry;
}

bool gives_distances(const ScanOptions& user) {
  return user.parallel.value_or(false) || user.source_detector || user.geometry;
}

bool gives_open_beam(const ScanOptions& user) {
  return user.flat || user.i0 || user.input == PixelMeaning::line_integrals;
}

std::optional<Vendor> read_vendor(const fs::path& path, const std::optional<std::string>& entry) {
  for (const VendorFormat* format : vendor_formats) {
    const auto file = format->find(path);
    if (!file) continue;
    if (entry && !format->read_entry) break;
    return Vendor{std::string(format->name), *file, doubts_about(*format),
                  entry ? format->read_entry(*file, *entry) : format->read(*file)};
  }
  if (entry) {
    throw InputError(fmt::format("--entry needs an NXtomo file, but {} is not one", path.string()));
  }
  return {};
}

std::vector<fs::path> entries(const fs::path& folder, const std::string& pattern) {
  std::vector<fs::path> found;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder.empty() ? "." : folder, ignored)) {
    if (matches(entry.path(), pattern)) found.push_back(folder / entry.path().filename());
  }
  std::ranges::sort(found);
  return found;
}

void ambiguous(const fs::path& folder, const std::vector<fs::path>& files) {
  throw InputError(fmt::format("{} holds both {} and {}; name the one to read", folder.string(),
                               files[0].filename().string(), files[1].filename().string()));
}

std::optional<fs::path> find_file(const fs::path& path, const std::string& pattern) {
  std::error_code ignored;
  if (fs::is_regular_file(path, ignored) && matches(path, pattern)) return path;
  const auto found = entries(path, pattern);
  if (found.size() > 1) ambiguous(path, found);
  if (found.empty()) return {};
  return found.front();
}

}  // namespace conebeam::scanners
