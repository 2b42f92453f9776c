#include "io/scanners/locate.hpp"

#include <algorithm>
#include <cmath>

#include "io/scanners/option_table.hpp"
#include "io/scanners/scan_toml.hpp"
#include "io/text.hpp"

namespace conebeam::scanners {
namespace {

namespace fs = std::filesystem;

/// What a path says by itself.
struct Contents {
  ScanOptions named;     ///< What the user meant by naming it. This overrides the scan.toml.
  ScanOptions defaults;  ///< What it implies or, for a vendor's file, records. This yields to it.
};

struct ScanFormat {
  std::string_view name;  ///< Empty for plain images, which have their own table of formats.
  bool (*recognises)(const fs::path&);
  Contents (*read)(const fs::path&);
};

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

bool has_extension(const fs::path& path, std::string_view extensions) {
  return std::ranges::count(split(extensions, " "), lower(path.extension().string())) > 0;
}

fs::path folder_of(const fs::path& path) {
  if (is_folder(path)) return path;
  return path.has_parent_path() ? path.parent_path() : ".";
}

bool is_settings(const fs::path& path) { return !is_folder(path) && has_extension(path, ".toml"); }

/// The things that can be given as a scan; the first to recognise a path reads it. Scanners' own
/// formats come before these, and have their table in vendor.cpp.
constexpr auto scan_formats = std::to_array<ScanFormat>({
    {"", is_folder, [](const fs::path& path) { return Contents{.defaults = {.images = path}}; }},
    {"scan.toml", is_settings,
     [](const fs::path& path) { return Contents{.defaults = {.images = folder_of(path)}}; }},
    {"geometry", [](const fs::path& path) { return has_extension(path, ".xml .txt .csv .tsv"); },
     [](const fs::path& path) { return Contents{.named = {.geometry = path}}; }},
    {"", [](const fs::path&) { return true; },
     [](const fs::path& path) { return Contents{.named = {.images = path}}; }},
});

std::optional<fs::path> settings_for(const fs::path& path) {
  if (is_settings(path)) return path;
  fs::path beside = folder_of(path) / "scan.toml";
  std::error_code ignored;
  if (fs::exists(fs::symlink_status(beside, ignored))) return beside;
  return find_file(folder_of(path), "scan.toml");
}

/// Takes from a scanner's record whatever the user's options replace. An option that can neither
/// replace nor adjust it is refused, since it would otherwise be ignored.
void yield_to(const ScanOptions& user, Vendor& vendor) {
  VendorScan& scan = vendor.scan;
  const auto refuse = [&](const std::string& why) {
    throw InputError(vendor.file.string() + " " + why);
  };
  if (user.images) {
    scan.views.reset();
    scan.view_scale.clear();
    scan.flat_strength = nullptr;
  }
  if (user.flat || number_of(user.i0) || (user.i0 && (user.dark || user.images))) {
    scan.flats.reset();
    scan.exposure = nullptr;
  }
  if (user.dark) scan.darks.reset();
  if (scan.exposure && (user.dark || user.images)) {
    refuse("has its own calibration, so --dark and --images need --flat or --i0");
  }

  if (user.arc || user.step || user.angles || user.geometry) scan.angles.clear();
  if (user.geometry) {
    scan.wobble.clear();
    scan.geometry.reset();
  }
  if (!scan.angles.empty() && user.first_angle) {
    const double turn = *user.first_angle - scan.angles.front();
    for (double& angle : scan.angles) angle += turn;
  }
  if (scan.geometry && (user.source_axis || user.source_detector || user.parallel || user.pixel ||
                        user.arc || user.step || user.angles || user.first_angle ||
                        user.axis_column || user.axis_tilt || user.central_row)) {
    refuse("gives the pose of every view, which only --geometry can replace");
  }
  const bool turned = (user.rotate && *user.rotate != scan.options.rotate.value_or(0)) ||
                      user.sinogram.value_or(false);
  if (turned && (scan.exposure || (scan.states_axis && !user.geometry))) {
    refuse("says how its images lie, so --rotate and --sinogram do not apply");
  }
}

/// A gantry's offsets are in mm, so they span other numbers of pixels if the user's pitch differs.
void follow_pitch(const ScanOptions& user, VendorScan& scan, ScanOptions& options) {
  if (!user.pixel || !scan.on_gantry || user.geometry) return;
  const std::array factor{(*scan.options.pixel)[0] / (*user.pixel)[0],
                          (*scan.options.pixel)[1] / (*user.pixel)[1]};
  const Detector detector = *scan.options.detector;
  if (!user.axis_column) {
    options.axis_column =
        std::lerp(detector.middle_column(), *number_of(options.axis_column), factor[0]);
  }
  if (!user.central_row) {
    options.central_row = std::lerp(detector.middle_row(), *options.central_row, factor[1]);
  }
  for (auto& [column, row] : scan.wobble) {
    column *= factor[0];
    row *= factor[1];
  }
}

}  // namespace

Location locate(const fs::path& path, const ScanOptions& given) {
  if (path.empty()) throw InputError("the scan's name is empty");
  check_options(given);
  auto vendor = read_vendor(is_settings(path) ? folder_of(path) : path);
  const auto& format =
      *std::ranges::find_if(scan_formats, [&](const ScanFormat& f) { return f.recognises(path); });
  const Contents contents = vendor ? Contents{.defaults = vendor->scan.options} : format.read(path);
  if (vendor) concerning(vendor->file.string(), [&] { check_options(contents.defaults); });
  if ((contents.named.images && given.images) || (contents.named.geometry && given.geometry)) {
    throw InputError(path.string() + " and " + (contents.named.images ? "--images" : "--geometry") +
                     " contradict each other; give only one of them");
  }

  Location location{settings_for(path), vendor ? vendor->name : std::string(format.name),
                    contents.defaults};
  auto& options = location.options;
  ScanOptions stored;
  if (location.settings) {
    stored = read_scan_toml(*location.settings);
    options = override_options(options, stored);
    if (location.parameters.empty() && !contents.named.images) location.parameters = "scan.toml";
  }
  options = override_options(override_options(options, contents.named), given);
  // Neither has a fault alone, but a stored option can contradict one that does not displace it.
  concerning(location.settings.value_or(path).string(), [&] { check_options(options); });
  if (vendor) {
    const ScanOptions user = override_options(stored, given);
    yield_to(user, *vendor);
    follow_pitch(user, vendor->scan, options);
  }
  location.vendor = std::move(vendor);
  return location;
}

}  // namespace conebeam::scanners
