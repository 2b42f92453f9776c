#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "conebeam/images.hpp"
#include "conebeam/options.hpp"
#include "conebeam/scan.hpp"

namespace conebeam::scanners {

/// Image files, seen as views.
struct ViewImages {
  std::string name;                         ///< The folder, pattern or file, for messages.
  std::shared_ptr<const ImageStack> stack;  ///< Null if a scanner's reader made the source.
  PixelType type = PixelType::uint16;
  std::shared_ptr<const ProjectionSource> source;  ///< The views, after --rotate and --sinogram.
  std::optional<std::array<double, 2>> pixel;      ///< The header's pitch, after the same options.
  bool intensities = false;                        ///< Whether even float pixels are intensities.

  [[nodiscard]] std::string first_file() const {
    return stack ? stack->files().front().string() : name;
  }
};

template <class Sample>
std::span<Sample> as_samples(std::span<std::byte> bytes) {
  return {reinterpret_cast<Sample*>(bytes.data()), bytes.size() / sizeof(Sample)};
}

/// Returns the layout in which a source delivers images of this size and type.
SourceLayout layout_of(const ImageInfo& info);

/// A source whose views are the images of a stack.
std::shared_ptr<const ProjectionSource> stack_source(std::shared_ptr<const ImageStack> stack);

/// Applies --rotate and --sinogram to frames as they are stored.
ViewImages oriented_images(std::string name, std::shared_ptr<const ProjectionSource> stored,
                           PixelType type, const ScanOptions& options);

/// Opens views, flats or darks, which all follow the same --raw-*, --rotate and --sinogram.
ViewImages open_view_images(const std::filesystem::path& path, const ScanOptions& options,
                            ImageOptions selection);

/// Wraps a source so that it throws InputError for a view whose pixels are all equal, as in a frame
/// that was never written. A uniform view within the range of `air` is accepted. `files` has one
/// name for each view, or one for all.
std::shared_ptr<const ProjectionSource> refusing_blank_views(
    std::shared_ptr<const ProjectionSource> source, std::vector<std::filesystem::path> files,
    std::optional<Interval> air);

/// Reads one whole view as floats, whatever its sample type.
std::vector<float> read_view(const ProjectionSource& source, Index view);

}  // namespace conebeam::scanners
