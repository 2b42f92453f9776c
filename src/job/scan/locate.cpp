#include "job/scan/locate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "io/text.hpp"
#include "job/options/scan_toml.hpp"
#include "job/options/table.hpp"
#include "job/scan/in_memory.hpp"

namespace conebeam::job {
namespace {

namespace fs = std::filesystem;
using scanners::find_file, scanners::gives_angles, scanners::Vendor, scanners::VendorScan;

/// The options that follow from a scan's path alone.
struct Contents {
  ScanOptions named;  ///< What the user meant by naming the path. This overrides the scan.toml.
  /// What the path implies, or a scanner records. The scan.toml overrides these options.
  ScanOptions defaults;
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

bool is_toml(const fs::path& path) { return !is_folder(path) && has_extension(path, ".toml"); }

/// The kinds of path that can be given as a scan. The first entry that recognises a path reads it.
/// Scanners' own formats are tried before these, and have their table in vendor.cpp.
constexpr auto scan_formats = std::to_array<ScanFormat>({
    {"", is_folder, [](const fs::path& path) { return Contents{.defaults = {.images = path}}; }},

    {"geometry", [](const fs::path& path) { return has_extension(path, ".xml .txt .csv .tsv"); },
     [](const fs::path& path) { return Contents{.named = {.geometry = path}}; }},
    {"", [](const fs::path&) { return true; },
     [](const fs::path& path) { return Contents{.named = {.images = path}}; }},
});

std::optional<fs::path> toml_for(const fs::path& path) {
  if (is_toml(path)) return path;
  fs::path beside = folder_of(path) / "scan.toml";
  std::error_code ignored;
  if (fs::exists(fs::symlink_status(beside, ignored))) return beside;
  return find_file(folder_of(path), "scan.toml");
}

/// Rescales a gantry's detector offsets if the user gives another pitch. The scanner states them in
/// mm, so they then span a different number of pixels.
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

/// If the user gives distances, drops the scanner's propagation distance, and recomputes any pitch
/// that was derived from the scanner's distances.
void follow_distances(const ScanOptions& user, const VendorScan& scan, ScanOptions& options) {
  if (scan.pixel_at && !user.pixel && (user.source_axis || user.source_detector || user.parallel)) {
    const bool cone = options.source_axis && options.source_detector;
    options.pixel = scan.pixel_at(cone ? *options.source_detector / *options.source_axis : 1);
  }
  if ((user.source_axis || user.source_detector) && !user.by_name.contains("propagation")) {
    options.by_name.erase("propagation");
  }
}

/// Prepares a scanner's record of a helical scan. The sign of the feed is unknown until the views
/// are read, and the views at the ends of the helix may see nothing but air.
void expect_helix(VendorScan& scan) {
  scan.options.feed = scan.travel->feed;
  scan.air = Interval{1, HUGE_VAL};
}

/// Whether a scanner's value for an option means the same when the user states it. Others, such as
/// --images or --step, would displace what only the scanner's own files can say.
bool can_be_restated(const OptionInfo& option, const VendorScan& record) {
  if (option.group == "Images" || option.group == "Exposure") return false;
  if (option.group != "Geometry") return true;
  constexpr std::array angles{"arc", "step", "angles", "first-angle"};
  return !record.geometry && std::ranges::find(angles, option.name) == angles.end();
}

const ScanFormat& format_of(const fs::path& path) {
  return *std::ranges::find_if(scan_formats, [&](const auto& f) { return f.recognises(path); });
}

/// Where the images or the scanner's own files are. A scan.toml may name another place, but that
/// counts only if the user named the scan.toml or its folder.
fs::path place_of(const fs::path& path, const ScanToml& stored) {
  if (!stored.scan || !(is_toml(path) || is_folder(path))) {
    return is_toml(path) ? folder_of(path) : path;
  }
  if (is_toml(*stored.scan)) {
    throw InputError(fmt::format("{}: scan: must name images or a scanner's files, not {}",
                                 path.string(), stored.scan->string()));
  }
  return *stored.scan;
}

/// The scan.toml beside some views, unless it is one that the location has already.
std::optional<fs::path> other_toml(const fs::path& images, const Location& location) {
  auto file = toml_for(images);
  std::error_code ignored;
  for (const auto& known : {location.toml, location.own_toml}) {
    if (file && known && fs::equivalent(*file, *known, ignored)) return {};
  }
  return file;
}

/// Merges the options of the scan.toml beside the views of --images under the `stored` ones. If the
/// two files disagree, that is a warning when the user named the first file. When both were merely
/// found in folders it is a doubt, since only the user can choose.
void adopt_images_toml(bool is_named, Location& location, ScanOptions& stored, ScanOptions& given) {
  const fs::path& file = *location.images_toml;
  ScanOptions own = read_scan_toml(file).options;
  if (own.images && is_folder(*given.images)) given.images = own.images;
  location.notes.push_back(file.string() + " lies with the views of --images, and is read too");
  const auto is_open = [&](const OptionInfo& option) {
    return acts_on_opening(option) && option.name != "images";
  };
  const auto disputed = differing_options(select_options(override_options(own, given), is_open),
                                          override_options(stored, given));
  if (!disputed.empty()) {
    location.warnings.push_back(
        {fmt::format("{} and {} disagree on {}, and the first is followed", location.toml->string(),
                     file.string(), fmt::join(disputed, ", ")),
         "give those options, or name the views' own folder as the scan",
         is_named ? Severity::warning : Severity::doubt});
  }
  stored = override_options(std::move(own), stored);
}

}  // namespace

void apply_user_overrides(const ScanOptions& user, Vendor& vendor) {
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
  if (user.flat || user.i0 || user.i0_factors) scan.open_beam = scanners::OpenBeam::stated;
  if (scan.exposure && (user.dark || user.images)) {
    refuse("has its own calibration, so --dark and --images need --flat or --i0");
  }

  if (gives_angles(user)) scan.angles.clear();
  if (user.geometry) {
    scan.questions.clear();
    scan.wobble.clear();
    scan.geometry.reset();
    scan.travel.reset();
  }
  if (scan.travel && !scan.travel->feed && !user.feed && !scan.refusal) {
    scan.refusal = scan.travel->subject + scan.travel->obstacle +
                   "; give a helix's --feed, or each view's pose with --geometry";
  }
  if (user.laminography && scan.alignment) scan.alignment->elevation = 0;
  if (!scan.angles.empty() && user.first_angle) {
    const double turn = *user.first_angle - scan.angles.front();
    for (double& angle : scan.angles) angle += turn;
  }
  if (scan.geometry &&
      (user.source_axis || user.source_detector || user.parallel || user.pixel || user.arc ||
       user.step || user.angles || user.first_angle || user.axis_column || user.axis_tilt ||
       user.central_row || user.feed || user.detector_radius || user.laminography)) {
    refuse("gives the pose of every view, which only --geometry can replace");
  }
  const bool turned = (user.rotate && *user.rotate != scan.options.rotate.value_or(0)) ||
                      user.sinogram.value_or(false);
  if (turned && (scan.exposure || (scan.states_axis && !user.geometry))) {
    refuse("says how its images lie, so --rotate and --sinogram do not apply");
  }
  if (turned) {
    scan.axis_guess.reset();
    scan.axis_hints.clear();
  }
  if (user.images || user.sinogram.value_or(false)) scan.flat_records.clear();
  if (scan.unknown_beam && !user.parallel && !user.source_detector && !user.geometry) {
    scan.refuse(vendor.file,
                *scan.unknown_beam + "; give --parallel, or --source-axis and --source-detector");
  }
  for (const auto& [diagnostic, is_cured_by] : std::exchange(scan.curable, {})) {
    if (!is_cured_by(user)) scan.warnings.push_back(diagnostic);
  }
}

Location locate(const fs::path& path, ScanOptions given, const OptionsHook& on_options,
                VendorCache* cache) {
  if (path.empty()) throw InputError("the scan's name is empty");
  check_options(given);
  Location location{.toml = toml_for(path)};
  ScanToml stored = location.toml ? read_scan_toml(*location.toml) : ScanToml{};
  const fs::path place = place_of(path, stored);
  location.own_toml = toml_for(place);
  if (given.images) {
    location.images_toml = other_toml(*given.images, location);
    if (location.images_toml) adopt_images_toml(is_toml(path), location, stored.options, given);
  } else if (stored.options.images && !stored.scan) {
    // The second scan.toml is not read, because that would change the meaning of existing files.
    if (const auto unread = other_toml(*stored.options.images, location)) {
      location.notes.push_back(fmt::format("{} names the views, so {} beside them is not read",
                                           location.toml->string(), unread->string()));
    }
  }
  if (on_options) on_options(stored.options);

  auto vendor =
      cache != nullptr && cache->searched
          ? cache->vendor
          : scanners::read_vendor(place, given.entry ? given.entry : stored.options.entry);
  if (cache != nullptr) *cache = {true, vendor};
  if (vendor && vendor->scan.travel) expect_helix(vendor->scan);
  Contents contents =
      vendor ? Contents{.defaults = vendor->scan.options} : format_of(place).read(place);
  if (vendor) concerning(vendor->file.string(), [&] { check_options(contents.defaults); });
  // If a scan.toml gave the path, the options may override it, as they do the rest of that file.
  if (place != path) contents = {.defaults = override_options(contents.defaults, contents.named)};
  if ((contents.named.images && given.images) || (contents.named.geometry && given.geometry)) {
    throw InputError(path.string() + " and " + (contents.named.images ? "--images" : "--geometry") +
                     " contradict each other; give only one of them");
  }
  location.parameters = vendor ? vendor->name : format_of(path).name;
  if (location.toml && location.parameters.empty() && !contents.named.images) {
    location.parameters = "scan.toml";
  }

  ScanOptions& options = location.options;
  options = contents.defaults;
  for (const ScanOptions* upper : {&stored.options, &contents.named, &given}) {
    options = override_options(std::move(options), *upper);
  }
  // Each source has been checked alone, but options from two of them can still contradict each
  // other.
  concerning(location.toml.value_or(path).string(), [&] { check_options(options); });
  location.settings = {.scan = place, .options = options};
  if (vendor) {
    const ScanOptions& user = location.user = override_options(stored.options, given);
    apply_user_overrides(user, *vendor);
    if (user.geometry) options.patient_position = user.patient_position;
    follow_pitch(user, vendor->scan, options);
    follow_distances(user, vendor->scan, options);
    const auto restated = [&](const OptionInfo& o) { return can_be_restated(o, vendor->scan); };
    location.settings.options = override_options(select_options(options, restated), user);
  }
  location.vendor = std::move(vendor);
  return location;
}

}  // namespace conebeam::job
