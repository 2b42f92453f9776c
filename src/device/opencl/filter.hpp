#pragma once

#include <span>
#include <vector>

#include "device/fdk_operations.hpp"
#include "device/opencl/batch.hpp"
#include "device/opencl/card.hpp"
#include "device/opencl/pacer.hpp"

namespace conebeam::opencl {

/// Steps 1 and 2 of an FdkJob: correction, weights and the ramp.
class BatchFilter {
 public:
  BatchFilter(const FdkContext& context, const Card& card, Variant variant, const Queue& queue);

  /// Filters a batch, and blocks until that is done. Each row's count of bad pixels is added to
  /// `bad_pixels`.
  TimeSpan apply(const RawBatch& raw, const FilteredBatch& filtered, std::span<Index> bad_pixels);

  static bool fits_local_memory(const FdkJob& job, const Limits& limits);
  static Index fixed_bytes(const FdkJob& job, const Limits& limits);

 private:
  const FdkJob& job_;
  const Queue& queue_;
  Kernel kernel_;
  Pacer pacer_;
  Index items_;
  Index launch_pairs_;  ///< The most pairs of rows that one launch has room for.
  Index pass_count_;
  ScratchArgument signals_;
  Memory lights_;
  Memory weights_;
  Memory corrections_;
  Memory passes_;
  Memory twiddles_;
  Memory response_;
  Memory bad_pixels_;
};

}  // namespace conebeam::opencl
