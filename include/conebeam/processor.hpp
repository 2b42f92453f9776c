#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "conebeam/array.hpp"
#include "conebeam/diagnostic.hpp"
#include "conebeam/fdk.hpp"
#include "conebeam/images.hpp"
#include "conebeam/volume.hpp"

// The inputs, the outputs and the devices of the operations on volumes, such as smoothing,
// statistics, vesselness and registration.

namespace conebeam {

template <class T>
concept WholeVoxel = std::integral<T> && sizeof(T) <= 2;

/// A [z][y][x] volume that an operation reads. It does not copy an array, so the array must outlive
/// it.
class VolumeSource {
 public:
  VolumeSource(const ArrayRef<const float>& voxels, const Grid& grid);
  VolumeSource(const Volume& volume) : VolumeSource(volume.voxels, volume.grid) {}

  template <WholeVoxel T>
  VolumeSource(std::span<const T> voxels, const Grid& grid)
      : VolumeSource(voxels.size(), grid, [voxels](Index z, std::span<float> slice) {
          for (std::size_t k = 0; k < slice.size(); ++k) slice[k] = voxels[z * slice.size() + k];
        }) {}

  /// Slices are read as they are needed. The grid is that of read_volume().
  VolumeSource(std::shared_ptr<const ImageStack> images);

  [[nodiscard]] const Grid& grid() const { return grid_; }

  /// The voxels, if they are an array of floats.
  [[nodiscard]] const std::optional<ArrayRef<const float>>& array() const { return array_; }

  /// Reads slice z. This is thread-safe, but cannot be used for an array on a GPU.
  void read(Index z, std::span<float> slice) const { read_(z, slice); }

  /// The name of the volume in messages.
  std::string name = "the volume";

  /// The temporary memory that one call of read() needs, in bytes.
  Index working_bytes = 0;

 private:
  using Reader = std::function<void(Index, std::span<float>)>;
  VolumeSource(std::size_t voxels, const Grid& grid, Reader reader);

  Grid grid_;
  std::optional<ArrayRef<const float>> array_;
  Reader read_;
};

/// Rounds to the nearest value that an integer type can hold, with halves to even.
template <std::integral T>
T rounded_to(float value) {
  using Limits = std::numeric_limits<T>;
  return T(std::fmin(std::fmax(std::rint(value), float(Limits::min())), float(Limits::max())));
}

/// The array or sink that an operation writes to, which must outlive this object.
class VolumeTarget {
 public:
  VolumeTarget(const ArrayRef<float>& voxels);
  VolumeTarget(std::vector<float>& voxels) : VolumeTarget(ArrayRef<float>(voxels)) {}
  VolumeTarget(VolumeSink& sink)
      : write_([&sink](Index z, std::span<const float> slice) { sink.write(z, slice); }) {}

  /// Each result is rounded to the integer type as it is stored, and not before.
  template <WholeVoxel T>
  VolumeTarget(std::span<T> voxels)
      : size_(voxels.size()), write_([voxels](Index z, std::span<const float> slice) {
          for (std::size_t k = 0; k < slice.size(); ++k) {
            voxels[z * slice.size() + k] = rounded_to<T>(slice[k]);
          }
        }) {}

  [[nodiscard]] const std::optional<ArrayRef<float>>& array() const { return array_; }

  /// The number of voxels in the array. It is absent for a sink.
  [[nodiscard]] std::optional<std::size_t> size() const { return size_; }

  /// Writes slice z. This cannot be used for an array on a GPU.
  void write(Index z, std::span<const float> slice) const { write_(z, slice); }

 private:
  std::optional<ArrayRef<float>> array_;
  std::optional<std::size_t> size_;
  std::function<void(Index, std::span<const float>)> write_;
};

struct ProcessorOptions {
  /// For an array on a GPU, "auto" uses that GPU. For other volumes it uses the best device, except
  /// that means, Gaussians and statistics run on the CPU, since copying to a GPU would take longer
  /// than the work.
  std::string device = "auto";
  int threads = 0;   ///< 0 uses every core.
  Index memory = 0;  ///< Budgets in bytes, as in FdkOptions.
  Index device_memory = 0;
  Progress progress;
  /// Receives each warning, such as one about a change of device.
  std::function<void(const Diagnostic&)> warn;
  bool force = false;  ///< Goes ahead in spite of doubts, such as a warp that misses its volume.
  /// The bytes of host memory that the caller's other steps need. If the budget is too small, the
  /// error then asks for enough for every step.
  Index least_memory = 0;
};

/// Runs operations on volumes. A processor keeps its devices and their scratch memory open between
/// calls, so that a call on a GPU takes no longer than its kernels. Every operation is complete
/// when it returns. Copies of a processor share its devices, and several threads may use it at
/// once.
class Processor {
 public:
  explicit Processor(ProcessorOptions options = {});

 private:
  friend class VolumeOperation;
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace conebeam
