#include "phantom/noise.hpp"

#include <algorithm>
#include <cmath>

// The standard library's distributions differ between vendors, and consume a varying number of
// random values. Here one hash of a pixel's index gives its count, so any rows can be read in any
// order.

namespace conebeam {
namespace {

/// SplitMix64's output function.
std::uint64_t splitmix64(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return bits ^ (bits >> 31);
}

/// Maps 32 random bits to a uniform number in (0, 1).
double uniform(std::uint32_t bits) { return (bits + 0.5) * 0x1p-32; }

double poisson(double mean, std::uint64_t bits) {
  const double first = uniform(std::uint32_t(bits));
  if (mean < 50) {  // Invert the distribution function.
    double count = 0;
    double term = std::exp(-mean);
    double sum = term;
    while (sum < first) {
      term *= mean / ++count;
      sum += term;
    }
    return count;
  }
  // For a large mean, take a normal deviate (Box and Muller), and skew it to match the third moment
  // (Cornish and Fisher).
  const auto turn = float(2 * std::numbers::pi * uniform(std::uint32_t(bits >> 32)));
  const double z = std::sqrt(-2 * std::log(float(first))) * std::cos(turn);
  return std::floor(mean + std::sqrt(mean) * z + (z * z - 1) / 6 + 0.5);
}

}  // namespace

void add_noise(std::span<float> line_integrals, const Noise& noise, std::uint64_t first_pixel) {
  constexpr std::uint64_t golden = 0x9E3779B97F4A7C15;
  std::uint64_t state = splitmix64(noise.seed) + first_pixel * golden;
  for (float& value : line_integrals) {
    const double count = poisson(noise.photons * std::exp(-value), splitmix64(state += golden));
    value = std::log(float(noise.photons / std::max(count, 0.5)));  // A count of 0 is taken as ½.
  }
}

}  // namespace conebeam
