#pragma once

// How X-rays interact with the few materials that a scan is modelled with. The numbers are those of
// xraylib (Schoonjans et al. 2011), which xraylib/tabulate.cpp writes out during the build.

#include <algorithm>
#include <array>

namespace conebeam::physics {

/// A function of an energy in keV, known at the multiples of a step and linear between them.
struct Curve {
  static constexpr double step = 0.5;
  static constexpr int points = 601;

  std::array<float, points> values;

  [[nodiscard]] double operator()(double kev) const {
    const double place = std::clamp(kev / step, 0.0, points - 1.0);
    const int below = std::min(int(place), points - 2);
    return values[below] + (place - below) * (values[below + 1] - values[below]);
  }
};

struct Material {
  double density;  ///< In g/cm³.

  /// Attenuation coefficients in 1/mm, by the photon's energy.
  Curve total;
  Curve compton;
  Curve rayleigh;

  /// The effect of electron binding on the scattering angles: the incoherent scattering function S
  /// and the squared form factor F², summed over the atoms. Both are functions of E sin(θ/2), in
  /// arbitrary units.
  Curve incoherent_function;
  Curve squared_form_factor;
};

namespace materials {
extern const Material water;
extern const Material bone;  ///< The ICRP's cortical bone.
extern const Material aluminium;
extern const Material tungsten;
extern const Material caesium_iodide;
}  // namespace materials

inline constexpr double electron_kev = 510.999;  ///< The electron's rest energy.

}  // namespace conebeam::physics
