#pragma once

#include <span>
#include <vector>

#include "conebeam/grid.hpp"
#include "conebeam/types.hpp"

namespace conebeam {

/// Where slices go: a file, an array, a preview.
class VolumeSink {
 public:
  virtual ~VolumeSink() = default;

  /// Receives slice z, as [y][x]. This function is called once for each slice, from many threads at
  /// once and in any order.
  virtual void write(Index z, std::span<const float> slice) = 0;
};

/// A sink over a [z][y][x] array, which must outlive it.
class ArraySink final : public VolumeSink {
 public:
  explicit ArraySink(std::span<float> voxels) : voxels_(voxels) {}

  void write(Index z, std::span<const float> slice) override;

 private:
  std::span<float> voxels_;
};

/// A volume in memory, in 1/mm.
struct Volume {
  Grid grid;
  std::vector<float> voxels;

  [[nodiscard]] float operator()(Index x, Index y, Index z) const {
    return voxels[(z * grid.size[1] + y) * grid.size[0] + x];
  }
};

}  // namespace conebeam
