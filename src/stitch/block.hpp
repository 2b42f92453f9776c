#pragma once

// Blocks are the small, binned pieces of the volumes on which the volumes are fitted to each other.
// Their sizes are fixed, so the fit takes little memory and gives the same result under any budget.

#include <array>
#include <vector>

#include "stitch/part.hpp"
#include "stitch/resample.hpp"

namespace conebeam::stitching {

/// A range of voxels along each of x, y and z.
using Box = std::array<Range, 3>;

/// A box of a volume, binned into cells and smoothed over about one cell. Its values are relative
/// to air, and cells that reach beyond the field hold `outside`.
struct Block {
  Size3 size{};
  IndexMap to_voxels = IndexMap::Identity();
  std::vector<float> cells;

  [[nodiscard]] Index slice_cells() const { return size[0] * size[1]; }
};

/// The bounding box of `box` under a map, clipped to the volume of `part`.
Box mapped_box(const Box& box, const IndexMap& map, const Part& part);

/// The binning that gives a volume cells of about the same size as `bin` gives to another volume.
/// `map` takes the first volume's voxels to the other's.
Size3 matching_bin(const Size3& bin, const IndexMap& map);

/// Reads several blocks, reading each slice only once. The boxes must lie within the volume.
std::vector<Block> read_blocks(const Part& part, const std::vector<Box>& boxes, const Size3& bin,
                               const Lanes& lanes);

/// Resamples `source` onto the cells of `target`. The map takes the voxels of the source's volume
/// to those of the target's.
void resample_block(const Block& source, const IndexMap& map, Block& target);

enum class BeyondField { unknown, air };

/// Smooths each slice with the binomial weights 1 4 6 4 1. With BeyondField::air, cells outside the
/// field count as air, and so the field widens by two cells.
void smooth_slices(Block& block, BeyondField beyond = BeyondField::unknown);

}  // namespace conebeam::stitching
