#include "job/water.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "conebeam/fdk.hpp"
#include "conebeam/orbit.hpp"

namespace conebeam::job {
namespace {

/// Water's attenuation in 1/mm at about 3 MeV and at 20 keV (NIST's tables of Hubbell and Seltzer).
constexpr Interval clinical_water{0.004, 0.08};

/// How far the object's attenuation may lie below and above water's: −667 HU and 4000 HU.
constexpr Interval plausible_ratio{1.0 / 3, 5};

/// The median attenuation of the object in three coarse slices. Each voxel is weighted by its own
/// value, so the air around the object does not count, and a little metal counts little.
double typical_attenuation(const Scan& scan, FdkOptions method) {
  const Orbit orbit = unwound_orbit(scan.geometry);
  constexpr Index across = 96;
  const double width = 2 * orbit.field_radius / across;
  const Grid grid = choose_grid(
      scan.geometry,
      {Size3{across, across, 3}, Vec3{width, width, orbit.field_height / 6}, orbit.field_center});
  method.force = true;
  std::vector<float> values = fdk(scan, grid, method).voxels;
  std::erase_if(values, [](float value) { return !(value > 0); });
  std::ranges::sort(values);
  double rest = 0.5 * std::accumulate(values.begin(), values.end(), 0.0);
  const auto median =
      std::ranges::find_if(values, [&](float value) { return (rest -= value) <= 0; });
  return median == values.end() ? 0 : *median;
}

}  // namespace

std::optional<Diagnostic> doubt_about_water(const Scan& scan, const ScanOptions& options) {
  const double water = *options.hu;
  if (water >= clinical_water.low && water <= clinical_water.high) return {};
  const bool too_high = water > clinical_water.high;
  std::string cause = fmt::format("--hu {} is implausible as water's attenuation in 1/mm", water);
  if (!analyse_orbit(scan.geometry).refusal) {
    const double ratio = typical_attenuation(scan, options.fdk_options()) / water;
    if (too_high ? ratio >= plausible_ratio.low : ratio <= plausible_ratio.high) return {};
    cause += fmt::format(": most of the object would read about {:.0f} HU", 1000 * (ratio - 1));
  }
  return Diagnostic{cause,
                    too_high ? "water has about 0.02 /mm, and tables in 1/cm give ten times that"
                             : "water has about 0.02 /mm at clinical energies",
                    Severity::doubt};
}

}  // namespace conebeam::job
