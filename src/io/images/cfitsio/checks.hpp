#pragma once

#include "io/images/cfitsio/handle.hpp"

// CFITSIO trusts a tile-compressed image, and some damage makes it crash or loop for ever. These
// checks come first, and refuse such a file.

namespace conebeam::images::fits {

/// Checks the sizes of tiles and blocks, which CFITSIO divides by as soon as it moves to a header.
/// The header is at `offset` in `start` or, if that is empty, in the file.
void check_tile_keywords(const Path& path, std::span<const std::byte> start, Index offset);

/// Checks the compressed data of the tiles that hold some rows of an image.
void check_tiles(const Handle& file, const Header& header, Index image, Range rows);

}  // namespace conebeam::images::fits
