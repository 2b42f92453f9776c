#pragma once

// The inner loops of the tiled kernel, which add one view to one thread's run of voxels along z.
//
// The loops are limited by instruction issue, so an update contains no type conversion. Coordinates
// are in fixed point: a byte dot product turns their whole parts into an address, and their
// fractions are read as subnormal halves. Those halves are too small by a power of two, so the
// pixels' differences are stored larger by the same factor.

#include <cuda_fp16.h>

#include <array>

#include "device/cuda/local_view.cuh"
#include "device/cuda/tiled.hpp"

namespace conebeam::cuda::tiled {

using RunTile = Tile<tile_width, tile_height, tile_depth>;

/// Adding this to a coordinate in [0, 128) puts the whole part in byte 2 of the float, and the
/// fraction in bytes 1 and 0.
inline constexpr float fixed_point = 128;

/// The bits of the fractions with which halves interpolate. As a half, a fraction f is
/// f · 2^(bits − 24).
template <Packing packing, bool upright>
inline constexpr int fraction_bits = upright                     ? 8
                                     : packing == Packing::half4 ? 10
                                                                 : 9;

template <Packing packing, bool upright>
inline constexpr float difference_scale = 1 << (24 - fraction_bits<packing, upright>);

/// Whether a pixel is paired with the difference to its right neighbour, instead of with the
/// neighbour itself. The difference rounds a little worse, but saves the tilted loop a swizzle,
/// which would halve an FMA's rate.
template <Packing packing, bool upright>
inline constexpr bool pairs_with_slope = packing == Packing::half4 && !upright;

/// One view's matrix in a tile's local coordinates. An upright detector needs only the first three
/// 16-byte loads.
struct alignas(16) StagedView {
  float column_x, column_y, column_0;
  unsigned pixels;  ///< The footprint's address in shared memory.
  float depth_x, depth_y, depth_0;
  unsigned pitch;  ///< The bytes in a row of the footprint.
  LocalForm row;
  float column_z, depth_z;
};

/// The homogeneous projection of the middle of a thread's run, before the division by depth.
struct RunMiddle {
  __device__ RunMiddle(const StagedView& view, float dx, float dy)
      : column(fmaf(view.column_x, dx, fmaf(view.column_y, dy, view.column_0))),
        row(view.row(dx, dy)),
        depth(fmaf(view.depth_x, dx, fmaf(view.depth_y, dy, view.depth_0))) {}

  /// The same for the point that lies `dz` slices further along the run.
  __device__ RunMiddle moved(const StagedView& view, float dz) const {
    RunMiddle point = *this;
    point.column = fmaf(view.column_z, dz, column);
    point.row = fmaf(view.row.z, dz, row);
    point.depth = fmaf(view.depth_z, dz, depth);
    return point;
  }

  float column, row, depth;
};

/// Returns address + stride × the whole part of a fixed-point coordinate.
__device__ inline unsigned advance(unsigned address, unsigned stride, float fixed) {
  return __dp2a_hi(stride, __float_as_uint(fixed), address);
}

__device__ inline float fraction(float fixed) {
  return fixed - __uint_as_float(__float_as_uint(fixed) & 0xFFFF0000);
}

__device__ inline __half2 as_halves(unsigned bits) {
  return reinterpret_cast<const __half2&>(bits);
}

template <int offset = 0>
__device__ inline uint2 load_pair(unsigned address) {
  uint2 bits;
  asm volatile("ld.shared.v2.b32 {%0, %1}, [%2 + %3];"
               : "=r"(bits.x), "=r"(bits.y)
               : "r"(address), "n"(offset));
  return bits;
}

template <int offset = 0>
__device__ inline __half2 load_halves(unsigned address) {
  unsigned bits;
  asm volatile("ld.shared.b32 %0, [%1 + %2];" : "=r"(bits) : "r"(address), "n"(offset));
  return as_halves(bits);
}

/// A pixel and its partner to the right, both interpolated towards the next row.
template <Packing packing>
__device__ inline __half2 sample_rows(unsigned address, __half2 down) {
  if constexpr (packing == Packing::half4) {
    const uint2 bits = load_pair(address);
    return __hfma2(down, as_halves(bits.y), as_halves(bits.x));
  } else {
    const __half2 left = load_halves(address);
    const __half2 right = load_halves<4>(address);
    return __hfma2(down, __highs2half2(left, right), __lows2half2(left, right));
  }
}

/// The weights of the two halves from sample_rows(). `right` is the part of `weight` that goes to
/// the right neighbour.
template <Packing packing, bool upright>
__device__ inline __half2 mix_weights(float weight, float right) {
  return __floats2half2_rn(pairs_with_slope<packing, upright> ? weight : weight - right, right);
}

/// Returns a + b. On sm_90 and later the addition avoids the FMA pipe, which the half-precision
/// arithmetic needs.
__device__ inline unsigned step(unsigned a, unsigned b) {
#if __CUDA_ARCH__ >= 900
  return __viaddmax_u32(a, b, 1);
#else
  return a + b;
#endif
}

/// The samples of a run on an upright detector, from its first voxel on. Only the row changes along
/// the run, and byte 1 of the fixed-point row is its fraction.
template <Packing packing>
class UprightSamples {
 public:
  __device__ UprightSamples(const StagedView& view, const RunMiddle& middle) : pitch_(view.pitch) {
    constexpr float rounded = fixed_point + 0x1p-9F;
    const float inverse = reciprocal(middle.depth);
    const float weight = inverse * inverse;
    const float u = fmaf(middle.column, inverse, fixed_point);
    weights = mix_weights<packing, true>(weight, weight * fraction(u));
    column_ = advance(view.pixels, pixel_bytes(packing), u);

    row_ = __float_as_uint(fmaf(fmaf(view.row.z, RunTile::dz(0), middle.row), inverse, rounded));
    constexpr float middle_of_range = 1.5F * fixed_point;  // Steps may be negative.
    row_step_ = __float_as_uint(fmaf(view.row.z, inverse, middle_of_range)) -
                __float_as_uint(middle_of_range);
  }

