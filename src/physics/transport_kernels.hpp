#pragma once

// Monte Carlo transport of photons through a body of water and bone. Lengths are in voxels.
//
// Few photons would reach the detector by themselves, so three standard variance-reduction
// techniques are used. None of them changes the mean (Lux and Koblinger 1991):
//
//  - Forced detection. Every collision adds what it is expected to send to the detector.
//  - The exponential transform. Flights towards the detector are stretched, and weighted for it.
//  - Russian roulette. A photon is never absorbed. It loses weight, and once it matters little, it
//    is either dropped or made heavier.

#include <cmath>
#include <cstdint>

#include "device/element.hpp"
#include "physics/materials.hpp"
#include "views/coarse_image.hpp"

namespace conebeam::physics {

struct Float3 {
  float x, y, z;

  CONEBEAM_HOST_DEVICE friend Float3 operator+(Float3 a, Float3 b) {
    return {a.x + b.x, a.y + b.y, a.z + b.z};
  }
  CONEBEAM_HOST_DEVICE friend Float3 operator-(Float3 a, Float3 b) { return a + -1 * b; }
  CONEBEAM_HOST_DEVICE friend Float3 operator*(float s, Float3 a) {
    return {s * a.x, s * a.y, s * a.z};
  }
  CONEBEAM_HOST_DEVICE friend float dot(Float3 a, Float3 b) {
    return a.x * b.x + a.y * b.y + a.z * b.z;
  }
};

/// Unlike fmin and fmax, these are one instruction on a CPU.
CONEBEAM_HOST_DEVICE inline float lesser(float a, float b) { return a < b ? a : b; }
CONEBEAM_HOST_DEVICE inline float greater(float a, float b) { return a > b ? a : b; }

/// The random numbers of one photon. They depend only on the photon's number.
class Random {
 public:
  CONEBEAM_HOST_DEVICE explicit Random(std::uint64_t photon)
      : photon_(photon), state_(mixed(photon)) {}

  /// A uniform random number between 0 and 1, by SplitMix64 (Steele, Lea and Flood 2014).
  CONEBEAM_HOST_DEVICE float operator()() { return fraction(mixed(state_ += 0x9e3779b97f4a7c15)); }

  /// A quasi-random number between 0 and 1, spread evenly over the photons. These are Richtmyer's
  /// sequences, the multiples of the square roots of the primes. They are used for the first few
  /// choices, which matter most.
  [[nodiscard]] CONEBEAM_HOST_DEVICE float quasi_random(int dimension) const {
    constexpr std::uint64_t roots[]{0x6a09e667f3bcc908, 0xbb67ae8584caa73b, 0x3c6ef372fe94f82b,
                                    0xa54ff53a5f1d36f1, 0x510e527fade682d1, 0x9b05688c2b3e6c1f};
    return fraction(photon_ * roots[dimension]);
  }

 private:
  CONEBEAM_HOST_DEVICE static std::uint64_t mixed(std::uint64_t bits) {
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  CONEBEAM_HOST_DEVICE static float fraction(std::uint64_t bits) {
    return (float(int(bits >> 41)) + 0.5F) * 0x1p-23F;
  }

  std::uint64_t photon_;
  std::uint64_t state_;
};

/// A voxel's density is its attenuation relative to water. Up to this value, the voxel is water of
/// that density. Above it, bone replaces more and more of the water.
inline constexpr float densest_soft_tissue = 1.1F;

CONEBEAM_HOST_DEVICE inline float excess_of(float density) {
  return greater(density - densest_soft_tissue, 0);
}

/// How one material scatters photons of one energy. Angles are given as s = sin(θ/2).
struct Scattering {
  static constexpr int steps = 64;
  using Table = float[steps + 1];

  float compton_share;  ///< The fraction of all collisions that are Compton scattering.
  float rayleigh_share;
  Table compton_per_steradian;  ///< The probability per steradian, for s from 0 to 1.
  Table compton_quantiles;      ///< s, for a cumulative probability from 0 to 1.
  Table rayleigh_quantiles;

