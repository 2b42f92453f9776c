// A tile of 6 × 4 voxels projects onto at most eight columns if voxels are no wider than pixels. A
// tile of 4 × 4 does so for voxels of up to 1.4 pixels. One matrix product then adds two views:
//
//     sums[slice][voxel] += Σ_view Σ_column line[view][column][slice] · tent(u − column),
//
// where u is the column that the voxel projects to in that view. An update costs eight
// multiplications, and reads at most one byte of shared memory.

#include "device/cuda/planar_halves.cuh"
#include "device/cuda/planar_ring.cuh"

namespace conebeam::cuda::planar {
namespace {

/// Interpolates rows into slices, and packs them as halves. A block takes 32 columns, and each
/// thread eight slices. The borders come out as zeros.
template <int slices>
__global__ void pack_views(FilteredBatch batch, PackedViews packed, int first_slice, float scale) {
  constexpr int quads = line_bytes(slices) / 16;
  __shared__ uint4 staged[32 * quads];
  const PlanarView& view = packed.views[blockIdx.y];
  const int column = int(blockIdx.x * 32 + threadIdx.x) - packed.tiling.slot_lines;
  const float* pixels = batch.pixels + Index{blockIdx.y} * batch.rows * batch.columns + column;
  const auto pixel = [&](unsigned row) {
    const bool inside = row < unsigned(batch.rows) && unsigned(column) < unsigned(batch.columns);
    return inside ? __ldg(pixels + Index{row} * batch.columns) : 0.0F;
  };
  const double start = view.row(first_slice + 8 * threadIdx.y) - batch.first_row;
  const int whole = __double2int_rd(start);
  const auto value = [&](int k) {
    const float row = fmaf(float(view.row.step), float(k), float(start - whole));
    const float below = floorf(row);
    const unsigned index = unsigned(whole) + int(below);
    return scale * float(view.weight) *
           ((below + 1 - row) * pixel(index) + (row - below) * pixel(index + 1));
  };
  const auto at = [&](int k) { return pair_of(value(k), value(k + 1)); };
  staged[threadIdx.x * quads + threadIdx.y] = {at(0), at(2), at(4), at(6)};
  if (threadIdx.y == 0) staged[threadIdx.x * quads + quads - 1] = {};
  __syncthreads();

  const Index lines = packed.tiling.view_lines(packed.columns);
  uint4* out =
      reinterpret_cast<uint4*>(packed.lines) + (blockIdx.y * lines + blockIdx.x * 32) * quads;
  const int count = min(32, int(lines - blockIdx.x * 32)) * quads;
  for (int k = threadIdx.y * 32 + threadIdx.x; k < count; k += 32 * blockDim.y) out[k] = staged[k];
}

/// A block hands its sums to the volume through shared memory, this many slices at a time.
constexpr int staged_slices = 32;
constexpr int staged_pitch(int tile_width) {
  return block_tiles * tile_width * block_tiles * tile_height + 2;
}

#if __CUDA_ARCH__ >= 800

/// One warp's sums. The eight points of one matrix product are 2 × 4 voxels of the tile.
template <int width, int slices>
class TileSums {
 public:
  __device__ explicit TileSums(const Tiling& tiling)
      : windows_(width == 4 ? tiling.windows : 1),
        line_bias_(rounding_bias + float(lead_of(windows_) - int(lane() % 4 * 2))) {}

  /// The byte offset from a window's first line to the slices that this lane loads. It also cancels
  /// the rounding_bias_bits that add() leaves in the line's index.
  __device__ static unsigned lane_offset(int slot_bytes) {
    return lane() / 16 * slot_bytes + lane() / 8 % 2 * 16 +
           (lane() % 8 - rounding_bias_bits) * line_bytes(slices);
  }

  /// Adds two views. `address` is the address of the first view's slot, plus lane_offset().
  __device__ void add(const SlotView* views, unsigned address) {
    const SlotView two[]{views[0], views[1]};
    float first_lines[2];  // Each includes the rounding bias.
    float distances[2];  // From the first of this lane's two lines to its first voxel's projection.
#pragma unroll
    for (int v = 0; v < 2; ++v) {
      const SlotView& view = two[v];
      const float start = fmaf(view.per_x, middle_.x, fmaf(view.per_y, middle_.y, view.start));
      first_lines[v] = __fadd_rd(start, rounding_bias);
      distances[v] =
          fmaf(view.per_x, own_.x, fmaf(view.per_y, own_.y, start + (line_bias_ - first_lines[v])));
    }
    address += __float_as_uint(lane() < 16 ? first_lines[0] : first_lines[1]) * line_bytes(slices);
    int left = windows_;
#pragma unroll 1
    do {
      PackedHalves weights[width / 2][2];
#pragma unroll
      for (int v = 0; v < 2; ++v) {
#pragma unroll
        for (int j = 0; j < width / 2; ++j) {
          const float t = j == 0 ? distances[v] : fmaf(two[v].per_x, 2 * j, distances[v]);
          weights[j][v] = tents(t, t - 1);
        }
        distances[v] -= window;
      }
#pragma unroll
      for (int s = 0; s < slices / 16; ++s) {
        const uint4 values = load_windows(address + 32 * s);
#pragma unroll
        for (int j = 0; j < width / 2; ++j) multiply(sums_[s][j], values, weights[j]);
      }
      address += window * line_bytes(slices);
    } while (width == 4 && --left > 0);
  }

