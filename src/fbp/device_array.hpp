#pragma once

// A caller's arrays on a card, as FDK's source and sink. A lane on that card uses them in place.
// Anything else reaches them through copies, like any other source or sink.

#include <memory>

#include "conebeam/array.hpp"
#include "conebeam/scan.hpp"
#include "conebeam/volume.hpp"
#include "device/array_checks.hpp"
#include "device/device.hpp"

namespace conebeam {

/// The array that a source of floats reads, if it is just that.
std::optional<ArrayRef<const float>> array_under(const ProjectionSource& source);

/// Waits for what has been queued in a place's stream, and then copies from and to it.
class Access {
 public:
  explicit Access(const Place& place);

  void copy(const float* from, Index count, float* to) const { queue_->copy(from, count, to); }

 private:
  std::shared_ptr<const Device> device_;
  std::unique_ptr<Queue> queue_;
};

class DeviceSource final : public ProjectionSource {
 public:
  DeviceSource(const ArrayRef<const float>& pixels, SourceLayout layout)
      : array(pixels), layout_(layout), access_(pixels.place) {}

  [[nodiscard]] SourceLayout layout() const override { return layout_; }
  void read(Index view, Range rows, std::span<std::byte> out) const override;

  /// Where a row starts, on the card.
  [[nodiscard]] const float* row(Index view, Index row) const {
    return array.values.data() + (view * layout_.detector.rows + row) * layout_.detector.columns;
  }

  ArrayRef<const float> array;

 private:
  SourceLayout layout_;
  Access access_;
};

class DeviceSink final : public VolumeSink {
 public:
  explicit DeviceSink(const ArrayRef<float>& voxels) : array(voxels), access_(voxels.place) {}

  void write(Index z, std::span<const float> slice) override {
    access_.copy(slice.data(), std::ssize(slice), &array.values[z * slice.size()]);
  }

  ArrayRef<float> array;

 private:
  Access access_;
};

}  // namespace conebeam
