#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "conebeam/images.hpp"
#include "io/images/file.hpp"
#include "io/images/pixels.hpp"
#include "io/images/slice_writer.hpp"

namespace conebeam::images {

/// The images in one file, whose header has been read and checked against its length. It holds no
/// descriptor between reads, so a stack can have any number of them.
class ImageFile {
 public:
  virtual ~ImageFile() = default;

  /// Thread-safe. The caller has checked the arguments against `info`.
  virtual void read(Index image, Range rows, Pixels out) const = 0;

  /// Does any long work that the first read would otherwise do.
  virtual void prepare() const {}

  /// The most pixels that are unpacked at once: an image, or a tile that is larger than the image.
  [[nodiscard]] virtual Index pixels_at_once() const { return info.size[0] * info.size[1]; }

  ImageInfo info;
  bool lacks_slice_spacing = false;  ///< Only x and y of the spacing are stated.
  std::vector<std::string> notes;
  std::optional<Path> data_file;  ///< Where the pixels are, if not with their header.
};

using Opener = std::unique_ptr<ImageFile>(const Path&, const ImageOptions&);

/// One row of the table of formats.
struct Format {
  std::string_view extension;
  std::string_view name;
  Opener* open;
  Creator* create;  ///< Null for a format that cannot be written.
  bool folder = false;
  bool compresses = false;
  /// Scanners save previews and photographs in this format, so a folder's other images take
  /// precedence.
  bool for_previews = false;
};

/// The format that a name's extension stands for in any letter case, or null. The name of a format
/// that is a folder may end in /.
const Format* find_format(std::string_view name);

/// Opens a file by its extension. Given a raw layout, any unknown extension is raw.
std::unique_ptr<ImageFile> open_file(const Path& path, const ImageOptions& options);

/// Opens files of one image each, in the order given.
std::shared_ptr<const ImageStack> open_series(std::vector<Path> files);

/// Refuses an image, tile or chunk that would not fit in memory, however small its file is. Call
/// this when a scan is opened, because later the job's own buffers hold the free memory.
void require_memory(const Path& path, Index pixels);

/// Columns, rows and images from a header's extents, fastest first. Refuses what is past the
/// limits.
Size3 checked_size(const Path& path, std::span<const Index> extents);

/// Makes an ImageInfo with the checked size. If the options allow phases, a fourth extent counts
/// them.
ImageInfo info_with_size(const Path& path, std::span<const Index> extents,
                         const ImageOptions& options);

}  // namespace conebeam::images
