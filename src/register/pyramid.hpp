#pragma once

#include <array>
#include <string>
#include <vector>

#include "register/metric.hpp"
#include "volume/operation.hpp"

namespace conebeam {

/// The two volumes of a registration in a queue's memory, with their masks and scanned fields, and
/// their blurred copies for one level at a time.
class Pyramid {
 public:
  static MemoryUse memory(const Queue& queue, const Grid& fixed, const Grid& moving,
                          const RegistrationOptions& options);

  /// Throws InputError if a volume is constant or not finite, or a mask is empty.
  Pyramid(const VolumeOperation& operation, const VolumeSource& fixed, const VolumeSource& moving,
          const RegistrationOptions& options);

  /// Notes for the user about the scanned fields that were found.
  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }

  /// The two volumes blurred by a Gaussian whose σ is in mm. The result is valid until the next
  /// call.
  [[nodiscard]] VolumePair blurred(double sigma);

 private:
  /// Loads a volume. If it has a scanned field, the field's outermost values replace the fill.
  DeviceVolume load(const VolumeSource& source, std::optional<ScannedField>& field);
  DeviceVolume load_mask(const VolumeSource& source);

  const VolumeOperation& operation_;
  Queue& queue_;
  std::vector<Memory> owners_;
  std::array<std::optional<ScannedField>, 2>
      fields_;  ///< The fixed volume's, and the moving one's.
  std::array<Memory, 2> blurs_;
  VolumePair pair_;
  std::vector<std::string> notes_;
};

}  // namespace conebeam
