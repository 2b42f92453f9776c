#pragma once

// What ImageJ, tifffile and OME say about a TIFF file's pages in its first description.

#include <array>
#include <optional>
#include <string_view>

#include "io/images/fields.hpp"
#include "io/images/pixels.hpp"

namespace conebeam::images {

/// The values of the file's own tags, which are needed to interpret a description.
struct TiffTags {
  Size3 size{};  ///< Columns, rows and directories.
  Index samples = 1;
  PixelType type{};
  std::array<double, 2> resolution{};     ///< Pixels per unit across and down, or 0.
  std::optional<double> resolution_unit;  ///< In mm.
};

struct TiffDescription {
  bool imagej = false;
  Index images = 1;  ///< The number of consecutive images, if the file has only one directory.
  /// Whether the description states that the stack has only one directory.
  bool truncated = false;
  Encoding encoding;
  PixelType type{};                            ///< The type of the decoded values.
  std::array<std::optional<double>, 3> pitch;  ///< In mm.
  std::optional<Vec3> origin;
  std::optional<std::array<Vec3, 3>> axes;
};

/// Refuses a file whose pages are not one stack of grey images, or whose values or lengths are on
/// a scale that cannot be applied.
TiffDescription read_tiff_description(const Path& path, std::string_view text,
                                      const TiffTags& tags);

}  // namespace conebeam::images
