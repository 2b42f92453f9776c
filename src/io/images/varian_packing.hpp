#pragma once

#include "io/images/format.hpp"

namespace conebeam::images {

/// The location of the compressed pixels in a .hnd or .xim file. A table of 2-bit size codes comes
/// first. The data then hold one row and one pixel in full, and the prediction error of each
/// further pixel.
struct PackedPixels {
  Detector size;
  Index table_offset = 0;
  Index data_offset = 0;
  Index data_bytes = 0;
  bool is_signed = false;
  bool length_stated = false;  ///< If false, the data run to the end of the file.

  /// Refuses the file unless its table is valid and it has the data that the table calls for.
  void check(const File& file) const;

  /// Decodes from the start of the image to the last of `rows`, since the format allows no seeking.
  void read(const File& file, Range rows, std::span<float> out) const;
};

/// Opens a file that holds one packed image.
std::unique_ptr<ImageFile> open_packed(const Path& path, ImageInfo info,
                                       const PackedPixels& pixels);

}  // namespace conebeam::images
