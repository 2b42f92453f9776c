#pragma once

#include "io/images/dicom.hpp"

namespace conebeam::images::dicom {

/// Picks the slices among some DICOM files, and returns each with its header. The result is never
/// empty. `path` is for messages.
std::vector<std::pair<Path, Header>> choose_slices(const Path& path,
                                                   const std::vector<Path>& files);

}  // namespace conebeam::images::dicom
