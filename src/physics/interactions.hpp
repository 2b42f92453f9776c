#pragma once

// The tables from which photon transport draws energies, collisions and angles.

#include <vector>

#include "physics/spectrum.hpp"
#include "physics/transport_kernels.hpp"

namespace conebeam::physics {

/// The attenuation of solid bone relative to water, in a beam that has crossed `thickness` mm of
/// water.
double bone_density(const Spectrum& spectrum, double thickness);

/// The attenuation at each energy of a spectrum, per voxel of `voxel` mm. `solid_bone` is the
/// result of bone_density().
std::vector<EnergyBin> energy_bins(const Spectrum& spectrum, double voxel, double solid_bone);

/// For each energy of a spectrum, the scattering in water and then that in bone.
std::vector<Scattering> scattering_tables(const Spectrum& spectrum);

/// The energies with which photons start, by importance sampling. The energies that give most of
/// the signal behind `thickness` mm of water are drawn most often, and get lower weights to
/// compensate.
std::vector<Emission> emissions_of(const Spectrum& spectrum, double thickness);

}  // namespace conebeam::physics
