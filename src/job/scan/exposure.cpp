#include "job/scan/exposure.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "conebeam/calibration.hpp"
#include "io/scanners/view_pieces.hpp"
#include "io/text.hpp"
#include "job/scan/adjust.hpp"
#include "job/scan/flats.hpp"
#include "job/scan/measure.hpp"
#include "scan/pixel_meaning.hpp"
#include "support/pieces.hpp"

namespace conebeam::job {

using scanners::open_view_images, scanners::ViewImages;

namespace {

void require_same_size(const ViewImages& frames, const ViewImages& views) {
  const SourceLayout layout = frames.source->layout();
  const Detector detector = views.source->layout().detector;
  if (layout.detector != detector) {
    throw InputError(fmt::format("{} has {} x {} pixels, but {} has {} x {}", frames.first_file(),
                                 layout.detector.columns, layout.detector.rows, views.first_file(),
                                 detector.columns, detector.rows));
  }
}

/// The open beam's level, from the pixels that see only air in a few of the views.
float estimate_i0(const ViewImages& views, const Exposure& exposure, ScanInfo& info) {
  constexpr Index samples = 13;
  Scan scan{*info.geometry, views.source, exposure};
  const FoundExposure found = concerning(views.name, [&] {
    const Index step = divide_up(scan.geometry.view_count(), samples);
    return find_exposure(every_nth_view(std::move(scan), step), limits_of(info.options));
  });
  const float i0 = found.exposure.flat.front();
  if (info.options.input != PixelMeaning::intensities && !views.intensities &&
      PixelLevels(*views.source).look_like_line_integrals()) {
    info.warnings.push_back(
        {"the integer images of " + views.name +
             " would be read as intensities, but are dark at the edges, as line integrals are",
         "say which they are with --input line-integrals or --input intensities", Severity::doubt});
  } else if (is_full_scale(std::round(i0))) {
    info.warnings.push_back(
        {fmt::format(
             "no --flat or --i0 was given, and the open beam reads {:.0f}, as if it saturated "
             "the detector",
             i0),
         "give its true level with --i0", Severity::doubt});
  } else if (found.saw_air) {
    info.notes.push_back(fmt::format(
        "no --flat or --i0 was given, so I0 is taken as {:.6g} from the pixels that see air", i0));
  } else if (has_limited_angle(*info.geometry)) {
    info.warnings.push_back(
        {fmt::format(
             "no pixels see air, so I0 is taken as {:.6g} from the brightest. From so short "
             "an arc, the values only compare with each other in any case",
             i0),
         "give --flat or --i0 if the open beam is known"});
  } else {
    info.warnings.push_back(
        {fmt::format("no --flat or --i0 was given, and no pixels see air steadily, so the "
                     "brightest ones, at {:.6g}, may lie behind the object",
                     i0),
         "give --flat or --i0, or else --input line-integrals if that is what the images hold",
         Severity::doubt});
  }
  return i0;
}

/// Whether the views hold intensities. Floats are taken as line integrals unless the files or the
/// options say otherwise. Under --auto, floats that are bright at the edges are intensities too,
/// and estimate_i0() raises a doubt if those edges then prove not to be air.
bool holds_intensities(const ViewImages& views, ScanInfo& info) {
  if (views.intensities || info.options.input == PixelMeaning::intensities) return true;
  if (views.type != PixelType::float32 && views.type != PixelType::float64) return true;
  if (info.options.automatic != true || !PixelLevels(*views.source).are_bright_at_the_edges()) {
    return false;
  }
  info.notes.push_back("the floating-point images of " + views.name +
                       " are bright at the edges, so they are read as intensities");
  return true;
}

/// Whether the flat is brighter than the dark in most pixels. A few dead pixels are repaired later,
/// but if most are dead, the files are the wrong ones.
bool mostly_lit(const Exposure& exposure) {
  const auto& [flat, dark, view_scale] = exposure;
  const std::size_t pixels = std::max(flat.size(), dark.size());
  std::size_t lit = 0;
  for (std::size_t i = 0; i < pixels; ++i) lit += flat[i % flat.size()] > dark[i % dark.size()];
  return 2 * lit > pixels;
}

}  // namespace

ExposureImages open_exposure_images(ScanInfo& info) {
  const auto open_frames = [&](const std::string& option,
                               const auto& pattern) -> std::optional<ViewImages> {
    if (!pattern) return {};
    auto frames = concerning(
        option, [&] { return open_view_images(*pattern, info.options, {.series = false}); });
    const auto files = frames.stack->all_files();
    info.files.insert(info.files.end(), files.begin(), files.end());
    info.notes.push_back(fmt::format("{}: the mean of {} from {}", option,
                                     frames.source->layout().views, frames.name));
    return frames;
  };
  return {open_frames("--flat", info.options.flat), open_frames("--dark", info.options.dark)};
}

std::optional<Exposure> read_exposure(ViewImages& views, const ExposureImages& images,
                                      ScanInfo& info) {
  Exposure exposure;
  std::string flat_name = "--i0";
  if (images.flats) require_same_size(*images.flats, views);
  if (images.darks) {
    require_same_size(*images.darks, views);
    exposure.dark = scanners::mean_frame(*images.darks->source);
  }
  if (images.flats) {
    exposure.flat = read_flat(*images.flats, images.flat_records, exposure.dark, views, info);
    flat_name = images.flats->name;
  } else if (is_auto(info.options.i0)) {
    // The flat is measured once the views can be read as a scan.
    return exposure;
  } else if (const auto i0 = number_of(info.options.i0)) {
    exposure.flat = {float(*i0)};
  } else if (holds_intensities(views, info)) {
    exposure.flat = {estimate_i0(views, exposure, info)};
    info.settings.options.i0 = exposure.flat.front();
    flat_name = views.name;
  } else if (images.darks) {
    throw InputError("--dark needs --flat or --i0: without them, the floating-point images of " +
                     views.name + " are line integrals");
  } else {
    const PixelLevels levels(*views.source);
    if (levels.look_negated()) {
      info.warnings.push_back(
          {"the floating-point images of " + views.name + " are negative, as ln(I / I0) is",
           "negate them or, if they are meant so, give --input line-integrals", Severity::doubt});
    } else if (levels.look_like_intensities()) {
      info.warnings.push_back({"the floating-point images of " + views.name +
                                   " would be read as line integrals, but look like intensities",
                               "give --flat, --i0 (1 for transmission) or --input intensities, or "
                               "else --input line-integrals",
                               Severity::doubt});
    }
    return {};
  }

  if (!mostly_lit(exposure)) {
    throw InputError(fmt::format("the open beam of {} is no brighter than {} in most pixels",
                                 flat_name, images.darks ? images.darks->name : "0"));
  }
  return exposure;
}

}  // namespace conebeam::job
