#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "conebeam/processor.hpp"

namespace conebeam {

/// The options of Frangi's vesselness (Frangi et al., MICCAI 1998), in the form of ITK's objectness
/// filter. Let |λ₁| ≤ |λ₂| ≤ |λ₃| be the eigenvalues of σ² times the Hessian, and S their norm. The
/// vesselness is the maximum over the scales σ of
///     (1 − exp(−λ₂² / 2α²λ₃²)) · exp(−λ₁² / 2β²|λ₂λ₃|) · (1 − exp(−S² / 2γ²)).
struct VesselOptions {
  /// The scales σ, in mm. A tube of radius r responds most strongly at about σ = r / √2.
  std::vector<double> scales;
  bool dark = false;   ///< The vessels are darker than what is around them.
  double alpha = 0.5;  ///< A smaller α gives plate-like structures higher scores.
  double beta = 0.5;   ///< A greater β gives blob-like structures higher scores.
  /// Curvatures that are weaker than γ count less. Default: the volume's standard deviation.
  std::optional<double> gamma;
};

/// Writes the vesselness, from 0 to 1, slab by slab. `best_scale` receives the σ that gave each
/// value, or 0 where the vesselness is 0. Throws InputError for a constant volume, or for a voxel
/// that is not finite.
void vesselness(const VolumeSource& in, const VolumeTarget& out, const VesselOptions& options,
                const std::optional<VolumeTarget>& best_scale = {},
                const Processor& processor = Processor());

Volume vesselness(const Volume& volume, const VesselOptions& options,
                  const Processor& processor = Processor());

struct Thresholds {
  /// Voxels that reach this value form components, which connect through faces, edges and corners.
  double low = 0.1;
  double high = 0.4;   ///< A component is kept only if one of its voxels reaches this value.
  Index smallest = 1;  ///< A component is kept only if it has at least this many voxels.
};

class Spool;

/// Segments the slices that are written to it, by hysteresis thresholding. It keeps two bits for
/// each voxel, and four bytes for each run of voxels in a row that reach the low threshold.
class Hysteresis final : public VolumeSink {
 public:
  /// With a `folder`, the data are kept in temporary files there, and only two slices stay in
  /// memory.
  Hysteresis(Size3 size, const Thresholds& thresholds,
             std::optional<std::filesystem::path> folder = {});

  void write(Index z, std::span<const float> slice) override;

  /// Writes the mask of 0 and 1 on the host, once all slices have arrived. Returns the number of
  /// components in the mask.
  Index segment(const VolumeTarget& mask) const;  // NOLINT(modernize-use-nodiscard)

 private:
  Size3 size_;
  Thresholds thresholds_;
  std::optional<std::filesystem::path> folder_;
  std::shared_ptr<Spool> slices_;
};

}  // namespace conebeam
