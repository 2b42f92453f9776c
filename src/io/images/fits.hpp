#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "io/images/file.hpp"

// FITS files. CFITSIO reads their headers and unpacks their tiles. It is in a module that is loaded
// on first use, because it brings libcurl and some thirty other libraries with it.

namespace conebeam::images::fits {

/// What the header of one image says. FITS calls a header with its data an HDU.
struct Header {
  int hdu = 1;                        ///< Counted from 1, as CFITSIO does.
  int bitpix = 0;                     ///< The bits of a stored value. They are negative for floats.
  std::vector<Index> extents;         ///< The lengths of the axes, the fastest first.
  double scale = 1;                   ///< BSCALE: value = BZERO + BSCALE × stored.
  double zero = 0;                    ///< BZERO.
  std::optional<std::int64_t> blank;  ///< BLANK: the stored integer of an undefined pixel.
  Range data;                         ///< Its bytes in the file, with their padding.
  std::vector<Index> tile;            ///< The extents of a tile, if the image is tile-compressed.
};

/// The functions of the CFITSIO module. Each is thread-safe, and throws InputError naming the file.
struct Library {
  /// Reads the header of the first image that has pixels. If `start` is not empty, it is read in
  /// place of the file's first bytes.
  Header (*read_header)(const Path& path, std::span<std::byte> start);
  /// The values of some rows of a tile-compressed image. Undefined pixels are NaN.
  void (*read_tiles)(const Path& path, const Header& header, Index image, Range rows,
                     std::span<float> out);
};

}  // namespace conebeam::images::fits
