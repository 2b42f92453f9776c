#pragma once

#include <tbb/parallel_for.h>

#include <algorithm>
#include <span>

#include "device/cpu/buffer.hpp"
#include "device/cpu/kernels.hpp"
#include "support/pieces.hpp"

namespace conebeam::cpu {

/// A slab's sums, stored as stacks of tiles that are each [z][y][x]. A kernel then streams through
/// memory. If the whole slab were [z][y][x], the kernel would miss the cache on every line of every
/// tile.
class TiledSlab {
 public:
  TiledSlab(Size3 grid, Index most_slices)
      : width_(grid[0]),
        height_(grid[1]),
        across_(divide_up(width_, tile_size[0])),
        down_(divide_up(height_, tile_size[1])),
        sums_(allocate_floats(slice_floats(grid) * most_slices)) {}

  static Index slice_floats(Size3 grid) {
    return divide_up(grid[0], tile_size[0]) * divide_up(grid[1], tile_size[1]) * tile_floats;
  }

  /// Starts a slab from zero.
  void reset(Range slices) {
    slices_ = slices;
    for_each_tile([](const Box& tile, float* sums) {
      std::fill_n(sums, tile[2].size() * tile_floats, 0.0F);
    });
  }

  /// Calls work(tile, sums) for every tile, on all cores.
  template <class Work>
  void for_each_tile(const Work& work) {
    const Index stacks = across_ * down_;
    tbb::parallel_for(Index{0}, stacks * divide_up(slices_.size(), tile_size[2]), [&](Index index) {
      const Index stack = index % stacks;
      const Range slices = piece_of(slices_, tile_size[2], index / stacks);
      work(Box{xs(stack), ys(stack), slices}, &sums_[start(stack, slices.begin - slices_.begin)]);
    });
  }

  /// Copies out one slice, counted from the slab's first, as [y][x].
  void read(Index slice, std::span<float> out) const {
    for (Index stack = 0; stack < across_ * down_; ++stack) {
      const Range x = xs(stack);
      const Range y = ys(stack);
      const float* line = &sums_[start(stack, slice)];
      for (Index row = y.begin; row < y.end; ++row, line += tile_size[0]) {
        std::copy_n(line, x.size(), &out[row * width_ + x.begin]);
      }
    }
  }

 private:
  /// The floats in one slice of a tile.
  static constexpr Index tile_floats = tile_size[0] * tile_size[1];

  // Stacks are numbered along y first, because tiles that touch on their long sides share the most
  // pixels.
  [[nodiscard]] Range xs(Index stack) const {
    return piece_of({0, width_}, tile_size[0], stack / down_);
  }
  [[nodiscard]] Range ys(Index stack) const {
    return piece_of({0, height_}, tile_size[1], stack % down_);
  }

  [[nodiscard]] Index start(Index stack, Index slice) const {
    return (stack * slices_.size() + slice) * tile_floats;
  }

  Index width_;
  Index height_;
  Index across_;
  Index down_;
  Range slices_;
  Buffer sums_;
};

}  // namespace conebeam::cpu
