#include "physics/interactions.hpp"

#include <cmath>
#include <numbers>

namespace conebeam::physics {
namespace {

/// The formula of Klein and Nishina, r² (r + 1/r − sin² θ) with r = E′/E, times the incoherent
/// scattering function. Its scale does not matter.
double compton_per_steradian(const Material& material, double kev, double s) {
  const double ratio = 1 / (1 + 2 * s * s * kev / electron_kev);
  return ratio * ratio * (ratio + 1 / ratio - 4 * s * s * (1 - s * s)) *
         material.incoherent_function(kev * s);
}

/// Thomson's 1 + cos² θ, times the square of the form factor.
double rayleigh_per_steradian(const Material& material, double kev, double s) {
  return (1 + std::pow(1 - 2 * s * s, 2)) * material.squared_form_factor(kev * s);
}

/// Fills in the quantiles of s = sin(θ/2) for a density over directions, and returns its integral.
template <class Density>
double tabulate_quantiles(const Density& per_steradian, Scattering::Table& quantiles) {
  constexpr int steps = 512;
  std::array<double, steps + 1> cumulative{};
  for (int k = 0; k < steps; ++k) {
    const double s = (k + 0.5) / steps;  // dΩ = 8π s ds.
    cumulative[k + 1] = cumulative[k] + per_steradian(s) * 8 * std::numbers::pi * s / steps;
  }
  for (int q = 0, k = 0; q <= Scattering::steps; ++q) {
    const double wanted = cumulative.back() * q / Scattering::steps;
    while (k + 1 < steps && cumulative[k + 1] < wanted) ++k;
    quantiles[q] =
        float((k + (wanted - cumulative[k]) / (cumulative[k + 1] - cumulative[k])) / steps);
  }
  return cumulative.back();
}

Scattering scattering_in(const Material& material, double kev) {
  Scattering tables{.compton_share = float(material.compton(kev) / material.total(kev)),
                    .rayleigh_share = float(material.rayleigh(kev) / material.total(kev))};
  const auto compton = [&](double s) { return compton_per_steradian(material, kev, s); };
  const auto rayleigh = [&](double s) { return rayleigh_per_steradian(material, kev, s); };
  tabulate_quantiles(rayleigh, tables.rayleigh_quantiles);
  const double whole = tabulate_quantiles(compton, tables.compton_quantiles);
  for (int k = 0; k <= Scattering::steps; ++k) {
    tables.compton_per_steradian[k] = float(compton(double(k) / Scattering::steps) / whole);
  }
  return tables;
}

}  // namespace

double bone_density(const Spectrum& spectrum, double thickness) {
  const Spectrum hardened = spectrum.behind(materials::water, thickness);
  return hardened.attenuation(materials::bone) / hardened.attenuation(materials::water);
}

std::vector<EnergyBin> energy_bins(const Spectrum& spectrum, double voxel, double solid_bone) {
  // Bone fills the share excess / solid_excess of a voxel, and the densest soft tissue the rest.
  const double solid_excess = solid_bone - densest_soft_tissue;
  std::vector<EnergyBin> bins;
  for (int bin = 0; bin < Spectrum::bins; ++bin) {
    const double kev = spectrum.energy(bin);
    const double water = voxel * materials::water.total(kev);
    const double bone = voxel * materials::bone.total(kev);
    bins.push_back({.water = float(water),
                    .per_excess = float((bone - solid_bone * water) / solid_excess),
                    .bone = float(bone / solid_excess),
                    .aluminium = float(materials::aluminium.total(kev)),
                    .response = float(spectrum.response(bin))});
  }
  return bins;
}

std::vector<Scattering> scattering_tables(const Spectrum& spectrum) {
  std::vector<Scattering> tables;
  for (int bin = 0; bin < Spectrum::bins; ++bin) {
    tables.push_back(scattering_in(materials::water, spectrum.energy(bin)));
    tables.push_back(scattering_in(materials::bone, spectrum.energy(bin)));
  }
  return tables;
}

std::vector<Emission> emissions_of(const Spectrum& spectrum, double thickness) {
  constexpr int count = TracePhotons::emissions;
  const Spectrum transmitted = spectrum.behind(materials::water, thickness);
  std::vector<Emission> emissions;
  double cumulative = 0;
  for (int bin = 0; bin < Spectrum::bins; ++bin) {
    cumulative += transmitted.photons(bin) * transmitted.response(bin);
    const auto copies = std::lround(cumulative * count) - std::ssize(emissions);
    if (copies <= 0) continue;
    const double weight = spectrum.photons(bin) * count / double(copies);
    emissions.insert(emissions.end(), copies, {float(spectrum.energy(bin)), float(weight)});
  }
  return emissions;
}

}  // namespace conebeam::physics
