#pragma once

#include "conebeam/cluster.hpp"
#include "conebeam/open.hpp"
#include "job/scan/exposure.hpp"
#include "job/scan/locate.hpp"

namespace conebeam::job {

/// Works like open(), and also calls the hook of locate(). All ranks of a `cluster` must call it.
OpenedScan open_path(const std::filesystem::path& path, const ScanOptions& options,
                     const OptionsHook& on_options, Cluster* cluster = nullptr);

/// Keeps what opening a scan finds out about its files, its pixels and its open beam. That work
/// takes most of the time, and does not depend on the geometry.
struct PixelCache {
  struct Images {
    scanners::ViewImages views;
    ExposureImages exposure_images;
    std::vector<std::filesystem::path> files;
    std::vector<std::string> notes;
  };

  struct Beam {
    std::shared_ptr<const ProjectionSource> projections;
    std::optional<Exposure> exposure;
    std::vector<std::string> notes;
    std::vector<Diagnostic> warnings;
    Settings settings;
  };

  /// Up to this many bytes of the views' rows are kept in memory once they have been read.
  Index row_bytes = 0;
  VendorCache scanner{};
  std::optional<Images> images{};
  std::optional<Beam> beam{};
};

/// Works like open(), but fills the cache on the first call and uses it on later ones. All calls
/// with one cache must therefore agree in the options of the groups Images and Exposure.
OpenedScan open_again(const std::filesystem::path& path, const ScanOptions& options,
                      PixelCache& cache);

}  // namespace conebeam::job
