#pragma once

#include <optional>
#include <string>
#include <vector>

#include "device/cuda/planar_fdk.hpp"
#include "device/cuda/tiled.hpp"

namespace conebeam::cuda {

/// What a card can do.
struct Card {
  int index = 0;
  int multiprocessors = 0;
  int shared_bytes = 0;      ///< The most shared memory that one block may have.
  int max_texture_side = 0;  ///< The largest side of a layered texture that kernels also write.
  bool async_copy = false;   ///< The card has cp.async, and this build has code for it.
  bool bulk_copy = false;  ///< The card has the tensor copy engine, and this build has code for it.
  bool watchdog = false;   ///< The card drives a display, so long launches are killed.
  /// The card has stream-ordered allocation, which many virtual GPUs lack.
  bool memory_pools = false;
};

/// A back-projector that suits a job and a card.
struct KernelChoice {
  std::string name;
  std::optional<tiled::Settings> tiled;
  std::optional<planar::Settings> planar;

  [[nodiscard]] bool uses_halves() const {
    return planar || (tiled && tiled->packing != tiled::Packing::float2);
  }

  [[nodiscard]] Index batch_views() const { return planar ? planar::batch_views : max_batch_views; }
  [[nodiscard]] Index slice_multiple() const {
    return planar ? planar->tiling_for(planar::deep).slices : tiled::tile_depth;
  }

  /// The memory that the kernel needs in addition to the filtered batch.
  [[nodiscard]] Index bytes_per_batch_row(Index columns) const;
  [[nodiscard]] Index bytes_per_batch_view(const FdkJob& job) const;

  [[nodiscard]] std::unique_ptr<BackprojectionKernel> make(const FdkJob& job,
                                                           const Capacity& capacity,
                                                           cudaStream_t stream) const;
};

inline constexpr const char* direct_kernel = "direct";

std::vector<std::string> kernel_names(const Card& card);

/// Returns the fastest kernel within the job's precision, or the kernel that the job forces. Throws
/// InputError if a forced kernel cannot serve the geometry.
KernelChoice choose_kernel(const FdkJob& job, const Card& card);

}  // namespace conebeam::cuda
