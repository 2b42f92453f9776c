#include <cudaTypedefs.h>
#include <dlfcn.h>

#include <algorithm>
#include <string>

#include "conebeam/error.hpp"
#include "device/cuda/tiled_packing.cuh"

namespace conebeam::cuda::tiled {
namespace {

/// One block packs one row. The image moves right and down by one pixel, to make room for a border.
/// The border's values are zero, but its neighbours and differences lead into the image.
template <Packing packing, bool upright>
__global__ void pack_rows(FilteredBatch batch, float scale, void* packed) {
  constexpr float large = difference_scale<packing, upright>;
  const int row = int(blockIdx.x) - 1;
  const float* image = batch.pixels + Index{blockIdx.y} * batch.rows * batch.columns;
  const int pitch = int(packed_columns(batch.columns));
  const Index start = (Index{blockIdx.y} * gridDim.x + blockIdx.x) * pitch;
  const auto pixel = [&](unsigned c, unsigned r) {
    const bool inside = c < unsigned(batch.columns) && r < unsigned(batch.rows);
    return inside ? scale * image[r * batch.columns + c] : 0.0F;
  };
  for (int k = threadIdx.x; k < pitch; k += blockDim.x) {
    const float value = pixel(k - 1, row);
    const float difference = pixel(k - 1, row + 1) - value;
    if constexpr (packing == Packing::float2) {
      static_cast<float2*>(packed)[start + k] = {value, difference};
    } else if constexpr (packing == Packing::half2) {
      static_cast<__half2*>(packed)[start + k] = __floats2half2_rn(value, large * difference);
    } else {
      struct alignas(8) Half4 {
        __half2 values, differences;
      };
      constexpr float own = pairs_with_slope<packing, upright> ? 1 : 0;
      const float right = pixel(k, row);
      static_cast<Half4*>(packed)[start + k] = {
          __floats2half2_rn(value, right - own * value),
          __floats2half2_rn(large * difference,
                            large * (pixel(k, row + 1) - right - own * difference))};
    }
  }
}

/// The driver's cuTensorMapEncodeTiled. It is looked up at run time, so that the module also loads
/// without a driver.
PFN_cuTensorMapEncodeTiled_v12000 tensor_map_encoder() {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  return reinterpret_cast<PFN_cuTensorMapEncodeTiled_v12000>(
      driver != nullptr ? dlsym(driver, "cuTensorMapEncodeTiled") : nullptr);
}

void describe_tensors(PackedBatch& packed, int views, int pixel_bytes) {
  const cuuint64_t sizes[]{cuuint64_t(packed.columns), cuuint64_t(packed.rows), cuuint64_t(views)};
  const cuuint64_t strides[]{sizes[0] * pixel_bytes, sizes[0] * sizes[1] * pixel_bytes};
  const cuuint32_t steps[]{1, 1, 1};
  const auto encode = tensor_map_encoder();
  for (int k = 0; k < Boxes::count; ++k) {
    const cuuint32_t box[]{cuuint32_t(packed.boxes.width(k)), box_rows, 1};
    const CUresult status =
        encode(&packed.by_width[k],
               pixel_bytes == 8 ? CU_TENSOR_MAP_DATA_TYPE_UINT64 : CU_TENSOR_MAP_DATA_TYPE_UINT32,
               3, const_cast<std::byte*>(packed.pixels), sizes, strides, box, steps,
               CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
               CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    if (status != CUDA_SUCCESS) {
      throw Error("CUDA failed to describe a tensor, with code " + std::to_string(status));
    }
  }
}

}  // namespace

Packer::Packer(const Settings& settings, Index columns, const Capacity& capacity,
               cudaStream_t stream)
    : settings_(settings),
      stream_(stream),
      pixels_(make_array<std::byte>(capacity.batch_views * (capacity.band_rows + 1) *
                                    packed_columns(columns) * pixel_bytes(settings.packing))) {}

void Packer::pack(const FilteredBatch& batch) {
  with_format(settings_, [&]<Packing packing, bool upright>() {
    // A difference of differences can be four times the peak, and must not overflow a half.
    scale_ = 16000 / difference_scale<packing, upright> / std::max(batch.peak, 1e-30F);
    pack_rows<packing, upright>
        <<<dim3(batch.rows + 1, batch.views), 256, 0, stream_>>>(batch, scale_, pixels_.get());
  });
  check(cudaGetLastError(), "packing pixels");
  packed_ = {.pixels = pixels_.get(),
             .columns = int(packed_columns(batch.columns)),
             .rows = batch.rows + 1,
             .boxes = settings_.boxes};
  if (settings_.bulk) describe_tensors(packed_, batch.views, pixel_bytes(settings_.packing));
}

KernelArguments Packer::launch(const FilteredBatch& batch, const OutputSlab& target) const {
  const double depth_scale = 1.01 / settings_.least_depth;
  return {batch, target, depth_scale, float(depth_scale * depth_scale / scale_),
          settings_.shared_bytes - int(sizeof(RingHeader))};
}

bool can_describe_tensors() { return tensor_map_encoder() != nullptr; }

}  // namespace conebeam::cuda::tiled
