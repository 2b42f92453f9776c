// The transpose on tiles: in each of 32 planes, a ray shares its value among four voxels.

#include "device/cuda/ray_tiles.cuh"

namespace conebeam::cuda::joseph {
namespace {

template <int offset = 0>
__device__ void add_term(unsigned address, unsigned term) {
  asm volatile("red.shared.add.u32 [%0 + %2], %1;" ::"r"(address), "r"(term), "n"(offset)
               : "memory");
}

/// The range of pixel magnitudes of the two layers, and the value of one integer unit in each
/// layer's sums.
struct LayerScales {
  float bound;
  float split;  ///< Pixels below this magnitude go to the second layer.
  float least;
  float units[2];
  float inverse_units[2];
};

__global__ void __launch_bounds__(tile_threads, 1)
    scatter(const __grid_constant__ TileLaunch launch, BoxPartition shares, LayerScales layers,
            const float* __restrict__ views) {
  const RayTile tile(launch, shares);
  tile.clear();
  __syncthreads();

  tile.for_rays<0>(views, [&](RayTrack track, float measured, float step) {
    if (fabsf(measured) < layers.least || fabsf(measured) >= layers.bound) return;
    const bool second = fabsf(measured) < layers.split;
    track.move_along_c(second ? launch.tiling.c.cells() : 0);
    const float pixel_scale = second ? layers.inverse_units[1] : layers.inverse_units[0];
    // Adding `lifted` rounds a term to a multiple of 2⁻⁶⁴, and leaves that multiple in the float's
    // low bits. The unit is so small because a position's fraction is multiplied without
    // conversion, as a subnormal float that is 2¹³³ times too small.
    constexpr float unit = 0x1p-64F;
    constexpr float lifted = rounding_bias * unit;
    const float value = measured * pixel_scale * step * unit;
    const float large = value * 0x1p100F * 0x1p33F;
    const unsigned whole = __float_as_uint(value + lifted);
#pragma unroll
    for (int k = 0; k < tile_planes; ++k) {
      const unsigned b = track.at(0, tile.offsets[k]);
      const unsigned c = track.at(1, tile.offsets[k]);
      const unsigned address = tile.address(b, c, tile.offsets[k]);
      // With fractions f and g, these are the value times f, g and f g. The four bilinear terms are
      // differences of them, and so always sum to exactly the whole value.
      const float f = __uint_as_float(b & 0xFFFF);
      const float upper = fmaf(large, lifted_fraction(c), -128 * large);
      const unsigned times_f = __float_as_uint(fmaf(large, f, lifted));
      const unsigned times_g = __float_as_uint(fmaf(upper, 0x1p-133F, lifted));
      const unsigned times_both = __float_as_uint(fmaf(upper, f, lifted));
      add_term<cell_bytes>(address + tile.row_bytes(), times_both - __float_as_uint(lifted));
      const unsigned above = keep_in_register(times_g - times_both);
      add_term(address + tile.row_bytes(), above);
      add_term<cell_bytes>(address, times_f - times_both);
      add_term(address, whole - times_f - above);
    }
  });
  __syncthreads();

  const auto* sums = reinterpret_cast<const int*>(tile_memory);
  tile.for_pieces<int>([&](int k, int* cell) {
    if (cell != nullptr && sums[k] != 0) atomicAdd(cell, sums[k]);
  });
}

/// Moves the slab's sums to the volume.
__global__ void __launch_bounds__(slab_threads)
    add_slab(AxisLayout layout, PlaneSlab slab, LayerScales layers, float* __restrict__ volume) {
  for_slab(layout, slab, [&](int a, int b, int c, Index place) {
    const auto take = [&](int layer) {
      int& cell =
          static_cast<int*>(slab.cells)[layer * slab.rows.size() * slab_row_cells(layout) + place];
      const int sum = cell;
      if (sum != 0) cell = 0;
      return layers.units[layer] * float(sum);
    };
    const float sum = take(0) + (layers.least < layers.split ? take(1) : 0);
    if (sum == 0 || a < slab.planes.begin || a >= slab.planes.end || b < 0) return;
    volume[a * layout.strides[0] + b * layout.strides[1] + c * layout.strides[2]] += sum;
  });
}

}  // namespace

void project_tiles_back(const TileLaunch& launch, std::span<const MagnitudeBand> bands,
                        float longest_step, const float* views, float* volume) {
  const auto unit = [&](MagnitudeBand band) {
    return band.bound * longest_step / (1 << term_bits);
  };
  const MagnitudeBand first = bands.front();
  const MagnitudeBand last = bands.back();
  const LayerScales layers{first.bound,
                           first.least,
                           last.least,
                           {unit(first), unit(last)},
                           {1 / unit(first), 1 / unit(last)}};
  launch_tiles(launch, scatter, layers, views);
  add_slab<<<slab_blocks(launch.layout, launch.slab), slab_threads, 0, launch.stream>>>(
      launch.layout, launch.slab, layers, volume);
  check(cudaGetLastError(), "projecting back");
}

}  // namespace conebeam::cuda::joseph
