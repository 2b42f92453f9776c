#pragma once

// The options that the page may set, and the command that they amount to.

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "conebeam/options.hpp"

namespace conebeam::viewer {

/// Whether the page may set an option. It may name no file, and change no device or budget.
bool page_may_set(const OptionInfo& option);

/// Sets an option from "NAME=VALUE". Throws InputError unless the page may set that option.
void set_from_page(ScanOptions& options, std::string_view assignment);

/// The name of each option that has a value, and that value as the command line gives it.
std::vector<std::pair<std::string_view, std::string>> option_texts(const ScanOptions& options);

/// Returns the `conebeam fdk` command for a POSIX shell. Each path and value is quoted as needed,
/// so that it stays one word.
std::string fdk_command(const std::filesystem::path& scan, const ScanOptions& options);

}  // namespace conebeam::viewer
