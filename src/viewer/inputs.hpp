#pragma once

// Opens the volumes that the viewer's command line names.

#include <filesystem>
#include <string>
#include <vector>

#include "conebeam/options.hpp"
#include "viewer/planes.hpp"

namespace conebeam::viewer {

struct OpenedVolume {
  std::string name;
  ImageInfo info;
  bool has_spacing = false;  ///< Otherwise its lengths are in voxels.
  std::vector<std::string> notes;
  Images images;
};

/// Opens a volume. If its slices can only be decoded whole, up to `memory` bytes of them are
/// cached.
OpenedVolume open_volume(const std::filesystem::path& path, const ScanOptions& options,
                         Index memory);

}  // namespace conebeam::viewer