  CONEBEAM_HOST_DEVICE static float look_up(const Table& table, float fraction) {
    const float position = lesser(fraction, 0.99999F) * steps;
    const int below = int(position);
    return table[below] + (position - float(below)) * (table[below + 1] - table[below]);
  }
};

/// The coefficients for photons of one energy. A voxel's attenuation is water · density +
/// per_excess · excess_of(density).
struct EnergyBin {
  float water;
  float per_excess;
  float bone;       ///< The part of the attenuation that is the bone's own, per unit of excess.
  float aluminium;  ///< The attenuation per mm.
  float response;   ///< The detector's signal for one photon.
};

/// One of the equally likely energies with which a photon starts.
struct Emission {
  float energy;
  float weight;
};

/// A volume of densities. Its first and last slices extend to the ends of its bounding box.
struct Body {
  static constexpr float density_unit = 0.02F;

  const std::uint8_t* density;  ///< One byte for each voxel keeps the volume in a CPU's cache.
  int columns, rows, slices;
  Float3 low, high;  ///< There is only air outside this box, which lies within the slices' area.
  float step;        ///< The longest distance between the samples of a ray.

  [[nodiscard]] CONEBEAM_HOST_DEVICE float at(Float3 point) const {
    const int z = int(lesser(greater(point.z, 0), float(slices - 1)));
    return density_unit * float(density[(z * rows + int(point.y)) * columns + int(point.x)]);
  }

  /// Equally spaced points, each of which stands for a `length` of a ray.
  struct Samples {
    Float3 first;
    Float3 stride;
    float length;
    int count;

    CONEBEAM_HOST_DEVICE Float3 operator[](int k) const { return first + float(k) * stride; }
  };

  /// Samples the part of a ray that is within the box and within `reach`. With a random `phase`, a
  /// sum over the samples is an unbiased estimate of the integral along the ray, however long the
  /// steps are.
  [[nodiscard]] CONEBEAM_HOST_DEVICE Samples along(Float3 from, Float3 direction, float reach,
                                                   float phase) const {
    float enter = 0;
    float leave = reach;
    const auto clip = [&](float start, float slope, float least, float most) {
      const float inverse = 1 / (std::fabs(slope) > 1e-12F ? slope : 1e-12F);
      const float a = (least - start) * inverse;
      const float b = (most - start) * inverse;
      enter = greater(enter, lesser(a, b));
      leave = lesser(leave, greater(a, b));
    };
    clip(from.x, direction.x, low.x, high.x);
    clip(from.y, direction.y, low.y, high.y);
    clip(from.z, direction.z, low.z, high.z);
    if (!(leave > enter)) return {};
    const int count = 1 + int((leave - enter) / step);
    const float length = (leave - enter) / float(count);
    return {from + (enter + phase * length) * direction, length * direction, length, count};
  }

  /// The optical depth ∫ μ dl along a ray.
  [[nodiscard]] CONEBEAM_HOST_DEVICE float optical_depth(const Samples& ray,
                                                         const EnergyBin& bin) const {
    float densities = 0;
    float excesses = 0;
    for (int k = 0; k < ray.count; ++k) {
      const float value = at(ray[k]);
      densities += value;
      excesses += excess_of(value);
    }
    return (bin.water * densities + bin.per_excess * excesses) * ray.length;
  }
};

/// The source and the detector of one view. The detector's points are corner + u across + v down,
/// for u and v from 0 to 1.
struct TransportView {
  Float3 source;
  Float3 corner, across, down;
  Float3 u_gradient, v_gradient;
  Float3 normal;  ///< It points away from the source.
  float area;

  [[nodiscard]] CONEBEAM_HOST_DEVICE Float3 point(float u, float v) const {
    return corner + u * across + v * down;
  }

  /// The open beam's photons per area at a point of the detector, which fall as cos³.
  [[nodiscard]] CONEBEAM_HOST_DEVICE float fluence(Float3 point) const {
    const Float3 ray = point - source;
    const float cosine = dot(ray, normal) / std::sqrt(dot(ray, ray));
    return cosine * cosine * cosine;
  }
};

/// Traces the photon number `first_photon + at` in one view, and adds to that view's tallies. The
/// tallies are integers, so they do not depend on the order of the photons.
struct TracePhotons {
  static constexpr int emissions = 1024;
  static constexpr float tally_unit = 0x1p-30F;

