#pragma once

#include <filesystem>
#include <thread>
#include <vector>

namespace conebeam::job {

/// Asks the system, in the background, to bring whole files into its cache if they fit there. That
/// keeps a disk busy while a GPU starts, and with long reads in place of one band for each slab.
/// It stops when the thread is destroyed.
[[nodiscard]] std::jthread read_ahead(std::vector<std::filesystem::path> files);

}  // namespace conebeam::job
