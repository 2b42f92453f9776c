#include "fbp/exposure.hpp"

#include <fmt/format.h>

#include "conebeam/error.hpp"

namespace conebeam {
namespace {

float value_at(const std::vector<float>& image, Index pixel) {
  return image[image.size() == 1 ? 0 : pixel];
}

bool is_alive(const Exposure& exposure, Index pixel) {
  return value_at(exposure.flat, pixel) > value_at(exposure.dark, pixel);
}

}  // namespace

void validate(const Exposure& exposure, Detector detector, Index views) {
  const std::vector<float>& scales = exposure.view_scale;
  if (!scales.empty() && std::ssize(scales) != views) {
    throw InputError(fmt::format("the beam's strength is given for {} views, but there are {}",
                                 scales.size(), views));
  }
  for (std::size_t view = 0; view < scales.size(); ++view) {
    if (std::isnormal(scales[view]) && scales[view] > 0) continue;
    throw InputError(
        fmt::format("the beam's strength in view {} must be positive, not {}", view, scales[view]));
  }
  for (const auto& [name, size] : {std::pair{"flat", std::ssize(exposure.flat)},
                                   std::pair{"dark", std::ssize(exposure.dark)}}) {
    if (size != 1 && size != detector.pixels()) {
      throw InputError(fmt::format("the {} image has {} values, but the views are {} x {}", name,
                                   size, detector.columns, detector.rows));
    }
  }
  for (Index pixel = 0; pixel < detector.pixels(); ++pixel) {
    if (is_alive(exposure, pixel)) return;
  }
  throw InputError("the flat image (or I0) is nowhere brighter than the dark image");
}

std::vector<ViewLight> view_lights(const std::optional<Exposure>& exposure, Index views) {
  std::vector<ViewLight> lights(views);
  if (!exposure || exposure->view_scale.empty()) return lights;
  for (Index view = 0; view < views; ++view) lights[view].gain = 1 / exposure->view_scale[view];
  return lights;
}

BandExposure band_exposure(const std::optional<Exposure>& exposure, Index columns, Range rows) {
  return region_exposure(exposure, columns, rows, {0, columns});
}

BandExposure region_exposure(const std::optional<Exposure>& exposure, Index columns, Range rows,
                             Range part) {
  if (!exposure) return {};
  BandExposure band{std::vector<float>(rows.size() * part.size()),
                    std::vector<float>(rows.size() * part.size())};
  Index k = 0;
  for (Index start = rows.begin * columns; start < rows.end * columns; start += columns) {
    for (Index pixel = start + part.begin; pixel < start + part.end; ++pixel, ++k) {
      band.dark[k] = value_at(exposure->dark, pixel);
      band.gain[k] =
          is_alive(*exposure, pixel) ? 1 / (value_at(exposure->flat, pixel) - band.dark[k]) : 0;
    }
  }
  return band;
}

}  // namespace conebeam
