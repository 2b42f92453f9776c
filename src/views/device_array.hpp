#pragma once

// A caller's array on a GPU, as a source of views. A lane on the same GPU reads the array directly.
// Every other device reads it through the host, like any other source.

#include <memory>

#include "conebeam/array.hpp"
#include "conebeam/scan.hpp"
#include "device/device.hpp"

namespace conebeam {

/// The array behind a source, if the source simply reads an array of floats on the host or a GPU.
std::optional<ArrayRef<const float>> array_under(const ProjectionSource& source);

/// Copies to and from a GPU's memory, after waiting for the work queued in the place's stream.
class CardAccess {
 public:
  explicit CardAccess(const Place& place);

  void copy(const float* from, Index count, float* to) const { queue_->copy(from, count, to); }
  [[nodiscard]] Queue& queue() const { return *queue_; }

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
  CardAccess access_;
};

}  // namespace conebeam
