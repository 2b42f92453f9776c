#pragma once

#include <array>
#include <optional>

#include "physics/materials.hpp"

namespace conebeam::physics {

/// The voltages, in kV, over which the model of the tube has been checked.
inline constexpr double least_kvp = 40;
inline constexpr double greatest_kvp = 225;

/// A tube with a tungsten anode, and the detector that faces it.
struct BeamSettings {
  double kvp;
  double filtration;  ///< In mm of aluminium.
  /// The thickness of caesium iodide in the detector, in mm. Without a value, the detector absorbs
  /// every photon.
  std::optional<double> scintillator{};
};

/// The photons of a beam, in equal bins of energy from zero to the tube's voltage.
class Spectrum {
 public:
  static constexpr int bins = 128;
  using Values = std::array<double, bins>;

  explicit Spectrum(const BeamSettings& settings);

  [[nodiscard]] double bin_width() const { return bin_width_; }
  [[nodiscard]] double energy(int bin) const { return (bin + 0.5) * bin_width_; }

  /// The photons in a bin, on the scale at which the whole beam gives a signal of 1.
  [[nodiscard]] double photons(int bin) const { return photons_[bin]; }

  /// The signal of one photon, which is the energy that it leaves in the detector.
  [[nodiscard]] double response(int bin) const { return response_[bin]; }

  /// The mean energy of the photons, in keV.
  [[nodiscard]] double mean_energy() const;

  /// The beam behind a layer of `thickness` mm, scaled to a signal of 1 again.
  [[nodiscard]] Spectrum behind(const Material& material, double thickness) const;

  /// −ln of the fraction of the signal that passes a layer of `thickness` mm.
  [[nodiscard]] double line_integral(const Material& material, double thickness) const;

  /// The inverse of line_integral(): the thickness in mm that gives a line integral.
  [[nodiscard]] double thickness_for(const Material& material, double line_integral) const;

  /// The attenuation coefficient of a thin layer, in 1/mm.
  [[nodiscard]] double attenuation(const Material& material) const;

 private:
  /// Filters the beam by a layer, and returns the fraction of the signal that passed.
  double filter(const Material& material, double thickness);

  double bin_width_;
  Values photons_{};
  Values response_{};
};

}  // namespace conebeam::physics
