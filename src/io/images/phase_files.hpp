#pragma once

#include "conebeam/images.hpp"

// Files that hold a volume for each phase of a cycle. Slice z of phase k is written as the file's
// slice k · grid.size[2] + z.

namespace conebeam::images {

/// Works as create_volume() does, for a format with a fourth axis. A single phase can go into any
/// format, and only .npy then keeps the fourth axis.
std::unique_ptr<VolumeFile> create_phases(const std::filesystem::path& path, const Grid& grid,
                                          Index phases, const VolumeOptions& options);

/// Works as create_preview() does, with a row of pictures for each phase.
std::unique_ptr<VolumeFile> create_phase_preview(const std::filesystem::path& path,
                                                 const Grid& grid, Index phases,
                                                 const std::string& ticket, Unit unit,
                                                 std::optional<Interval> window);

}  // namespace conebeam::images