  /// The next voxel's samples in the two columns on either side of it.
  __device__ __half2 next() {
    const __half2 pair =
        sample_rows<packing>(address_of(row_), as_halves(__byte_perm(row_, 0, 0x4141)));
    row_ = step(row_, row_step_);
    return pair;
  }

  /// The same for two voxels. This form takes one instruction less, but rules out HFMA2.MMA, which
  /// cannot swizzle. So it pays off only in a kernel that uses the tensor cores for other work.
  __device__ std::array<__half2, 2> next_two() {
    const unsigned first = row_;
    const unsigned second = step(first, row_step_);
    row_ = step(second, row_step_);
    // The selector digit B repeats the float's sign bit, which gives a zero byte.
    const __half2 fractions = as_halves(pick_bytes<0xB5B1>(first, second));
    return {sample_rows<packing>(address_of(first), __low2half2(fractions)),
            sample_rows<packing>(address_of(second), __high2half2(fractions))};
  }

  /// A copy that starts `voxels` further along the run.
  __device__ UprightSamples from(int voxels) const {
    UprightSamples later = *this;
    later.row_ += voxels * row_step_;
    return later;
  }

  __half2 weights;  ///< The weights of the two columns, including 1 / depth².

 private:
  __device__ unsigned address_of(unsigned row) const {
    return advance(column_, pitch_, __uint_as_float(row));
  }

  unsigned pitch_, column_, row_, row_step_;
};

/// Sums that accumulate in pairs of halves, and are moved to floats every few views.
class HalfSums {
 public:
  static constexpr int group_views = 16;

  float sums[tile_depth] = {};

 protected:
  /// Returns and clears what voxel k has accumulated since the last call.
  __device__ float take_recent(int k) {
    const __half2 pair = recent_[k];
    recent_[k] = {};
    return __half2float(__hadd(__low2half(pair), __high2half(pair)));
  }

  __half2 recent_[tile_depth] = {};
};

/// A run in half precision. A tilted run is cut into lines of `line` voxels, each with its own
/// division by depth.
template <Packing packing, bool upright, int line = tile_depth>
class HalfRun : public HalfSums {
 public:
  __device__ void add(const StagedView& view, float dx, float dy) {
    const RunMiddle middle(view, dx, dy);
    if constexpr (upright) {
      add_upright(view, middle);
    } else if constexpr (lines == 1) {
      add_line(view, middle, recent_);
    } else {
#pragma unroll
      for (int first = 0; first < tile_depth; first += line) {
        add_line(view, middle.moved(view, RunTile::dz(first) - along_line(0)), recent_ + first);
      }
    }
  }

  /// Ends a group of views. The weight 1 / depth² changes along a line by at most a few parts in
  /// 10³, which halves would round badly. So the group's mean slope of the weight is applied here,
  /// in float.
  __device__ void flush(int views) {
    const float slope = upright ? 0 : -2 * depth_change_ * reciprocal(float(lines * views));
#pragma unroll
    for (int k = 0; k < tile_depth; ++k) {
      const float sum = take_recent(k);
      // The slope of a long line is so slight that four voxels share a factor.
      const float dz = lines == 1 ? along_line(k / 4 * 4) + 1.5F : along_line(k % line);
      sums[k] = upright ? sums[k] + sum : fmaf(sum, fmaf(slope, dz, 1), sums[k]);
    }
    depth_change_ = 0;
  }

 private:
  static constexpr int lines = tile_depth / line;

  /// How far a line's voxel lies from its middle.
  __device__ static constexpr float along_line(int k) { return k - 0.5F * (line - 1); }

