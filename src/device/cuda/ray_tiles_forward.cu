// The forward projector on tiles: each ray sums its bilinear samples of 32 planes.

#include <cuda_fp16.h>
#include <cuda_pipeline_primitives.h>

#include "device/cuda/ray_tiles.cuh"

namespace conebeam::cuda::joseph {
namespace {

template <class Cell, int offset = 0>
__device__ Cell cell_at(unsigned address) {
  unsigned bits;
  asm volatile("ld.shared.b32 %0, [%1 + %2];" : "=r"(bits) : "r"(address), "n"(offset));
  return reinterpret_cast<const Cell&>(bits);
}

/// Samples in float. A cell is one voxel.
struct FloatSampler {
  using Cell = float;
  /// The `bias` for RayTile::for_rays(). Floats use the whole fraction, so they need no rounding.
  static constexpr int bias = 0;

  __device__ static Cell cell(float voxel, float /*next*/) { return voxel; }

  __device__ void add(unsigned low, unsigned high, unsigned b, unsigned c) {
    const auto between = [part = lifted_fraction(c) - 128](float from, float to) {
      return fmaf(part, to - from, from);
    };
    const float left = between(cell_at<Cell>(low), cell_at<Cell>(high));
    const float right = between(cell_at<Cell, cell_bytes>(low), cell_at<Cell, cell_bytes>(high));
    sum += fmaf(lifted_fraction(b) - 128, right - left, left);
  }

  __device__ void flush() {}

  float sum = 0;
};

/// The planes whose samples are summed in halves, before the sum moves to a float.
constexpr int group_planes = 8;

/// Samples in half precision, with fractions of eight bits. A cell is a voxel and the difference to
/// its neighbour along b.
struct HalfSampler {
  using Cell = __half2;
  static constexpr int bias = 0x80;

  /// The bound on the voxels is scaled to this value, so that a group's sum of differences cannot
  /// overflow a half.
  static constexpr float top = 0x1p14F / group_planes;

  __device__ static Cell cell(float voxel, float next) {
    return __floats2half2_rn(voxel, next - voxel);
  }

  __device__ void add(unsigned low, unsigned high, unsigned b, unsigned c) {
    // Placed below the leading byte of c (0x34), a fraction's leading byte forms the half
    // ¼ + fraction / 16.
    const unsigned bits = pick_bytes<0x3531>(c, b);
    const auto both = reinterpret_cast<const __half2&>(bits);
    const __half2 along_c = __hfma2(__low2half2(both), sixteens, __floats2half2_rn(-4, -4));
    const __half2 one_and_along_b = __hfma2(both, high_sixteen, __floats2half2_rn(1, -4));
    const Cell from = cell_at<Cell>(low);
    recent = __hfma2(__hfma2(along_c, __hsub2(cell_at<Cell>(high), from), from), one_and_along_b,
                     recent);
  }

  __device__ void flush() {
    sum += __half2float(__hadd(__low2half(recent), __high2half(recent)));
    recent = {};
  }

  // These constants are set on the host, since the compiler would otherwise rebuild them for each
  // sample.
  __half2 sixteens = __floats2half2_rn(16, 16);
  __half2 high_sixteen = __floats2half2_rn(0, 16);
  __half2 recent = __floats2half2_rn(0, 0);
  float sum = 0;
};

static_assert(HalfSampler::top / (1 << octaves_of_halves) >= 0x1p-14F);

template <class Sampler>
__global__ void __launch_bounds__(slab_threads)
    copy(AxisLayout layout, PlaneSlab slab, float scale, const float* __restrict__ volume) {
  for_slab(layout, slab, [&](int a, int b, int c, Index place) {
    const auto voxel = [&](unsigned at_b) {
      if (a < slab.planes.begin || a >= slab.planes.end || at_b >= unsigned(layout.size[1])) {
        return 0.0F;
      }
      return scale *
             volume[a * layout.strides[0] + at_b * layout.strides[1] + c * layout.strides[2]];
    };
    static_cast<typename Sampler::Cell*>(slab.cells)[place] = Sampler::cell(voxel(b), voxel(b + 1));
  });
}

template <class Sampler>
__global__ void __launch_bounds__(tile_threads, 1)
    trace(const __grid_constant__ TileLaunch launch, BoxPartition shares, Sampler empty,
          float sum_scale, float* views) {
  const RayTile tile(launch, shares);
  tile.for_pieces<uint4>([&](int k, const uint4* piece) {
    if (piece == nullptr) {
      tile_memory[k] = {};
    } else {
      __pipeline_memcpy_async(&tile_memory[k], piece, sizeof(uint4));
    }
  });
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();

  tile.for_rays<Sampler::bias>(views, [&](const RayTrack& track, float& pixel, float step) {
    Sampler sampler = empty;
#pragma unroll
    for (int k = 0; k < tile_planes; ++k) {
      const unsigned b = track.at(0, tile.offsets[k]);
      const unsigned c = track.at(1, tile.offsets[k]);
      const unsigned address = tile.address(b, c, tile.offsets[k]);
      sampler.add(address, address + tile.row_bytes(), b, c);
      if ((k + 1) % group_planes == 0) sampler.flush();
    }
    // A pixel has one writer in each launch. The atomic addition only avoids waiting for a load.
    atomicAdd(&pixel, sampler.sum * sum_scale * step);
  });
}

/// Calls work(an empty sampler, the factor by which its cells are larger than the voxels).
void with_sampler(std::optional<float> bound, const auto& work) {
  bound ? work(HalfSampler{}, HalfSampler::top / *bound) : work(FloatSampler{}, 1.0F);
  check(cudaGetLastError(), "projecting");
}

}  // namespace

void copy_slab(const TileLaunch& launch, std::optional<float> bound, const float* volume) {
  with_sampler(bound, [&]<class Sampler>(Sampler, float scale) {
    copy<Sampler><<<slab_blocks(launch.layout, launch.slab), slab_threads, 0, launch.stream>>>(
        launch.layout, launch.slab, scale, volume);
  });
}

void project_tiles(const TileLaunch& launch, std::optional<float> bound, float* views) {
  with_sampler(bound, [&]<class Sampler>(Sampler empty, float scale) {
    launch_tiles(launch, trace<Sampler>, empty, 1 / scale, views);
  });
}

}  // namespace conebeam::cuda::joseph
