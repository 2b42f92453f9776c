#pragma once

#include "conebeam/open.hpp"
#include "job/scan/locate.hpp"

namespace conebeam::job {

/// The same as open(), with the hook of locate().
OpenedScan open_path(const std::filesystem::path& path, const ScanOptions& options,
                     const OptionsHook& on_options);

}  // namespace conebeam::job
