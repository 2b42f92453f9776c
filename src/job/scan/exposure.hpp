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

/// Opens the flats and the darks, and adds their files to `info`, so that they are not taken for
/// views.
ExposureImages open_exposure_images(ScanInfo& info);

/// Returns the exposure that turns the views into line integrals, or nothing if they are line
/// integrals already. If flats were taken at several times in the scan, `views` is replaced with
/// views that are rescaled to the mean flat.
std::optional<Exposure> read_exposure(scanners::ViewImages& views, const ExposureImages& images,
                                      ScanInfo& info);

}  // namespace conebeam::job