  Body body;
  TransportView view;
  const Emission* source;
  CoarseImage bowtie;  ///< The bowtie's thickness in mm of aluminium.
  const EnergyBin* bins;
  const Scattering* scattering;  ///< For each bin: in water, and in bone.
  float bins_per_kev;
  std::uint64_t first_photon;
  Count* tallies;  ///< As [row][column].
  int columns, rows;

  struct Photon {
    Float3 position;
    Float3 direction;
    float energy;
    float weight;
  };

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    Random random(first_photon + e.at);
    Photon photon = emit(random);
    const float initial_weight = photon.weight;
    float first_weighted_importance = 0;
    for (bool first = true;; first = false) {
      const float stretch =
          first ? 0.45F : 1 - 0.3F * greater(dot(photon.direction, view.normal), 0);
      const float chance = first ? random.quasi_random(3) : random();
      if (!move_to_collision(photon, stretch, chance, random())) return;
      const Scattering& here = material_at(photon, random());
      const float u = first ? random.quasi_random(4) : random();
      const float v = first ? random.quasi_random(5) : random();
      const float depth = detect_compton(photon, here, u, v, random());
      detect_rayleigh(photon, here, random);

      // A photon's importance falls with its optical depth as seen from the detector.
      const float importance = std::exp(-0.6F * depth);
      if (first) first_weighted_importance = photon.weight * importance;
      scatter(photon, here, random);
      // Russian roulette never raises a photon's weight above its initial weight.
      const float survival = photon.weight * greater(1.5F * importance / first_weighted_importance,
                                                     1 / initial_weight);
      if (!(survival > random())) return;
      photon.weight /= lesser(survival, 1);
    }
  }

  [[nodiscard]] CONEBEAM_HOST_DEVICE int bin_of(float energy) const {
    return int(energy * bins_per_kev);
  }

  /// Compton's formula, E′ = E / (1 + 2 s² E / mc²).
  CONEBEAM_HOST_DEVICE static float after_compton(float energy, float s) {
    return energy / (1 + s * s * energy * float(2 / electron_kev));
  }

  /// Deflects a direction by θ = 2 asin s, at the azimuth 2π · `turn`. The two axes across
  /// `direction` are those of Duff et al. (2017).
  CONEBEAM_HOST_DEVICE static Float3 deflected(Float3 direction, float s, float turn) {
    const float sign = direction.z < 0 ? -1.0F : 1.0F;
    const float a = -1 / (sign + direction.z);
    const float b = direction.x * direction.y * a;
    const Float3 first{1 + sign * direction.x * direction.x * a, sign * b, -sign * direction.x};
    const Float3 second{b, sign + direction.y * direction.y * a, -direction.y};
    const float sine = 2 * s * std::sqrt(greater(1 - s * s, 0));
    const float azimuth = 6.2831853F * turn;
    return (1 - 2 * s * s) * direction +
           sine * (std::cos(azimuth) * first + std::sin(azimuth) * second);
  }

  /// A photon that leaves the source for some point of the detector.
  [[nodiscard]] CONEBEAM_HOST_DEVICE Photon emit(const Random& random) const {
    const float u = random.quasi_random(0);
    const float v = random.quasi_random(1);
    const auto [energy, weight] = source[int(random.quasi_random(2) * emissions)];
    const Float3 target = view.point(u, v);
    const Float3 ray = target - view.source;
    const float filtered = std::exp(-bins[bin_of(energy)].aluminium * bowtie.at(u, v));
    return {view.source, 1 / std::sqrt(dot(ray, ray)) * ray, energy,
            weight * filtered * view.fluence(target)};
  }

  /// Moves a photon to its next collision, as if the body attenuated `stretch` times as much (the
  /// exponential transform). Returns false if the photon leaves the body, or passes the detector's
  /// plane.
  CONEBEAM_HOST_DEVICE bool move_to_collision(Photon& photon, float stretch, float chance,
                                              float phase) const {
    const EnergyBin& bin = bins[bin_of(photon.energy)];
    const Body::Samples ray = body.along(photon.position, photon.direction, 1e9F, phase);
    const float wanted = -std::log(chance) / stretch;
    float depth = 0;
    for (int k = 0; k < ray.count; ++k) {
      const float density = body.at(ray[k]);
      depth += (bin.water * density + bin.per_excess * excess_of(density)) * ray.length;
      if (depth <= wanted) continue;
      photon.position = ray[k];
      photon.weight *= std::exp((stretch - 1) * wanted) / stretch;
      return dot(view.corner - photon.position, view.normal) > 0;
    }
    return false;
  }

