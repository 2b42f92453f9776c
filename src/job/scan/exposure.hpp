#pragma once

#include <optional>

#include "conebeam/open.hpp"
#include "io/scanners/image_source.hpp"

namespace conebeam::job {

/// The images of --flat and --dark.
struct ExposureImages {
  std::optional<scanners::ViewImages> flats;
  std::optional<scanners::ViewImages> darks;
};

/// Opens them, and adds their files to `info`, so that they can be kept out of the views.
ExposureImages open_exposure_images(ScanInfo& info);

/// How to turn the views into line integrals; nothing if they are already.
std::optional<Exposure> read_exposure(const scanners::ViewImages& views,
                                      const ExposureImages& images, ScanInfo& info);

}  // namespace conebeam::job
