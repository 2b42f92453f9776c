#pragma once

#include "device/cuda/arithmetic.cuh"
#include "device/cuda/backprojection_kernel.hpp"

namespace conebeam::cuda {

/// A linear form in a voxel's offset from the middle of its block.
struct alignas(16) LocalForm {
  float x, y, z, constant;

  __device__ float operator()(float dx, float dy) const {
    return fmaf(x, dx, fmaf(y, dy, constant));
  }
};

/// A projection matrix whose origins have been moved, in double, to a block's middle and to a pixel
/// near that point's projection. The remaining coordinates are small, so float keeps them to 10⁻⁵
/// of a pixel however wide the detector is.
struct LocalView {
  LocalForm column, row, depth;
};

__device__ inline LocalView localise(const ProjectionMatrix& matrix, Vec3 middle,
                                     double first_column, double first_row, double scale = 1) {
  const auto local = [&](const LinearForm& form) {
    const Vec3 gradient = scale * form.gradient;
    return LocalForm{float(gradient.x), float(gradient.y), float(gradient.z),
                     float(scale * form(middle))};
  };
  return {local(matrix.column + -first_column * matrix.depth),
          local(matrix.row + -first_row * matrix.depth), local(matrix.depth)};
}

/// A block's voxels. Each thread has one run of them along z.
template <int width_, int height_, int depth_>
struct Tile {
  static constexpr int width = width_, height = height_, depth = depth_;
  static constexpr int threads = width * height;

  /// Blocks are numbered down strips of this many tiles, so that the blocks that run at the same
  /// time form a compact patch, whose pixels stay in the L2 cache.
  static constexpr int strip = 256 / width;

  static unsigned count(const OutputSlab& target) {
    return unsigned(divide_up(target.width, width) * divide_up(target.height, height) *
                    divide_up(target.slices, depth));
  }

  __device__ explicit Tile(const OutputSlab& target) {
    const int across = (target.width + width - 1) / width;
    const int down = (target.height + height - 1) / height;
    const int in_layer = blockIdx.x % (across * down);
    const int left = in_layer / (strip * down) * strip;
    const int in_strip = in_layer - left * down;
    const int strip_width = min(strip, across - left);
    first = {(left + in_strip % strip_width) * width, in_strip / strip_width * height,
             int(blockIdx.x / (across * down)) * depth};

    // Each half of a warp takes a square of 4 × 4 runs, which projects onto few pixels from any
    // direction.
    const int lane = threadIdx.x % 32;
    const int warp = threadIdx.x / 32;
    x = warp % (width / 8) * 8 + lane / 16 * 4 + lane % 4;
    y = warp / (width / 8) * 4 + lane / 4 % 4;
  }

  /// The tile's middle, in the whole grid's voxel indices.
  __device__ Vec3 middle(const OutputSlab& target) const {
    return {first.x + 0.5 * (width - 1), first.y + 0.5 * (height - 1),
            target.first_slice + first.z + 0.5 * (depth - 1)};
  }

  /// False only if all of the tile lies outside the cylinder of voxels that are wanted.
  __device__ bool is_wanted(const OutputSlab& target) const {
    const auto least_square = [&](const LinearForm& form) {
      const auto [per_x, per_y, per_z] = form.gradient;
      const double reach = 0.5 * (width * fabs(per_x) + height * fabs(per_y) + depth * fabs(per_z));
      const double least = fmax(fabs(form(middle(target))) - reach, 0.0);
      return least * least;
    };
    return least_square(target.wanted.x) + least_square(target.wanted.y) <= 1;
  }

  /// This thread's offsets from the middle.
  __device__ float dx() const { return x - 0.5F * (width - 1); }
  __device__ float dy() const { return y - 0.5F * (height - 1); }
  __device__ static constexpr float dz(int k) { return k - 0.5F * (depth - 1); }

  /// Adds this thread's run to the volume. An atomic addition avoids waiting for a load.
  __device__ void add(const float (&sums)[depth], float scale, const OutputSlab& target) const {
    if (first.x + x >= target.width || first.y + y >= target.height) return;
    const Index slice = Index{target.width} * target.height;
    float* voxel =
        target.voxels + first.z * slice + Index{first.y + y} * target.width + first.x + x;
#pragma unroll
    for (int k = 0; k < depth; ++k, voxel += slice) {
      if (first.z + k < target.slices) atomicAdd(voxel, scale * sums[k]);
    }
  }

  int3 first;
  int x, y;
};

}  // namespace conebeam::cuda
