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

// What smoothing, statistics, vesselness and registration read, write and run on.

namespace conebeam {

template <class T>
concept WholeVoxel = std::integral<T> && sizeof(T) <= 2;

/// A [z][y][x] volume to be read. It refers to arrays, which must outlive it.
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

  /// Its voxels, if they are floats in memory.
  [[nodiscard]] const std::optional<ArrayRef<const float>>& array() const { return array_; }

  /// Not for an array on a card. Thread-safe.
  void read(Index z, std::span<float> slice) const { read_(z, slice); }

  /// What messages call it.
  std::string name = "the volume";

  /// The memory that one call of read() takes for itself.
  Index working_bytes = 0;

 private:
  using Reader = std::function<void(Index, std::span<float>)>;
  VolumeSource(std::size_t voxels, const Grid& grid, Reader reader);

  Grid grid_;
  std::optional<ArrayRef<const float>> array_;
  Reader read_;
};

/// The nearest value of an integer type, with halves to even.
template <std::integral T>
T rounded_to(float value) {
  using Limits = std::numeric_limits<T>;
  return T(std::fmin(std::fmax(std::rint(value), float(Limits::min())), float(Limits::max())));
}

/// Where a volume goes: an array or a sink, which must outlive it.
class VolumeTarget {
 public:
  VolumeTarget(const ArrayRef<float>& voxels);
  VolumeTarget(std::vector<float>& voxels) : VolumeTarget(ArrayRef<float>(voxels)) {}
  VolumeTarget(VolumeSink& sink)
      : write_([&sink](Index z, std::span<const float> slice) { sink.write(z, slice); }) {}

  /// Values are rounded, once.
  template <WholeVoxel T>
  VolumeTarget(std::span<T> voxels)
      : size_(voxels.size()), write_([voxels](Index z, std::span<const float> slice) {
          for (std::size_t k = 0; k < slice.size(); ++k) {
            voxels[z * slice.size() + k] = rounded_to<T>(slice[k]);
          }
        }) {}

  [[nodiscard]] const std::optional<ArrayRef<float>>& array() const { return array_; }

  /// Absent for a sink.
  [[nodiscard]] std::optional<std::size_t> size() const { return size_; }

  /// Not for an array on a card.
  void write(Index z, std::span<const float> slice) const { write_(z, slice); }

 private:
  std::optional<ArrayRef<float>> array_;
  std::optional<std::size_t> size_;
  std::function<void(Index, std::span<const float>)> write_;
};

struct ProcessorOptions {
  /// "auto" takes the card that an array is on. For other volumes it takes the best device or,
  /// where copying to a card would take longer than the work (means, Gaussians, statistics), the
  /// CPU.
  std::string device = "auto";
  int threads = 0;   ///< 0 uses every core.
  Index memory = 0;  ///< Budgets in bytes, as in FdkOptions.
  Index device_memory = 0;
  Progress progress;
  std::function<void(const Diagnostic&)> warn;  ///< Takes each one, such as of a change of device.
  bool force = false;  ///< Goes ahead in spite of doubts, such as a warp that misses its volume.
  /// The host bytes that the caller's other steps need, so that a refusal asks for enough for all.
  Index least_memory = 0;
};

/// Keeps its devices open, and their scratch memory, so that a call on a card takes no more than
/// its kernels do. Every operation is complete when it returns. Copies and threads may share one.
class Processor {
 public:
  explicit Processor(ProcessorOptions options = {});

 private:
  friend class VolumeOperation;
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace conebeam
