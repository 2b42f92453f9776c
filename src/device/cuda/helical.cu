#include <algorithm>
#include <cmath>
#include <vector>

#include "device/cuda/helical.hpp"
#include "device/cuda/helical_lattice.cuh"
#include "device/cuda/tiled_packing.cuh"

namespace conebeam::cuda::tiled {
namespace {

constexpr int pillars_per_block = 64;

/// Fills the lattice, with one thread for each pillar.
__global__ void __launch_bounds__(pillars_per_block)
    weigh_pillars(const __grid_constant__ FilteredBatch batch, int first_slice, Lattice lattice) {
  const int pillar = blockIdx.x * pillars_per_block + threadIdx.x;
  const int layer = blockIdx.y;
  const int view = blockIdx.z;
  if (pillar >= lattice.across * lattice.down) return;
  const LocalHelix helix =
      localise(batch.helix[view], {double(pillar % lattice.across * lattice_step),
                                   double(pillar / lattice.across * lattice_step),
                                   double(first_slice + layer * tile_depth)});
  const std::array weights = helix.weights_along_axis<tile_depth>(batch.window, 0, 0, 0);
  Pillar halves;
#pragma unroll
  for (int k = 0; k < tile_depth / 2; ++k) {
    halves.pairs[k] = __floats2half2_rn(weights[2 * k], weights[2 * k + 1]);
  }
  // Assigning the whole struct would compile to four-byte stores.
  auto* out =
      reinterpret_cast<uint4*>(lattice.pillars + lattice.first_pillar(view, layer) + pillar);
#pragma unroll
  for (int k = 0; k < tile_depth / 8; ++k) out[k] = reinterpret_cast<const uint4*>(&halves)[k];
}

#if __CUDA_ARCH__ >= 800

/// The upright loop of HalfRun, with one more multiplication per update for the helical weight.
template <Packing packing>
class HelicalRun : public HalfSums {
 public:
  __device__ explicit HelicalRun(const RunTile& tile) : interpolator_(tile.x, tile.y) {}

  __device__ void add(const StagedView& view, float dx, float dy) {
    const Sides sides = interpolator_.sides_in(view);
    UprightSamples<packing> samples(view, RunMiddle(view, dx, dy));
    // Without branches between them, the sections' loads overlap.
    if (sides.reach(0) && sides.reach(sections - 1)) {
#pragma unroll
      for (int index = 0; index < sections; ++index) add_section(index, sides, samples);
      return;
    }
#pragma unroll
    for (int index = 0; index < sections; ++index) {
      if (sides.reach(index)) add_section(index, sides, samples.from(index * section));
    }
  }

  __device__ void flush(int /*views*/) {
#pragma unroll
    for (int k = 0; k < tile_depth; ++k) sums[k] += take_recent(k);
  }

 private:
  using Sides = WeightInterpolator::Sides;
  static constexpr int section = WeightInterpolator::section;
  static constexpr int sections = WeightInterpolator::sections;

  __device__ void add_section(int index, const Sides& sides, auto&& samples) {
    const std::array weights = interpolator_.weights(sides, index);
#pragma unroll
    for (int k = 0; k < section / 2; ++k) {
      const auto [first, second] = samples.next_two();
      __half2* sums = recent_ + index * section + 2 * k;
      sums[0] = __hfma2(first, __hmul2(samples.weights, __low2half2(weights[k])), sums[0]);
      sums[1] = __hfma2(second, __hmul2(samples.weights, __high2half2(weights[k])), sums[1]);
    }
  }