  /// Writes some slices of the block as [slice][y][x].
  __device__ void stage(int first_slice, float* staged) const {
    const int x = warp() % block_tiles * width;
    const int y = warp() / block_tiles * tile_height + lane() % 4;
#pragma unroll
    for (int s = 0; s < staged_slices; s += 8) {
      float* row = staged + (s + lane() / 4) * staged_pitch(width) + y * block_tiles * width + x;
#pragma unroll
      for (int j = 0; j < width / 2; ++j) {
        const float* two = sums_[(first_slice + s) / 16][j] + s / 8 % 2 * 2;
        reinterpret_cast<float2*>(row)[j] = {two[0], two[1]};
      }
    }
  }

 private:
  /// Adding this constant to a small float, with rounding down, leaves the float's floor in the low
  /// bits.
  static constexpr float rounding_bias = 0x1.8p23F;
  static constexpr unsigned rounding_bias_bits = 0x4B40'0000;

  __device__ static unsigned lane() { return threadIdx.x % 32; }
  __device__ static unsigned warp() { return threadIdx.x / 32; }
  __device__ static float centred(int index, int size) { return index - 0.5F * (size - 1); }

  /// The offsets from the block's middle to the tile's middle, and from there to this lane's first
  /// voxel.
  const float2 middle_{centred(warp() % block_tiles, block_tiles) * float(width),
                       centred(warp() / block_tiles, block_tiles) * float(tile_height)};
  const float2 own_{centred(lane() / 4 % 2, width), centred(lane() / 8, tile_height)};
  const int windows_;
  const float line_bias_;
  float sums_[slices / 16][width / 2][4]{};
};

#endif

template <int tile_width, int slices, bool bulk, int stage_views>
__global__ void __launch_bounds__(ring_threads, slices == deep ? 1 : 2)
    sum_views(const __grid_constant__ PackedViews packed, OutputSlab target, float scale) {
#if __CUDA_ARCH__ >= 800
  if constexpr (!bulk || __CUDA_ARCH__ >= 900) {
    constexpr int width = block_tiles * tile_width;
    constexpr int height = block_tiles * tile_height;
    extern __shared__ RingTables tables[];
    const int2 corner{block_in_strips().x * width, block_in_strips().y * height};
    if (corner.x >= target.width) return;
    ViewRing<tile_width, slices, bulk, stage_views> ring(
        *tables, packed, {corner.x + 0.5 * (width - 1), corner.y + 0.5 * (height - 1)});
    if (ring.stages() == 0) return;
    TileSums<tile_width, slices> sums(packed.tiling);
    const unsigned own = sums.lane_offset(ring.slot_bytes());
    for (int stage = 0; stage < ring.stages(); ++stage) {
      unsigned address = ring.acquire(stage) + own;
      const SlotView* views = tables->views + stage * stage_views;
#pragma unroll
      for (int k = 0; k < stage_views; k += 2) {
        // Without this barrier, the compiler keeps a register for each load's offset.
        asm("" : "+r"(address));
        sums.add(views + k, address);
        address += 2 * ring.slot_bytes();
      }
    }

    auto* staged = reinterpret_cast<float*>(tables + 1);
    const int x = corner.x + threadIdx.x % width;
    const int y = corner.y + threadIdx.x / width;
    const bool has_voxel = threadIdx.x < width * height && x < target.width && y < target.height;
    const Index slice_voxels = Index{target.width} * target.height;
    float* voxel = target.voxels + Index{y} * target.width + x;
#pragma unroll
    for (int first = 0; first < slices; first += staged_slices) {
      __syncthreads();
      sums.stage(first, staged);
      __syncthreads();
      const int count = has_voxel ? min(staged_slices, target.slices - first) : 0;
#pragma unroll 8
      for (int s = 0; s < count; ++s, voxel += slice_voxels) {
        atomicAdd(voxel, scale * staged[s * staged_pitch(tile_width) + threadIdx.x]);
      }
    }
    return;
  }
#endif
  __trap();  // Card::async_copy and Card::bulk_copy rule this out.
}

template <bool bulk, int stage_views>
auto kernel_for(const Tiling& tiling) {
  if (tiling.slices == shallow) return sum_views<4, shallow, bulk, stage_views>;
  return tiling.tile_width == 4 ? sum_views<4, deep, bulk, stage_views>
                                : sum_views<6, deep, bulk, stage_views>;
}

template <bool bulk>
auto kernel_for(const Tiling& tiling) {
  return tiling.stage_views == short_stage ? kernel_for<bulk, short_stage>(tiling)
                                           : kernel_for<bulk, long_stage(bulk)>(tiling);
}

class PlanarBackprojector final : public BackprojectionKernel {
 public:
  PlanarBackprojector(const Settings& settings, Index columns, const Capacity& capacity,
                      cudaStream_t stream)
      : settings_(settings),
        stream_(stream),
        heaviest_(float(std::ranges::max(settings.views, {}, &PlanarView::weight).weight)),
        views_(make_array<PlanarView>(std::ssize(settings.views))),
        lines_(make_array<std::byte>(
            capacity.batch_views * settings.tiling_for(capacity.slab_slices).view_bytes(columns))) {
    copy(settings.views.data(), std::ssize(settings.views), views_.get(), stream);
  }