  /// This loop takes six instructions per update.
  __device__ void add_upright(const StagedView& view, const RunMiddle& middle) {
    UprightSamples<packing> samples(view, middle);
#pragma unroll
    for (int k = 0; k < tile_depth; ++k) {
      recent_[k] = __hfma2(samples.next(), samples.weights, recent_[k]);
    }
  }

  /// This loop takes eight instructions per update. One register holds the row in its low 16 bits
  /// and the column in its high 16, so one addition steps both. The register is recomputed every
  /// few voxels, before rounding errors build up.
  __device__ void add_line(const StagedView& view, const RunMiddle& middle, __half2* recent) {
    constexpr int bits = fraction_bits<packing, false>;
    constexpr unsigned fractions = ((1 << bits) - 1) * 0x10001;
    // Adding this constant leaves a 16-bit fixed-point coordinate in the float's low bits.
    constexpr float fixed = 1.5F * (1 << (23 - bits));
    constexpr int stretch = packing == Packing::half4 ? 8 : 4;

    // Perspective makes the steps slightly uneven. This term gives the least-squares line through
    // them.
    constexpr float mean_square = (line * line - 1) / 12.0F;
    const float inverse = reciprocal(middle.depth);
    const float depth_change = view.depth_z * inverse;
    const float du = (view.column_z - middle.column * depth_change) * inverse;
    const float dv = (view.row.z - middle.row * depth_change) * inverse;
    const float u = fmaf(middle.column, inverse, -mean_square * depth_change * du);
    const float v = fmaf(middle.row, inverse, -mean_square * depth_change * dv);
    depth_change_ += depth_change;

    const unsigned both_steps =
        (__float_as_uint(du + fixed) << 16) + __float_as_uint(dv + fixed) - __float_as_uint(fixed);
    // Bytes 1 and 3 hold the whole parts, shifted up by the fractions' upper bits.
    const unsigned strides = (view.pitch << 8 | pixel_bytes(packing) << 24) >> (bits - 8);
    const float weight = inverse * inverse;
    const __half2 at_pixel = mix_weights<packing, upright>(weight, 0);
    const __half2 per_column =
        mix_weights<packing, upright>(0, difference_scale<packing, false> * weight);
    const auto update = [&](int k, unsigned both) {
      const __half2 parts = as_halves(both & fractions);
      const __half2 pair =
          sample_rows<packing>(__dp4a(both & ~fractions, strides, view.pixels), __low2half2(parts));
      const __half2 right = pairs_with_slope<packing, upright> ? parts : __high2half2(parts);
      recent[k] = __hfma2(pair, __hfma2(right, per_column, at_pixel), recent[k]);
    };
#pragma unroll
    for (int anchor = stretch / 2; anchor < line; anchor += stretch) {
      const unsigned both =
          __byte_perm(__float_as_uint(fmaf(dv, along_line(anchor), v) + fixed),
                      __float_as_uint(fmaf(du, along_line(anchor), u) + fixed), 0x5410);
#pragma unroll
      for (int k = -stretch / 2; k < stretch / 2; ++k) update(anchor + k, both + k * both_steps);
    }
  }

  float depth_change_ = 0;
};

/// A run in float32 throughout, with a division by depth for every voxel of a tilted run.
template <bool upright>
class FloatRun {
 public:
  static constexpr int group_views = max_batch_views;

  __device__ void add(const StagedView& view, float dx, float dy) {
    const RunMiddle middle(view, dx, dy);
#pragma unroll
    for (int k = 0; k < tile_depth; ++k) {
      // For an upright detector only the row depends on k, so the compiler computes the rest once.
      const float dz = RunTile::dz(k);
      const float inverse =
          reciprocal(upright ? middle.depth : fmaf(view.depth_z, dz, middle.depth));
      const float u = fmaf(upright ? middle.column : fmaf(view.column_z, dz, middle.column),
                           inverse, fixed_point);
      const float v = upright
                          ? fmaf(view.row.z * inverse, dz, fmaf(middle.row, inverse, fixed_point))
                          : fmaf(fmaf(view.row.z, dz, middle.row), inverse, fixed_point);
      const float weight = inverse * inverse;
      const float right = weight * fraction(u);
      const unsigned address = advance(advance(view.pixels, sizeof(float2), u), view.pitch, v);
      const auto down_column = [down = fraction(v)](uint2 pixel) {
        return fmaf(down, __uint_as_float(pixel.y), __uint_as_float(pixel.x));
      };
      sums[k] = fmaf(weight - right, down_column(load_pair(address)), sums[k]);
      sums[k] = fmaf(right, down_column(load_pair<sizeof(float2)>(address)), sums[k]);
    }
  }

  __device__ void flush(int /*views*/) {}

  float sums[tile_depth] = {};
};

}  // namespace conebeam::cuda::tiled
