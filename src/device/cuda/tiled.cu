#include <algorithm>
#include <type_traits>

#include "device/cuda/tiled_packing.cuh"

namespace conebeam::cuda::tiled {
namespace {

template <Packing packing, int line, bool upright, bool bulk>
__global__ void __launch_bounds__(RunTile::threads, 1)
    backproject(const __grid_constant__ PackedBatch packed,
                const __grid_constant__ KernelArguments launch) {
#if __CUDA_ARCH__ >= 800
  if constexpr (!bulk || __CUDA_ARCH__ >= 900) {
    using Run = std::conditional_t<packing == Packing::float2, FloatRun<upright>,
                                   HalfRun<packing, upright, line>>;
    extern __shared__ RingHeader header[];
    const RunTile tile(launch.target);
    if (!tile.is_wanted(launch.target)) return;
    Ring<packing, bulk> ring(*header, launch.ring_bytes, packed, launch.batch,
                             tile.middle(launch.target), launch.depth_scale);
    if (ring.steps() == 0) return;
    Run run;
    ring.feed(run, tile.dx(), tile.dy());
    tile.add(run.sums, launch.sum_scale, launch.target);
    return;
  }
#endif
  __trap();  // is_available() rules this out.
}

class TiledBackprojector final : public BackprojectionKernel {
 public:
  TiledBackprojector(const Settings& settings, Index columns, const Capacity& capacity,
                     cudaStream_t stream)
      : packer_(settings, columns, capacity, stream),
        shared_bytes_(settings.shared_bytes),
        stream_(stream),
        kernel_(kernel_for(settings)) {
    check(cudaFuncSetAttribute(kernel_, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes_),
          "reserving shared memory");
  }

  void prepare(const FilteredBatch& batch) override { packer_.pack(batch); }

  void add(const FilteredBatch& batch, const OutputSlab& target) override {
    kernel_<<<RunTile::count(target), RunTile::threads, shared_bytes_, stream_>>>(
        packer_.packed(), packer_.launch(batch, target));
    check(cudaGetLastError(), "launching the tiled back-projector");
  }

 private:
  using Kernel = void (*)(PackedBatch, KernelArguments);

  static Kernel kernel_for(const Settings& settings) {
    return with_format(settings, [&]<Packing packing, bool upright>() -> Kernel {
      if constexpr (packing != Packing::float2 && !upright) {
        if (settings.line == short_line) {
          return settings.bulk ? backproject<packing, short_line, upright, true>
                               : backproject<packing, short_line, upright, false>;
        }
      }
      return settings.bulk ? backproject<packing, tile_depth, upright, true>
                           : backproject<packing, tile_depth, upright, false>;
    });
  }

  Packer packer_;
  int shared_bytes_;
  cudaStream_t stream_;
  Kernel kernel_;
};

}  // namespace

int ring_stages(const Settings& settings, double columns, double rows) {
  const Packing packing = settings.packing;
  const Boxes boxes = settings.boxes;
  // This is the worst case of Ring::footprint_in(): both ends round outwards, and the start is
  // aligned.
  const double slack = 3 * footprint_slack;
  const double width =
      columns + slack + 1 + 16 / pixel_bytes(packing) + (packing != Packing::half4);
  const double height = rows + slack + 2;
  const int most = max_footprint(packing, settings.helical);
  if (!(width < boxes.width(boxes.index_for(most) - 1) + 1 && height < most + 1)) return 0;
  return (settings.shared_bytes - int(sizeof(RingHeader))) /
         stage_views(packing, settings.bulk, settings.helical) /
         ((settings.helical ? tile_weight_bytes : 0) +
          footprint_bytes(packing, boxes.width(boxes.index_for(int(width))),
                          int(divide_up(Index(height), box_rows))));
}

bool is_available(int sm, bool bulk) {
  constexpr int built[]{__CUDA_ARCH_LIST__};
  const int needed = bulk ? 900 : 800;
  return std::ranges::any_of(built, [&](int arch) { return arch >= needed && arch <= 10 * sm; }) &&
         (!bulk || (has_quick_bulk_copies(sm) && can_describe_tensors()));
}

std::unique_ptr<BackprojectionKernel> make_backprojector(const Settings& settings, Index columns,
                                                         const Capacity& capacity,
                                                         cudaStream_t stream) {
  return std::make_unique<TiledBackprojector>(settings, columns, capacity, stream);
}

}  // namespace conebeam::cuda::tiled
