#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "conebeam/options.hpp"
#include "conebeam/output_file.hpp"

namespace conebeam::cli {

/// The file that --patient-from names, or the slices of its folder.
std::vector<std::filesystem::path> patient_files(const ScanOptions& options);

/// Throws InputError if the volume, preview, report or trace would replace an input or one another.
void check_outputs(const ScanOptions& options, std::span<const std::filesystem::path> inputs);

/// The same for any outputs, each with the option that names it.
void check_outputs(std::span<const std::pair<std::string, std::filesystem::path>> named,
                   std::span<const std::filesystem::path> inputs);

}  // namespace conebeam::cli
