#include "job/scan/open_beam.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "conebeam/open_beam.hpp"
#include "io/scanners/i0_factors.hpp"
#include "io/text.hpp"

namespace conebeam::job {
namespace {

FoundExposure measure_source(const Scan& scan, const ScanInfo& info) {
  return concerning("--i0 auto", [&] { return find_exposure(scan, limits_of(info.options)); });
}

void apply_found_exposure(Scan& scan, ScanInfo& info, FoundExposure found) {
  auto& [exposure, saw_air] = found;
  const std::string i0 = exposure.flat.size() > 1 ? "the scanner's flat"
                                                  : fmt::format("{:.6g}", exposure.flat.front());
  if (saw_air && exposure.view_scale.empty()) {
    info.notes.push_back(fmt::format(
        "I0 is {} throughout, since no pixels stay clear for long enough to follow it", i0));
  } else if (saw_air) {
    const auto [least, most] = std::ranges::minmax(exposure.view_scale);
    info.notes.push_back(fmt::format("I0 is {}, times {:.1f}% to {:.1f}% view by view", i0,
                                     100 * least, 100 * most));
  } else {
    info.warnings.push_back(
        {fmt::format("--i0 auto: no pixels see air steadily, so I0 is taken as {} throughout: "
                     "values may be offset, and any drift remains",
                     i0),
         "give --flat or a number for --i0", Severity::doubt});
  }

  Settings& settings = info.settings;
  settings.options.i0.reset();
  if (exposure.flat.size() == 1) settings.options.i0 = exposure.flat.front();
  settings.i0_factors = exposure.view_scale;
  // The scanner's own factors have been discarded. Saving factors of 1 keeps them from returning
  // when the job is repeated.
  if (exposure.view_scale.empty() && !scan.exposure->view_scale.empty()) {
    settings.i0_factors.assign(scan.exposure->view_scale.size(), 1);
  }
  scan.exposure = std::move(exposure);
}

/// Checks an open beam that a scanner's files do not state against the air in the views.
void check_open_beam(Scan& scan, ScanInfo& info, const scanners::Vendor& vendor) {
  constexpr double tolerance = 0.02;
  // The search ignores the readings of the ionisation chamber, so it finds the level for their
  // mean.
  FoundExposure found = concerning(vendor.file.string(),
                                   [&] { return find_exposure(scan, limits_of(info.options)); });
  const double usual = scan.exposure->flat.front();
  const double seen = found.exposure.flat.front();
  if (std::abs(seen / usual - 1) < tolerance) return;
  if (found.saw_air && vendor.scan.open_beam == scanners::OpenBeam::nominal) {
    return apply_found_exposure(scan, info, std::move(found));
  }
  info.warnings.push_back(
      {fmt::format("{} comes with no air scan, and the views are as bright as {:.6g} where the "
                   "usual open beam is {:.6g}, so the values would be offset",
                   vendor.file.string(), seen, usual),
       "give an air scan with --flat or, if there was no bowtie filter, the open beam with --i0",
       Severity::doubt});
}

void apply_factors(Scan& scan, ScanInfo& info, std::span<const std::filesystem::path> view_files) {
  const std::filesystem::path& file = *info.options.i0_factors;
  if (!scan.exposure) {
    throw InputError(
        "--i0-factors needs --flat or --i0: without them, the views are line integrals");
  }
  const std::vector<float> factors = concerning(
      file.string(), [&] { return scanners::parse_i0_factors(read_text(file), view_files); });
  if (std::ssize(factors) != scan.geometry.view_count()) {
    throw InputError(fmt::format("{} has {} factors, but the scan has {} views", file.string(),
                                 factors.size(), scan.geometry.view_count()));
  }
  scan.exposure->view_scale = info.settings.i0_factors = factors;
}

void record_drift(ScanInfo& info, const std::vector<float>& scales) {
  const auto [least, most] = std::ranges::minmax(scales);
  info.notes.push_back(fmt::format(
      "the source drifts, so the open beam is scaled by {:.1f}% to {:.1f}% view by view",
      100 * least, 100 * most));
  info.settings.i0_factors = scales;
}

/// Gives each view its own flat, if that removes at least `least_gain` of the views' unevenness.
void use_dynamic_flats(Scan& scan, ScanInfo& info,
                       const std::shared_ptr<const ProjectionSource>& flats, double least_gain) {
  DynamicFlats found = fit_dynamic_flats(scan, flats, {least_gain, limits_of(info.options)});
  info.notes.push_back(std::move(found.note));
  if (found.components > 0) info.settings.options.dynamic_flats = true;
  const std::vector<float>& scales = found.scan.exposure->view_scale;
  if (scales != scan.exposure->view_scale) record_drift(info, scales);
  scan = std::move(found.scan);
}

/// Tries dynamic flats under --auto. Returns whether the fit could be made, in which case any drift
/// of the source has been corrected too.
bool try_dynamic_flats(Scan& scan, ScanInfo& info,
                       const std::shared_ptr<const ProjectionSource>& flats) try {
  constexpr double clear_gain = 0.05;
  use_dynamic_flats(scan, info, flats, clear_gain);
  return true;
} catch (const InputError& obstacle) {
  info.notes.push_back(std::string("dynamic flats are not used: ") + obstacle.what());
  return false;
}

/// Returns each view's factor on an open beam that was given as one number. If the measured air
/// comes within a tenth of that number, the factors make the air read 0. Otherwise the measured
/// pixels may not be air, so the given number stays as the mean.
std::vector<float> drift_factors(const Exposure& given, Exposure found) {
  const double dark = std::reduce(given.dark.begin(), given.dark.end(), 0.0) /
                      double(std::max<std::size_t>(given.dark.size(), 1));
  const auto level = float((found.flat.front() - dark) / (given.flat.front() - dark));
  const auto [least, most] = std::ranges::minmax(found.view_scale);
  if (level * most > 0.9 && level * least < 1.1) {
    for (float& scale : found.view_scale) scale *= level;
  }
  return std::move(found.view_scale);
}

/// Corrects any drift of the source under --auto. An open beam that was given is scaled in each
/// view. One that was only estimated from a few views is replaced by the level from all views.
void correct_any_drift(Scan& scan, ScanInfo& info) {
  std::optional<Exposure> drifting =
      concerning("--auto", [&] { return find_drift(scan, limits_of(info.options)); });
  if (!drifting) {
    info.notes.emplace_back("no drift of the source is seen, so all views share one open beam");
  } else if (info.settings.options.i0 && !info.options.i0) {
    apply_found_exposure(scan, info, {std::move(*drifting), true});
  } else {
    Exposure& given = *scan.exposure;
    given.view_scale = given.flat.size() == 1 ? drift_factors(given, std::move(*drifting))
                                              : std::move(drifting->view_scale);
    record_drift(info, given.view_scale);
  }
}

}  // namespace

void settle_open_beam(Scan& scan, ScanInfo& info, const std::optional<ScanFiles>& files) {
  if (info.options.i0_factors) {
    apply_factors(scan, info, files ? files->images.files : std::vector<std::filesystem::path>());
  }
  const auto flats = files ? files->flats : nullptr;
  const ScanOptions& options = info.options;
  const bool automatic = options.automatic.value_or(false) && scan.exposure;
  bool followed = options.dynamic_flats.value_or(false);
  if (followed) {
    concerning("--dynamic-flats", [&] { use_dynamic_flats(scan, info, flats, 0); });
  } else if (automatic && flats && !options.dynamic_flats) {
    followed = try_dynamic_flats(scan, info, flats);
  }
  if (is_auto(options.i0)) {
    apply_found_exposure(scan, info, measure_source(scan, info));
    followed = true;
  }
  if (files && files->location.vendor && scan.exposure) {
    const scanners::Vendor& vendor = *files->location.vendor;
    if (vendor.scan.open_beam != scanners::OpenBeam::stated) check_open_beam(scan, info, vendor);
  }
  if (automatic && !followed && scan.exposure->view_scale.empty()) correct_any_drift(scan, info);
}

}  // namespace conebeam::job
