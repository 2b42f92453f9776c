#pragma once

#include <memory>
#include <string>

#include "io/containers/hdf5/reader_process.hpp"
#include "io/images/format.hpp"

namespace conebeam::scanners::hdf5 {

/// Implements Hdf5File::frames().
std::unique_ptr<images::ImageFile> open_frames(std::shared_ptr<const ReaderProcess> reader,
                                               const std::string& dataset);

}  // namespace conebeam::scanners::hdf5
