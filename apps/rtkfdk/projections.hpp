#pragma once

#include <memory>

#include "conebeam/images.hpp"
#include "conebeam/scan.hpp"
#include "rtkfdk/flags.hpp"

namespace conebeam::cli::rtkfdk {

/// The scan that RTK's ProjectionsReader and geometry reader would make of these images and flags.
Scan open_scan(const Flags& flags, const std::shared_ptr<const ImageStack>& stack);

}  // namespace conebeam::cli::rtkfdk