  /// Chooses between water and bone, in proportion to their attenuation at the photon's position.
  [[nodiscard]] CONEBEAM_HOST_DEVICE const Scattering& material_at(const Photon& photon,
                                                                   float chance) const {
    const int number = bin_of(photon.energy);
    const EnergyBin& bin = bins[number];
    const float density = body.at(photon.position);
    const float excess = excess_of(density);
    const bool in_bone =
        chance * (bin.water * density + bin.per_excess * excess) < bin.bone * excess;
    return scattering[2 * number + int(in_bone)];
  }

  /// Adds a signal to the tally at (u, v). A photon of the open beam gives a signal of 1. Far
  /// larger signals are too rare to matter to the mean, but each would draw a streak across the
  /// volume, so they are clipped.
  CONEBEAM_HOST_DEVICE void score(float u, float v, float signal) const {
    const int cell = int(v * float(rows)) * columns + int(u * float(columns));
    add_atomically(tallies[cell], Count(std::int64_t(lesser(signal, 1.5F) / tally_unit)));
  }

  /// Forced detection: scores what Compton scattering would send to the whole detector, as
  /// estimated at the point (u, v). Returns the optical depth of the path to that point.
  CONEBEAM_HOST_DEVICE float detect_compton(const Photon& photon, const Scattering& here, float u,
                                            float v, float phase) const {
    const Float3 target = view.point(u, v);
    const Float3 ray = target - photon.position;
    // The lower limit bounds the noise of a body that touches the detector.
    const float squared = greater(dot(ray, ray), view.area / float(columns * rows));
    const float distance = std::sqrt(dot(ray, ray));
    const Float3 direction = 1 / distance * ray;
    const float s = std::sqrt(greater(0.5F - 0.5F * dot(direction, photon.direction), 0));
    const EnergyBin& bin = bins[bin_of(after_compton(photon.energy, s))];
    const float depth =
        body.optical_depth(body.along(photon.position, direction, distance, phase), bin);
    const float solid_angle = view.area * dot(direction, view.normal) / squared;
    const float chance =
        here.compton_share * Scattering::look_up(here.compton_per_steradian, s) * solid_angle;
    score(u, v, photon.weight * chance * std::exp(-depth) * bin.response / view.fluence(target));
    return depth;
  }

  /// Rayleigh scattering deflects a photon so little that it would seldom reach a random point of
  /// the detector. So this draws a direction, and scores the point that the direction leads to, if
  /// any.
  CONEBEAM_HOST_DEVICE void detect_rayleigh(const Photon& photon, const Scattering& here,
                                            Random& random) const {
    const float s = Scattering::look_up(here.rayleigh_quantiles, random());
    const Float3 direction = deflected(photon.direction, s, random());
    const float approach = dot(direction, view.normal);
    if (approach < 1e-3F) return;
    const float distance = dot(view.corner - photon.position, view.normal) / approach;
    const Float3 target = photon.position + distance * direction;
    const float u = dot(target - view.corner, view.u_gradient);
    const float v = dot(target - view.corner, view.v_gradient);
    if (!(u > 0 && u < 0.99999F && v > 0 && v < 0.99999F)) return;
    const EnergyBin& bin = bins[bin_of(photon.energy)];
    const float depth =
        body.optical_depth(body.along(photon.position, direction, distance, random()), bin);
    score(u, v,
          photon.weight * here.rayleigh_share * std::exp(-depth) * bin.response /
              view.fluence(target));
  }

  /// Scatters the photon itself. Its weight loses the fraction that would have been absorbed.
  CONEBEAM_HOST_DEVICE static void scatter(Photon& photon, const Scattering& here, Random& random) {
    const float scattered = here.compton_share + here.rayleigh_share;
    const bool compton = random() * scattered < here.compton_share;
    const float s =
        Scattering::look_up(compton ? here.compton_quantiles : here.rayleigh_quantiles, random());
    photon.direction = deflected(photon.direction, s, random());
    if (compton) photon.energy = after_compton(photon.energy, s);
    photon.weight *= scattered;
  }
};

}  // namespace conebeam::physics

namespace conebeam::kernels {
using transport_list = KernelList<physics::TracePhotons>;
}
