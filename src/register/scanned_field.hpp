#pragma once

#include <optional>
#include <string>

#include "device/queue.hpp"
#include "register/affine.hpp"
#include "register/scanned_field_kernels.hpp"

namespace conebeam {

/// The part of a volume that its scanner reconstructed. The rest holds a constant fill, and the
/// step between the two stays with the scanner when the patient moves.
class ScannedField {
 public:
  /// The most memory that finding and holding a field needs.
  static MemoryUse memory(const Queue& queue, const Grid& grid);

  /// Finds the field, without its outer two voxels, which may be blended with the fill. The fill is
  /// the value of a corner of the grid. If the fill is NaN or far below air in HU, the field may
  /// have any convex shape. Otherwise the field must be round, and must not look like a phantom's
  /// own surface.
  static std::optional<ScannedField> find(Queue& queue, const DeviceVolume& volume);

  /// Finds a field whose fill is NaN, to its very edge.
  static std::optional<ScannedField> find_within_nan(Queue& queue, const DeviceVolume& volume);

  [[nodiscard]] kernels::RowSpans spans() const;

  /// The fraction of the volume's voxels that lie in the field.
  [[nodiscard]] double share() const { return share_; }

  /// A description for the user, such as "a round field, 250 mm across, with -1000 outside it".
  [[nodiscard]] const std::string& description() const { return description_; }

  /// Copies the volume, with a value in place of the fill. `out` may be `in`.
  void fill_outside(const float* in, float value, float* out) const;

  /// Copies the volume, with the field's outermost values continued in place of the fill.
  void extend(const float* in, float* out) const;

 private:
  ScannedField(Queue& queue, Size3 size, std::span<const kernels::RowSpan> rows,
               std::string description);

  Queue* queue_;
  Size3 size_;
  QueueArray<kernels::RowSpan> rows_;
  std::string description_;
  double share_ = 0;
  Vec3 middle_;  ///< The indices of a voxel near the field's centroid.
};

}  // namespace conebeam
