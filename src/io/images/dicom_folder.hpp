#pragma once

#include "io/images/dicom.hpp"

namespace conebeam::images::dicom {

/// The slices among some DICOM files, each with its header. There is at least one. `path` is for
/// messages.
std::vector<std::pair<Path, Header>> choose_slices(const Path& path,
                                                   const std::vector<Path>& files);

}  // namespace conebeam::images::dicom
