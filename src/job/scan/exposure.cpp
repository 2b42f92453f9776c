#include "job/scan/exposure.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "io/scanners/view_pieces.hpp"
#include "io/text.hpp"
#include "job/scan/flats.hpp"

namespace conebeam::job {

using scanners::open_view_images, scanners::sampled_rows, scanners::ViewImages;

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

float quantile(std::vector<float> values, double fraction) {
  const auto nth = values.begin() + Index(fraction * double(values.size() - 1));
  std::ranges::nth_element(values, nth);
  return *nth;
}

/// The brightest pixels of a few views, short of the very brightest, which are hot or noisy.
float estimate_i0(const ProjectionSource& source) {
  constexpr Index samples = 5;
  std::vector<float> bright(samples);
  for (Index i = 0; i < samples; ++i) {
    bright[i] = quantile(sampled_rows(source, i * source.layout().views / samples), 0.98);
  }
  return quantile(bright, 0.5);
}

/// An object raises line integrals and lowers intensities, and rarely lies at both ends of a row.
bool looks_like_intensities(const ProjectionSource& source) {
  const std::vector<float> view = sampled_rows(source, source.layout().views / 2);
  const Index columns = source.layout().detector.columns;
  const Index rows = std::ssize(view) / columns;
  double left = 0;
  double right = 0;
  for (Index row = 0; row < rows; ++row) {
    left += view[row * columns];
    right += view[(row + 1) * columns - 1];
  }
  const double mean_column = std::accumulate(view.begin(), view.end(), 0.0) / double(columns);
  return std::min(left, right) > 1.01 * mean_column && quantile(view, 0.02) > 0;
}

/// A few dead pixels are mended later. When most are dead, the files are the wrong ones.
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
  const PixelType type = views.type;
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
  } else if (views.intensities || (type != PixelType::float32 && type != PixelType::float64)) {
    exposure.flat = {estimate_i0(*views.source)};
    info.settings.options.i0 = exposure.flat.front();
    flat_name = views.name;
    info.warnings.push_back(
        {fmt::format(
             "no --flat or --i0 was given, so I0 is taken as {:.6g} from the brightest pixels",
             exposure.flat.front()),
         "give one of them unless those pixels show the open beam, or values will be offset",
         Severity::doubt});
  } else if (images.darks) {
    throw InputError("--dark needs --flat or --i0: without them, the floating-point images of " +
                     views.name + " are line integrals");
  } else {
    if (looks_like_intensities(*views.source)) {
      info.warnings.push_back(
          {"the floating-point images of " + views.name +
               " are read as line integrals, but are bright at the edges as intensities are",
           "give --flat or --i0 (1 for transmission) if that is what they hold", Severity::doubt});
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
