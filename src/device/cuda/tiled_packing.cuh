#pragma once

#include "device/cuda/tiled_ring.cuh"

namespace conebeam::cuda::tiled {

/// A tiled kernel's arguments, besides the pixels.
struct KernelArguments {
  FilteredBatch batch;
  OutputSlab target;
  double depth_scale;  ///< Scales depths so that every weight 1 / depth² is below 1.
  float sum_scale;     ///< Undoes `depth_scale` and the scale of the pixels.
  int ring_bytes;
};

/// Returns work<packing, upright>(), with the settings' values as the template arguments.
auto with_format(const Settings& settings, const auto& work) {
  const auto with = [&]<Packing packing>() {
    return settings.upright ? work.template operator()<packing, true>()
                            : work.template operator()<packing, false>();
  };
  return settings.packing == Packing::half4   ? with.template operator()<Packing::half4>()
         : settings.packing == Packing::half2 ? with.template operator()<Packing::half2>()
                                              : with.template operator()<Packing::float2>();
}

/// Holds a batch of views in the form that the tiled kernels sample.
class Packer {
 public:
  Packer(const Settings& settings, Index columns, const Capacity& capacity, cudaStream_t stream);

  /// The call only queues the work.
  void pack(const FilteredBatch& batch);

  /// A kernel's arguments, for the batch that was last packed.
  [[nodiscard]] const PackedBatch& packed() const { return packed_; }
  [[nodiscard]] KernelArguments launch(const FilteredBatch& batch, const OutputSlab& target) const;

 private:
  PackedBatch packed_{};
  Settings settings_;
  cudaStream_t stream_;
  DeviceArray<std::byte> pixels_;
  float scale_ = 1;
};

/// Whether the driver can describe a batch to the tensor copy engine.
bool can_describe_tensors();

}  // namespace conebeam::cuda::tiled
