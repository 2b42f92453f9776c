#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "conebeam/error.hpp"
#include "device/cpu/buffer.hpp"
#include "device/ray_pass.hpp"

namespace conebeam::cpu {

/// A copy of a few planes across one axis a of a volume, as [a][c][b] with a border of zeros. Each
/// voxel is stored beside its neighbour along c, so the four voxels around any point are adjacent
/// in memory.
class PairedPlanes {
 public:
  static constexpr Index most = 32;

  PairedPlanes(Size3 grid, int axis, Index count) {
    const Size3 strides{1, grid[0], grid[0] * grid[1]};
    for (int k = 0; const int a : {axis, first_across(axis), second_across(axis)}) {
      size_[k] = grid[a];
      strides_[k++] = strides[a];
    }
    if (stride() > std::numeric_limits<std::int32_t>::max()) {
      throw InputError("planes of about 2^30 voxels are too large for the cpu device's projectors");
    }
    pairs_ = allocate_floats(count * stride());
  }

  /// The grid's size along a, b or c, for k = 0, 1 or 2.
  [[nodiscard]] Index size(int k) const { return size_[k]; }
  [[nodiscard]] Range held() const { return held_; }

  /// The floats from one line to the next, and from one plane to the next.
  [[nodiscard]] Index pitch() const { return 2 * (size_[1] + 3); }
  [[nodiscard]] Index stride() const { return pitch() * lines(); }
  [[nodiscard]] Index lines() const { return size_[2] + 2; }

  [[nodiscard]] const float* plane(Index a) const { return &pairs_[(a - held_.begin) * stride()]; }
  [[nodiscard]] float* plane(Index a) { return &pairs_[(a - held_.begin) * stride()]; }

  void hold(Range planes) { held_ = planes; }
  void clear() { std::fill_n(pairs_.get(), held_.size() * stride(), 0.0F); }

  /// Fills one line of every plane. Threads may take different lines.
  void load(const float* volume, Index line) {
    for (Index a = held_.begin; a < held_.end; ++a) {
      float* pairs = plane(a) + line * pitch();
      std::fill_n(pairs, pitch(), 0.0F);
      for (const Index c : {line - 1, line}) {
        if (c < 0 || c >= size_[2]) continue;
        const float* voxels = volume + a * strides_[0] + c * strides_[2];
        float* own = pairs + 3 + c - line;
        for (Index b = 0; b < size_[1]; ++b) own[2 * b] = voxels[b * strides_[1]];
      }
    }
  }

  /// The transpose of load(). Each voxel has two copies here, and both are added to the volume.
  void add_to(float* volume) const {
    for (Index c = 0; c < size_[2]; ++c) {
      for (Index a = held_.begin; a < held_.end; ++a) {
        const float* above = plane(a) + c * pitch() + 3;
        const float* own = above + pitch() - 1;
        float* voxels = volume + a * strides_[0] + c * strides_[2];
        for (Index b = 0; b < size_[1]; ++b) voxels[b * strides_[1]] += above[2 * b] + own[2 * b];
      }
    }
  }

 private:
  Size3 size_{};
  Size3 strides_{};
  Range held_;
  Buffer pairs_{nullptr, &std::free};
};

}  // namespace conebeam::cpu
