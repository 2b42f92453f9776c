// The spectrum of a tungsten anode, after Birch and Marshall, Phys. Med. Biol. 24 (1979) 505.

#include "physics/spectrum.hpp"

#include <cmath>
#include <numeric>
#include <utility>

#include "conebeam/types.hpp"

namespace conebeam::physics {
namespace {

constexpr double anode_angle = 12;  // In degrees, as in most diagnostic tubes.
constexpr double tungsten_k_edge = 69.525;

/// The energies of tungsten's K lines in keV, and the share of each.
constexpr std::array<std::pair<double, double>, 4> k_lines{
    {{57.98, 0.29}, {59.32, 0.50}, {67.15, 0.16}, {69.10, 0.05}}};

/// An electron that has slowed from T₀ to T is at the depth (T₀² − T²) / C, by the law of Thomson
/// and Whiddington. This is C, in keV² cm²/g.
double whiddington_constant(double kvp) {
  constexpr std::array<std::pair<double, double>, 7> known{
      {{25, 0.39}, {50, 0.54}, {75, 0.625}, {100, 0.70}, {150, 0.84}, {200, 1.0}, {300, 1.3}}};
  std::size_t k = 1;
  while (k + 1 < known.size() && known[k].first < kvp) ++k;
  const auto [low, high] = std::pair(known[k - 1], known[k]);
  return 1e6 * std::lerp(low.second, high.second, (kvp - low.first) / (high.first - low.first));
}

/// The photons per keV that leave the anode, in arbitrary units:
///
///     N(E) = 1/E ∫ (1 + mc²/T) Q(E/T) exp(−μ(E) depth(T) / sin α) / stopping(T) dT,
///
/// from E to T₀. The stopping power is the fit of Tucker et al., Med. Phys. 18 (1991) 211.
double bremsstrahlung(double kev, double kvp) {
  constexpr int steps = 32;
  const double per_gram = 10 * materials::tungsten.total(kev) / materials::tungsten.density;
  const double absorption = per_gram / (whiddington_constant(kvp) * std::sin(radians(anode_angle)));
  const double step = (kvp - kev) / steps;
  double sum = 0;
  for (int k = 0; k < steps; ++k) {
    const double electron = kev + (k + 0.5) * step;
    const double u = kev / electron;
    const double q = 0.503 + u * (-0.94597 + u * (0.1553 + u * (1.1632 - u * 0.6818)));
    const double stopping = 2024.1 + 10361 * std::exp(-0.04695 * electron);
    sum += (1 + electron_kev / electron) * q / stopping *
           std::exp(-absorption * (kvp * kvp - electron * electron));
  }
  return sum * step / kev;
}

/// The photons of the K lines, in the units of bremsstrahlung(). They grow as the overvoltage to
/// the power 1.63. The factor, and the divisor that accounts for absorption in the anode, are
/// fitted to SpekPy 2.
double characteristic_photons(double kvp) {
  const double overvoltage = std::max(kvp / tungsten_k_edge - 1, 0.0);
  return 0.0052 * std::pow(overvoltage, 1.63) / (1 + 0.22 * overvoltage * overvoltage);
}

}  // namespace

Spectrum::Spectrum(const BeamSettings& settings) : bin_width_(settings.kvp / bins) {
  for (int bin = 0; bin < bins; ++bin) {
    const double kev = energy(bin);
    photons_[bin] = bremsstrahlung(kev, settings.kvp) * bin_width_;
    const double depth =
        settings.scintillator.value_or(HUGE_VAL) * materials::caesium_iodide.total(kev);
    response_[bin] = -kev * std::expm1(-depth);
  }
  if (settings.kvp > tungsten_k_edge) {
    for (const auto& [kev, share] : k_lines) {
      photons_[int(kev / bin_width_)] += share * characteristic_photons(settings.kvp);
    }
  }
  filter(materials::aluminium, settings.filtration);
}

double Spectrum::filter(const Material& material, double thickness) {
  for (int bin = 0; bin < bins; ++bin) {
    photons_[bin] *= std::exp(-material.total(energy(bin)) * thickness);
  }
  const double signal =
      std::inner_product(photons_.begin(), photons_.end(), response_.begin(), 0.0);
  for (double& count : photons_) count /= signal;
  return signal;
}

double Spectrum::mean_energy() const {
  double sum = 0;
  for (int bin = 0; bin < bins; ++bin) sum += photons_[bin] * energy(bin);
  return sum / std::accumulate(photons_.begin(), photons_.end(), 0.0);
}

Spectrum Spectrum::behind(const Material& material, double thickness) const {
  Spectrum hardened = *this;
  hardened.filter(material, thickness);
  return hardened;
}

double Spectrum::line_integral(const Material& material, double thickness) const {
  return -std::log(Spectrum(*this).filter(material, thickness));
}

double Spectrum::thickness_for(const Material& material, double line_integral) const {
  // The line integral is concave in the thickness, so Newton's method approaches it from below.
  Spectrum beam = *this;
  double thickness = 0;
  for (double left = line_integral; left > 1e-7;) {
    const double step = left / beam.attenuation(material);
    left += std::log(beam.filter(material, step));
    thickness += step;
  }
  return thickness;
}

double Spectrum::attenuation(const Material& material) const {
  double sum = 0;
  for (int bin = 0; bin < bins; ++bin) {
    sum += photons_[bin] * response_[bin] * material.total(energy(bin));
  }
  return sum;
}

}  // namespace conebeam::physics
