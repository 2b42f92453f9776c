#pragma once

#include <filesystem>
#include <functional>
#include <span>

#include "conebeam/open.hpp"

namespace conebeam::job {

/// Builds a scan's geometry from options.
using GeometryBuilder = std::function<Geometry(const ScanOptions&)>;

/// Measures what the options leave to `auto`, in the images as they are stored. Then it crops,
/// thins and bins the scan, as they ask. What it finds and does goes into `info`.
///
/// A scan from files comes with the file of each view, if each has one, and with its `builder`. An
/// axis that is found then gives exactly the geometry that the same values give as options.
Scan adjust(Scan scan, ScanInfo& info, std::span<const std::filesystem::path> view_files = {},
            const GeometryBuilder& builder = {});

}  // namespace conebeam::job
