#include "job/scan/shifts.hpp"

#include <fmt/format.h>

#include <cmath>

#include "conebeam/alignment.hpp"
#include "conebeam/error.hpp"
#include "conebeam/orbit.hpp"
#include "io/text.hpp"
#include "job/scan/axis.hpp"
#include "job/scan/on_root.hpp"

namespace conebeam {

template <class Archive>
void serialize(Archive& archive, FoundShifts& f) {
  archive(f.shifts, f.evidence, f.misfit, f.obstacle);
}

namespace job {
namespace {

/// Shifts of less than this, as a root mean square in pixels, blur a volume too little to see.
constexpr double least_visible_shift = 0.4;

/// Under --auto, the shifts must leave no more than this share of the misfit.
constexpr double most_misfit = 0.8;

constexpr std::array<const char*, 2> ways{"columns", "rows"};

bool shows_movement(const FoundShifts& found) {
  return std::hypot(found.evidence[0].clear, found.evidence[1].clear) >= least_visible_shift &&
         found.misfit <= most_misfit;
}

/// Under --auto, the whole search is made only if the quick test shows movement, and a search that
/// cannot be made does not stop the job.
FoundShifts search(const Scan& scan, const ScanOptions& options, bool asked) {
  if (asked) return concerning("--align", [&] { return find_shifts(scan, search_of(options)); });
  try {
    FoundShifts probed = probe_shifts(scan, search_of(options));
    return shows_movement(probed) ? find_shifts(scan, search_of(options)) : probed;
  } catch (const InputError& fault) {
    return {.obstacle = fault.what()};
  }
}

FoundShifts search_on_root(const Scan& scan, const ScanOptions& options, bool asked,
                           Cluster* cluster) {
  return on_root(cluster, [&] { return search(scan, options, asked); });
}

std::vector<Shift> rounded_shifts(std::vector<Shift> shifts) {
  for (Shift& shift : shifts) {
    for (double& value : shift) value = rounded(value);
  }
  return shifts;
}

double mean_of(const std::vector<Shift>& shifts, int way, int power) {
  double sum = 0;
  for (const Shift& shift : shifts) sum += std::pow(shift[way], power);
  return sum / double(shifts.size());
}

void note_shifts(const FoundShifts& found, ScanInfo& info) {
  std::vector<std::string> sizes;
  std::vector<std::string> limits;
  for (const int way : {0, 1}) {
    const ShiftEvidence& evidence = found.evidence[way];
    if (!evidence.measured) {
      limits.push_back(fmt::format("shifts in {} are not applied, since the views do not show them",
                                   ways.at(way)));
      continue;
    }
    sizes.push_back(fmt::format("{:.2f} {}, to within about {:.2f}",
                                std::sqrt(mean_of(found.shifts, way, 2)), ways.at(way),
                                evidence.uncertainty));
    if (evidence.left_out < 0.1) continue;
    limits.push_back(fmt::format(
        "further shifts of {:.2f} {} are not applied, since noise, hardening or truncation may "
        "account for them",
        evidence.left_out, ways.at(way)));
  }
  info.notes.push_back(
      fmt::format("the views are aligned; their typical shift is {}", fmt::join(sizes, ", and ")));
  info.notes.insert(info.notes.end(), limits.begin(), limits.end());
}

/// Returns true if no shifts are to be applied, and then adds the reason to `info`.
bool rejects_shifts(const FoundShifts& found, bool asked, ScanInfo& info) {
  if (!found.obstacle.empty() && asked) {
    info.warnings.push_back({"the views cannot be aligned: " + found.obstacle,
                             "leave out --align, or give known shifts with --shifts",
                             Severity::doubt});
  } else if (!found.obstacle.empty()) {
    info.notes.push_back("the views are not aligned: " + found.obstacle);
  } else if (!asked && !shows_movement(found)) {
    info.notes.push_back(fmt::format(
        "the views are not aligned: they show no clear drift or jitter of {} pixels or more",
        least_visible_shift));
  } else {
    return false;
  }
  return true;
}

bool seeks_column(const ScanInfo& info) {
  const ScanOptions& options = info.options;
  return is_auto(options.axis_column) || info.axis_unstated ||
         (options.automatic.value_or(false) && !options.axis_column && !options.geometry);
}

bool seeks_axis(const ScanInfo& info) {
  const ScanOptions& options = info.options;
  return seeks_column(info) || is_auto(options.axis_tilt) || options.automatic.value_or(false) ||
         options.direction == RotationSense::automatic;
}

/// Whether two geometries of a scan put the axis or turn the views differently enough to matter.
bool differ(const Geometry& a, const Geometry& b) {
  const Orbit first = analyse_orbit(a);
  const Orbit second = analyse_orbit(b);
  const double lean = std::tan(radians(first.axis_tilt - second.axis_tilt));
  return std::abs(first.axis_column - second.axis_column) > least_visible_shift ||
         std::abs(lean) * a.detector().middle_row() > least_visible_shift ||
         norm(a.views().back().source - b.views().back().source) > 0;
}

/// A scan's state before its axis is settled.
struct StateBeforeAxisSearch {
  Geometry geometry;
  ScanInfo info;
  std::optional<scanners::Vendor> vendor;
};

/// Settles the axis from the start, for views with known shifts.
void settle_axis_again(Scan& scan, ScanInfo& info, const std::optional<ScanFiles>& files,
                       StateBeforeAxisSearch before, const std::vector<Shift>& shifts) {
  scan.geometry = shifted(before.geometry, shifts);
  info = std::move(before.info);
  if (!files) return settle_axis(scan, info, files);
  files->location.vendor = std::move(before.vendor);
  scanners::ImageFacts images = files->images;
  images.shifts = shifts;
  settle_axis(scan, info, ScanFiles{files->location, images, files->flats});
}

}  // namespace

void settle_axis_and_shifts(Scan& scan, ScanInfo& info, const std::optional<ScanFiles>& files,
                            Cluster* cluster) {
  const ScanOptions& options = info.options;
  const bool asked = options.align.value_or(false);
  // Poses account for any shifts as well.
  const bool posed = options.poses || options.motion == Motion::rigid;
  if (!asked && (options.align || options.shifts || posed || !options.automatic.value_or(false))) {
    return settle_axis(scan, info, files);
  }
  info.settings.options.align.reset();
  StateBeforeAxisSearch before{scan.geometry, info, files ? files->location.vendor : std::nullopt};
  settle_axis(scan, info, files);
  FoundShifts found = search_on_root(scan, options, asked, cluster);
  if (rejects_shifts(found, asked, info)) return;
  found.shifts = rounded_shifts(std::move(found.shifts));
  scan.geometry = shifted(scan.geometry, found.shifts);

  if (seeks_axis(before.info)) {
    // A shift that all views share is the same as a change of the axis's column, so it is left to
    // the search for the axis.
    const double shared = seeks_column(before.info) ? mean_of(found.shifts, 0, 1) : 0;
    for (Shift& shift : found.shifts) shift[0] -= shared;
    found.shifts = rounded_shifts(std::move(found.shifts));
    const Geometry aligned = scan.geometry;
    settle_axis_again(scan, info, files, std::move(before), found.shifts);
    if (differ(aligned, scan.geometry)) {
      const auto more = rounded_shifts(search_on_root(scan, options, true, cluster).shifts);
      scan.geometry = shifted(scan.geometry, more);
      for (std::size_t view = 0; view < more.size(); ++view) {
        for (const int way : {0, 1}) found.shifts[view][way] += more[view][way];
      }
    }
  }
  note_shifts(found, info);
  info.settings.shifts = rounded_shifts(std::move(found.shifts));
}

}  // namespace job
}  // namespace conebeam
