#pragma once

#include <filesystem>
#include <thread>
#include <vector>

namespace conebeam::job {

/// Starts a thread that asks the system to load whole files into its cache, if they fit there. This
/// keeps the disk busy while a GPU starts, and replaces many reads of a band of rows with a few
/// long reads. Destroying the thread stops it.
[[nodiscard]] std::jthread read_ahead(std::vector<std::filesystem::path> files);

}  // namespace conebeam::job
