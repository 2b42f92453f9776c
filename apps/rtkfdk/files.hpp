#pragma once

#include <filesystem>
#include <vector>

#include "conebeam/diagnostic.hpp"
#include "rtkfdk/flags.hpp"

namespace conebeam::cli::rtkfdk {

/// The images that --path and --regexp name, in the order that --submatch and --nsort give.
std::vector<std::filesystem::path> find_projections(const Flags& flags,
                                                    std::vector<Diagnostic>& warnings);

}  // namespace conebeam::cli::rtkfdk
