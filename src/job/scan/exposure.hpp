#pragma once

#include <optional>
#include <vector>

#include "conebeam/open.hpp"
#include "io/scanners/image_source.hpp"
#include "io/scanners/vendor.hpp"

namespace conebeam::job {

/// The images of --flat and --dark.
struct ExposureImages {
  std::optional<scanners::ViewImages> flats;
  std::optional<scanners::ViewImages> darks;
  std::vector<scanners::FlatRecord> flat_records{};  ///< One for each flat, or none.
};

/// Opens them, and adds their files to `info`, so that they can be kept out of the views.
ExposureImages open_exposure_images(ScanInfo& info);

/// How to turn the views into line integrals; nothing if they are already. If flats were taken at
/// several times in the scan, the views are replaced with ones that suit the mean flat.
std::optional<Exposure> read_exposure(scanners::ViewImages& views, const ExposureImages& images,
                                      ScanInfo& info);

}  // namespace conebeam::job
