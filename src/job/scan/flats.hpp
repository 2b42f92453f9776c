#pragma once

#include <span>
#include <vector>

#include "conebeam/open.hpp"
#include "io/scanners/image_source.hpp"
#include "io/scanners/vendor.hpp"

namespace conebeam::job {

/// Returns the mean of the flats, which must have the size of the views. Throws InputError if a
/// flat is saturated. If `records` puts the flats at several times in the scan, `views` is replaced
/// with views that look as if the beam had been that mean throughout. `dark` has a value for each
/// pixel, or one for all.
std::vector<float> read_flat(const scanners::ViewImages& flats,
                             std::span<const scanners::FlatRecord> records,
                             const std::vector<float>& dark, scanners::ViewImages& views,
                             ScanInfo& info);

/// Whether a value is the full scale of an analogue-to-digital converter of 8 bits or more. Some
/// cameras shift their bits up, so that 12 bits end at 65520.
bool is_full_scale(double value);

}  // namespace conebeam::job
