#pragma once

#include <functional>

#include "conebeam/open.hpp"

namespace conebeam::job {

/// Is told a scan's options, stored and given, as soon as they are known. No image is open by then.
using OptionsHook = std::function<void(const ScanOptions&)>;

/// The same as open().
OpenedScan open_path(const std::filesystem::path& path, const ScanOptions& options,
                     const OptionsHook& on_options);

}  // namespace conebeam::job
