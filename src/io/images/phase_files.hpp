#pragma once

#include "conebeam/images.hpp"

// Files that hold a volume for each phase of a cycle. They take slice z of phase k as their slice
// k · grid.size[2] + z.

namespace conebeam::images {

/// As create_volume(), for a format with a fourth axis. A single phase can go into any format, and
/// only .npy then gives it that axis.
std::unique_ptr<VolumeFile> create_phases(const std::filesystem::path& path, const Grid& grid,
                                          Index phases, const VolumeOptions& options);

/// As create_preview(), with a row of pictures for each phase.
std::unique_ptr<VolumeFile> create_phase_preview(const std::filesystem::path& path,
                                                 const Grid& grid, Index phases,
                                                 const std::string& ticket, Unit unit,
                                                 std::optional<Interval> window);

}  // namespace conebeam::images
