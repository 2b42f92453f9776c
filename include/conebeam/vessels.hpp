#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "conebeam/processor.hpp"

namespace conebeam {

/// Frangi's measure, as in ITK's objectness filter. With |λ₁| ≤ |λ₂| ≤ |λ₃| for the eigenvalues of
/// σ² times the Hessian, and S for their norm, it is the greatest over the scales of
///     (1 − exp(−λ₂² / 2α²λ₃²)) · exp(−λ₁² / 2β²|λ₂λ₃|) · (1 − exp(−S² / 2γ²)).
struct VesselOptions {
  std::vector<double> scales;   ///< σ in mm. A tube of radius r answers most to about r / √2.
  bool dark = false;            ///< The vessels are darker than what is around them.
  double alpha = 0.5;           ///< Smaller lets more plates through.
  double beta = 0.5;            ///< Greater lets more balls through.
  std::optional<double> gamma;  ///< Fainter curvatures count less. Default: the volume's deviation.
};

/// Writes values from 0 to 1, slab by slab, and to `best_scale` the σ that gave each, or 0.
/// Throws InputError for a constant volume, or a voxel that is not finite.
void vesselness(const VolumeSource& in, const VolumeTarget& out, const VesselOptions& options,
                const std::optional<VolumeTarget>& best_scale = {},
                const Processor& processor = Processor());

Volume vesselness(const Volume& volume, const VesselOptions& options,
                  const Processor& processor = Processor());

struct Thresholds {
  double low = 0.1;    ///< Voxels that reach it form components, through faces, edges and corners.
  double high = 0.4;   ///< A component is kept if one of its voxels reaches this,
  Index smallest = 1;  ///< and if it has so many voxels.
};

class Spool;

/// Segments the slices that pass through it. It keeps two bits for each voxel, and four bytes for
/// each run of voxels in a row that reach the low threshold.
class Hysteresis final : public VolumeSink {
 public:
  /// Given a folder, it keeps those in temporary files there, and only two slices in memory.
  Hysteresis(Size3 size, const Thresholds& thresholds,
             std::optional<std::filesystem::path> folder = {});

  void write(Index z, std::span<const float> slice) override;

  /// Once all slices are in, writes the mask of 0 and 1, on the host. Returns its components.
  Index segment(const VolumeTarget& mask) const;  // NOLINT(modernize-use-nodiscard)

 private:
  Size3 size_;
  Thresholds thresholds_;
  std::optional<std::filesystem::path> folder_;
  std::shared_ptr<Spool> slices_;
};

}  // namespace conebeam
