#pragma once

#include <map>
#include <mutex>
#include <string>

#include "device/opencl/runtime.hpp"

namespace conebeam::opencl {

/// The most views in one launch. A work-group keeps their matrices in local memory.
inline constexpr Index max_batch_views = 64;

/// The voxels along z that one work-item sums.
inline constexpr Index tile_depth = 16;

/// The filter's table holds the roots of unity of this order, which every radix divides.
inline constexpr Index root_count = 60;

/// What a device can do.
struct Limits {
  std::string model;
  bool gpu = false;
  bool in_host_memory = false;  ///< The device is a CPU, or a GPU that shares the host's memory.
  Index compute_units = 0;
  Index memory = 0;
  Index buffer_bytes = 0;  ///< The largest buffer or image.
  Index local_bytes = 0;   ///< The local memory of one work-group.
  /// The largest array of images, as {columns, rows, layers}, or zeros without images.
  Size3 image{};
};

/// Which form of the kernels a job runs.
struct Variant {
  bool texture = false;       ///< Filtered views are images, which the hardware interpolates.
  bool local_signal = false;  ///< The filter works in local memory.
  bool correcting = false;    ///< The job has RowCorrections.

  auto operator<=>(const Variant&) const = default;
};

/// One OpenCL device. Its context and programs are made when first needed, and then kept.
/// Thread-safe.
class Card {
 public:
  /// Only queries the device, without opening it. Throws Error if the device cannot be used.
  explicit Card(cl_device_id device);

  [[nodiscard]] cl_device_id id() const { return id_; }
  [[nodiscard]] const Limits& limits() const { return limits_; }
  [[nodiscard]] cl_context context() const;

  /// Throws Error, with the compiler's log, if the driver refuses the source.
  [[nodiscard]] Kernel kernel(Variant variant, const char* name) const;

  /// Whether kernels can write and read arrays of images with one float for each pixel.
  [[nodiscard]] bool has_float_images() const;
  [[nodiscard]] Memory make_float_images(Size3 size) const;

 private:
  [[nodiscard]] Program build(Variant variant) const;

  cl_device_id id_;
  Limits limits_;
  mutable std::recursive_mutex mutex_;
  mutable Context context_;
  mutable std::map<Variant, Program> programs_;
};

}  // namespace conebeam::opencl
