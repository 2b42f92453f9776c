#include "scan/checks.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "conebeam/error.hpp"

namespace conebeam {
namespace {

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
  for (std::size_t pixel = 0; pixel < std::max(exposure.flat.size(), exposure.dark.size());
       ++pixel) {
    if (exposure.flat[pixel % exposure.flat.size()] > exposure.dark[pixel % exposure.dark.size()]) {
      return;
    }
  }
  throw InputError("the flat image (or I0) is nowhere brighter than the dark image");
}

}  // namespace

void validate(const Scan& scan) {
  if (!scan.projections) throw InputError("the scan has no projections");
  const SourceLayout layout = scan.projections->layout();
  const Detector detector = scan.geometry.detector();
  if (layout.views != scan.geometry.view_count() || layout.detector != detector) {
    throw InputError(fmt::format(
        "the projections are {} views of {} x {} pixels, but the geometry has {} of {} x {}",
        layout.views, layout.detector.columns, layout.detector.rows, scan.geometry.view_count(),
        detector.columns, detector.rows));
  }
  if (scan.exposure) validate(*scan.exposure, detector, layout.views);
}

}  // namespace conebeam
