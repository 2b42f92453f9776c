#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "conebeam/grid.hpp"
#include "io/images/pixels.hpp"

// OME-Zarr: NGFF 0.4 on Zarr version 2. A folder holds one array for each level of a pyramid, and
// an array has one file for each chunk, LEVEL/Z/Y/X. Chunks at the edges are padded to full size.

namespace conebeam::images::zarr {

struct Level {
  Index number = 0;
  Size3 size{};
  Size3 chunk{};
  Size3 factor{1, 1, 1};  ///< How many voxels of level 0 one voxel of this level spans.

  [[nodiscard]] Index chunks(int axis) const { return (size[axis] - 1) / chunk[axis] + 1; }
  [[nodiscard]] Index chunk_count() const { return chunks(0) * chunks(1) * chunks(2); }
  [[nodiscard]] Index plane_voxels() const { return chunk[0] * chunk[1]; }
  [[nodiscard]] Index chunk_voxels() const { return plane_voxels() * chunk[2]; }

  /// Where the chunk with this number is in the grid of chunks.
  [[nodiscard]] Size3 place(Index index) const {
    return {index % chunks(0), index / chunks(0) % chunks(1), index / chunks(0) / chunks(1)};
  }

  /// The part of a chunk that is not padding.
  [[nodiscard]] Index extent(const Size3& place, int axis) const {
    return std::min(chunk[axis], size[axis] - place[axis] * chunk[axis]);
  }

  [[nodiscard]] Path file(const Size3& place) const {
    return fmt::format("{}/{}/{}/{}", number, place[2], place[1], place[0]);
  }
};

/// Lists the levels, at least two, from the full volume down. Each is half the size of the one
/// before.
std::vector<Level> pyramid(const Size3& size);

/// Blosc compresses shuffled bytes with Zstandard at its fastest level.
inline constexpr const char* codec = "zstd";
inline constexpr int effort = 1;

/// The text of the group's .zattrs, and of a level's .zarray.
std::string group_attributes(const Grid& grid, const std::vector<Level>& levels,
                             const Encoding& encoding);
std::string array_metadata(const Level& level, PixelType type, bool compressed);

/// The contents of .zattrs, and of the .zarray of level 0.
struct Metadata {
  ImageInfo info;
  Level level;
  Encoding encoding;
  bool compressed = false;
};

/// Refuses a folder that this library did not write.
Metadata read_metadata(const Path& folder);

}  // namespace conebeam::images::zarr
