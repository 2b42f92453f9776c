#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "conebeam/pose.hpp"

// The table of --poses: where the object stood in each view.

namespace conebeam::scanners {

/// Reads a line for each view, with the shift along x, y and z and then the turn about each. An
/// index may stand before them. Throws InputError, naming the file.
std::vector<Pose> read_poses(const std::filesystem::path& file);

/// Formats the poses as a table that read_poses() reads back exactly.
std::string poses_text(std::span<const Pose> poses);

}  // namespace conebeam::scanners
