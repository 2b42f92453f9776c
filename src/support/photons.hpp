#pragma once

namespace conebeam {

/// The product hc in keV mm, which relates a photon's energy and wavelength: E λ = hc.
inline constexpr double planck_times_light = 1.23984198e-6;

}  // namespace conebeam
