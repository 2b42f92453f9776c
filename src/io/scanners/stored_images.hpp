#pragma once

#include <optional>
#include <string>

#include "conebeam/images.hpp"

namespace conebeam::scanners {

/// Works as open_stored_images() does, and can also open a named entry of an NXtomo file.
std::shared_ptr<const ImageStack> open_stored_entry(const std::filesystem::path& path,
                                                    const ImageOptions& options,
                                                    const std::optional<std::string>& entry);

}  // namespace conebeam::scanners