  WeightInterpolator interpolator_;
};

#endif

template <Packing packing, bool bulk>
__global__ void __launch_bounds__(RunTile::threads, 1)
    backproject_helix(const __grid_constant__ PackedBatch packed,
                      const __grid_constant__ KernelArguments launch,
                      const __grid_constant__ Lattice lattice) {
#if __CUDA_ARCH__ >= 800
  if constexpr (!bulk || __CUDA_ARCH__ >= 900) {
    extern __shared__ RingHeader header[];
    RunTile tile(launch.target);
    if (!tile.is_wanted(launch.target)) return;
    // The warp keeps its 8 × 4 runs, but assigns them to lanes in the order that WeightInterpolator
    // needs.
    tile.x = tile.x / 8 * 8 + threadIdx.x % 32 / 4;
    tile.y = tile.y / 4 * 4 + threadIdx.x % 4;
    // The compiler would otherwise work this address out anew for every view.
    void* start = __cvta_shared_to_generic(__shfl_sync(~0U, shared_address(header), 0));
    Ring<packing, bulk, TilePillars> ring(*static_cast<RingHeader*>(start), launch.ring_bytes,
                                          packed, launch.batch, tile.middle(launch.target),
                                          launch.depth_scale, {lattice, launch.batch, tile});
    if (ring.steps() == 0) return;
    HelicalRun<packing> run(tile);
    ring.feed(run, tile.dx(), tile.dy());
    tile.add(run.sums, launch.sum_scale, launch.target);
    return;
  }
#endif
  __trap();  // is_available() rules this out.
}

/// The lattice for the largest launch, which has enough tiles to keep a large card busy to the end.
Lattice lattice_for(Size3 size) {
  constexpr Index enough_tiles = 4096;
  const Index across = divide_up(size[0], tile_width);
  const Index down = divide_up(size[1], tile_height);
  const Index layers =
      std::min(divide_up(enough_tiles, across * down), divide_up(size[2], tile_depth));
  return {.across = int(across * tile_width / lattice_step + 1),
          .down = int(down * tile_height / lattice_step + 1),
          .layers = int(layers)};
}

/// For each view, a run of slices outside of which its weights are zero.
std::vector<Range> slices_in_window(const FdkJob& job) {
  const Vec3 reach{0.5 * double(job.size[0] - 1), 0.5 * double(job.size[1] - 1), 0};
  const auto over_slice = [&](const LinearForm& form) {
    const auto [x, y, z] = form.gradient;
    return CentredInterval{float(form(reach)),
                           float(std::abs(x) * reach.x + std::abs(y) * reach.y)};
  };
  std::vector<Range> runs;
  runs.reserve(job.helix->views.size());
  for (const auto& [depth, across, height, turn] : job.helix->views) {
    const CentredInterval window =
        window_heights(&job.helix->window, over_slice(depth), over_slice(across));
    const double middle = (window.middle - height(reach)) / height.gradient.z;
    const double half = (window.reach + over_slice(height).reach) / std::abs(height.gradient.z);
    const auto slice = [&](double z) { return Index(std::clamp(z, 0.0, double(job.size[2]))); };
    runs.push_back({slice(middle - half), slice(middle + half + 1)});
  }
  return runs;
}

class HelicalBackprojector final : public BackprojectionKernel {
 public:
  HelicalBackprojector(const Settings& settings, const FdkJob& job, const Capacity& capacity,
                       cudaStream_t stream)
      : packer_(settings, job.filtered_columns, capacity, stream),
        shared_bytes_(settings.shared_bytes),
        stream_(stream),
        kernel_(kernel_for(settings)),
        slices_seen_(slices_in_window(job)),
        lattice_(lattice_for({job.size[0], job.size[1], capacity.slab_slices})),
        pillars_(make_array<Pillar>(lattice_.first_pillar(int(capacity.batch_views), 0))) {
    lattice_.pillars = pillars_.get();
    check(cudaFuncSetAttribute(kernel_, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes_),
          "reserving shared memory");
  }

  void prepare(const FilteredBatch& batch) override { packer_.pack(batch); }

  /// Launches only the layers of tiles that the batch sees.
  void add(const FilteredBatch& batch, const OutputSlab& target) override {
    const auto runs = std::span(slices_seen_).subspan(batch.first_view, batch.views);
    Range seen = overlap({std::ranges::min(runs, {}, &Range::begin).begin,
                          std::ranges::max(runs, {}, &Range::end).end},
                         {target.first_slice, target.first_slice + target.slices});
    if (seen.size() <= 0) return;
    seen.begin -= (seen.begin - target.first_slice) % tile_depth;
    for_each_piece(seen, lattice_.layers * tile_depth, [&](Range slices) {
      OutputSlab part = target;
      part.voxels += (slices.begin - target.first_slice) * target.width * target.height;
      part.first_slice = int(slices.begin);
      part.slices = int(slices.size());
      launch(batch, part);
    });
  }

 private:
  using Kernel = void (*)(PackedBatch, KernelArguments, Lattice);

  static Kernel kernel_for(const Settings& settings) {
    if (settings.packing == Packing::half2) {
      return settings.bulk ? backproject_helix<Packing::half2, true>
                           : backproject_helix<Packing::half2, false>;
    }
    return settings.bulk ? backproject_helix<Packing::half4, true>
                         : backproject_helix<Packing::half4, false>;
  }

  void launch(const FilteredBatch& batch, const OutputSlab& target) {
    const dim3 blocks(divide_up(lattice_.across * lattice_.down, pillars_per_block),
                      divide_up(target.slices, tile_depth), batch.views);
    weigh_pillars<<<blocks, pillars_per_block, 0, stream_>>>(batch, target.first_slice, lattice_);
    kernel_<<<RunTile::count(target), RunTile::threads, shared_bytes_, stream_>>>(
        packer_.packed(), packer_.launch(batch, target), lattice_);
    check(cudaGetLastError(), "launching the helical back-projector");
  }

  Packer packer_;
  int shared_bytes_;
  cudaStream_t stream_;
  Kernel kernel_;
  std::vector<Range> slices_seen_;  ///< The slices that each view sees.
  Lattice lattice_;
  DeviceArray<Pillar> pillars_;
};

}  // namespace

bool can_interpolate(const HelicalWeights& helix) {
  // The widest lattice step, in units of the helix's radius. The interpolation error grows with the
  // square of the step.
  constexpr double widest = 0.035;
  return std::ranges::all_of(helix.views, [](const HelicalView& view) {
    const Vec3 depth = view.depth.gradient;
    const Vec3 across = view.across.gradient;
    return lattice_step * std::hypot(depth.x, across.x) <= widest &&
           lattice_step * std::hypot(depth.y, across.y) <= widest;
  });
}

Index lattice_bytes_per_view(Size3 size) {
  return lattice_for(size).first_pillar(1, 0) * Index{sizeof(Pillar)};
}

std::unique_ptr<BackprojectionKernel> make_helical_backprojector(const Settings& settings,
                                                                 const FdkJob& job,
                                                                 const Capacity& capacity,
                                                                 cudaStream_t stream) {
  return std::make_unique<HelicalBackprojector>(settings, job, capacity, stream);
}

}  // namespace conebeam::cuda::tiled
