#pragma once

#include "device/cuda/block_fft.hpp"
#include "device/cuda/runtime.hpp"
#include "device/element.hpp"
#include "device/fdk_job.hpp"

namespace conebeam::cuda {

/// A batch of views on the device, as they were measured.
struct RawBatch {
  Range views;
  Range rows;
  const std::byte* samples;  ///< [view][row][column].
  const float* tables;       ///< [view][entry].
  const float* dark;         ///< [row][column], or null where the Band's is empty.
  const float* gain;
};

/// The dynamic range of a batch's filtered values.
struct Magnitudes {
  float peak;
  /// Most values are so far below the peak (after a hot pixel, say) that half precision would lose
  /// them.
  bool too_wide_for_halves;
};

/// Steps 1 and 2 of an FdkJob: correction, weights and the ramp.
class BatchFilter {
 public:
  BatchFilter(const FdkJob& job, const Capacity& capacity, cudaStream_t stream);

  /// Queues the work. `filtered` is [view][row][column]; each row's bad pixels are added to
  /// `bad_pixels`.
  void apply(const RawBatch& batch, float* filtered, Count* bad_pixels);

  /// The magnitudes of the last batch. The call waits for the stream.
  [[nodiscard]] Magnitudes magnitudes() const;

  static Index fixed_bytes(const FdkJob& job);
  static Index bytes_per_batch_row(const FdkJob& job);

 private:
  const FdkJob& job_;
  cudaStream_t stream_;
  int spilled_;  ///< The number of signals in `signals_`, or 0 if the signals fit in shared memory.
  DeviceArray<ViewLight> lights_;
  DeviceArray<RayWeights> weights_;
  DeviceArray<float2> signals_;
  DeviceArray<Magnitudes> magnitudes_;
  block_fft::Tables fft_;
};

}  // namespace conebeam::cuda
