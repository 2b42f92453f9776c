#pragma once

#include "io/images/format.hpp"

namespace conebeam::images {

/// Where a header says its [image][row][column] array is.
struct ArrayLayout {
  /// A value of `offset` which means that the array is the last thing in the file.
  static constexpr Index at_end = -1;

  Path path;
  Encoding encoding;
  Index offset = 0;         ///< Where the array, or its compressed stream, starts in the file.
  bool compressed = false;  ///< Whether the array is in a zlib or gzip stream.
  Index skip = 0;           ///< Inflated bytes before the array.
  Index trailer = 0;        ///< The most inflated bytes that may follow it.
  /// An optional custom decoder. With one, `encoding` gives only the size of a value.
  Conversion convert;
};

/// Opens the array of a MetaImage, NRRD, NIfTI, NPY or raw file whose header has been read. The
/// pixel type is taken from the layout.
std::unique_ptr<ImageFile> open_array(const Path& header, ImageInfo info, ArrayLayout layout);

/// Reads pixels that lie one after another in a file.
void read_pixels(const File& file, Index offset, const Encoding& encoding, Pixels out);

}  // namespace conebeam::images