  void add(const FilteredBatch& batch, const OutputSlab& target) override {
    const float scale = scale_for(heaviest_ * batch.peak);
    for (OutputSlab rest = target; rest.slices > 0;) {
      const Tiling& tiling = settings_.tiling_for(rest.slices);
      launch(batch, tiling, scale, rest);
      const int done = std::min(rest.slices, tiling.slices);
      rest.voxels += Index{done} * rest.width * rest.height;
      rest.first_slice += done;
      rest.slices -= done;
    }
  }

 private:
  /// Packs the views for the first `tiling.slices` slices of the target, and adds them.
  void launch(const FilteredBatch& batch, const Tiling& tiling, float scale,
              const OutputSlab& target) {
    const PackedViews packed{lines_.get(), views_.get() + batch.first_view, batch.views,
                             batch.columns, tiling};
    const auto pack = tiling.slices == deep ? pack_views<deep> : pack_views<shallow>;
    pack<<<dim3(divide_up(tiling.view_lines(batch.columns), 32), batch.views),
           dim3(32, tiling.slices / 8), 0, stream_>>>(batch, packed, target.first_slice, scale);

    const auto kernel = settings_.bulk ? kernel_for<true>(tiling) : kernel_for<false>(tiling);
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               settings_.most_shared_bytes),
          "reserving shared memory");
    const dim3 grid = in_strips(divide_up(target.width, block_tiles * tiling.tile_width),
                                divide_up(target.height, block_tiles * tile_height));
    kernel<<<grid, ring_threads, tiling.shared_bytes, stream_>>>(packed, target, 1 / scale);
    check(cudaGetLastError(), "launching the planar back-projector");
  }

  Settings settings_;
  cudaStream_t stream_;
  float heaviest_;  ///< The largest weight of any view.
  DeviceArray<PlanarView> views_;
  DeviceArray<std::byte> lines_;
};

std::optional<Tiling> tiling_of(const std::vector<PlanarView>& views, int slices, int tile_width,
                                bool bulk, int shared_bytes) {
  double tile_shadow = 0;
  double travel = 0;
  for (const PlanarView& view : views) {
    tile_shadow = std::max(tile_shadow, 2 * half_shadow(view, tile_width, tile_height));
    travel = std::max(travel, 2 * half_travel(view, tile_width));
  }
  // A projection starts anywhere within a window's first line, and interpolation reads one more
  // line.
  const double windows = std::ceil((tile_shadow + 2) / window);
  if (!(windows <= (tile_width == 4 ? 4 : 1))) return {};
  const int lines = int(travel) + 2 + int(windows) * window;
  for (const int stage_views : {long_stage(bulk), short_stage}) {
    const int bytes = int(sizeof(RingTables)) +
                      std::max(2 * stage_views * lines * line_bytes(slices),
                               staged_slices * staged_pitch(tile_width) * int(sizeof(float)));
    if (bytes <= shared_bytes) {
      return Tiling{slices, tile_width, int(windows), lines, stage_views, bytes};
    }
  }
  return {};
}

}  // namespace

std::optional<Settings> settings_for(std::vector<PlanarView> views, bool bulk, int shared_bytes) {
  const auto thin = tiling_of(views, shallow, 4, bulk, shared_bytes);
  if (!thin) return {};
  auto thick = tiling_of(views, deep, 6, bulk, shared_bytes);
  if (!thick) thick = tiling_of(views, deep, 4, bulk, shared_bytes);
  return Settings{std::move(views), bulk, shared_bytes, *thin, thick};
}

std::unique_ptr<BackprojectionKernel> make_backprojector(const Settings& settings, Index columns,
                                                         const Capacity& capacity,
                                                         cudaStream_t stream) {
  return std::make_unique<PlanarBackprojector>(settings, columns, capacity, stream);
}

}  // namespace conebeam::cuda::planar
