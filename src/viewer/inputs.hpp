#pragma once

// What the files on the viewer's command line are.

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

/// Slices that must be unpacked whole are kept in up to `memory` bytes.
OpenedVolume open_volume(const std::filesystem::path& path, const ScanOptions& options,
                         Index memory);

}  // namespace conebeam::viewer
