// Finds the beam-hardening polynomial. It chooses a slice, reconstructs that slice with each basis
// curve of cupping.hpp, and checks that the flattest mix of the curves is plausible as a correction
// of beam hardening.

#include "conebeam/hardening.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <variant>

#include "calibrate/cupping.hpp"
#include "calibrate/sampling.hpp"
#include "geometry/orbit_fit.hpp"
#include "support/cancel.hpp"

namespace conebeam {
namespace cupping {
namespace {

constexpr Index most_voxels_across = 512;
constexpr Index fewest_views = 360;

/// Less cupping than this is left alone, since cone-beam artefacts can look much the same.
constexpr double least_cupping = 0.015;

/// The basis curves, as polynomials in x = p / top, where p is a line integral and top the greatest
/// one. After the identity, their second derivatives are 1, (1 − x)² and x². None of those is ever
/// negative, so every mix is convex, as the inverse of hardening is. A mix therefore rises for all
/// p ≥ 0, even beyond the values that it was fitted to.
constexpr std::array<std::array<double, 5>, curves> shapes{
    {{0, 1}, {0, 0, 1.0 / 2}, {0, 0, 1.0 / 2, -1.0 / 3, 1.0 / 12}, {0, 0, 0, 0, 1.0 / 12}}};

/// The coefficients in p of a mix of the curves, to five digits.
std::vector<double> polynomial_of(const Mix& mix, double top) {
  std::vector<double> terms(shapes.front().size());
  for (std::size_t power = 0; power < terms.size(); ++power) {
    double term = 0;
    for (int k = 0; k < curves; ++k) term += mix[k] * shapes[k][power];
    term *= std::pow(top, 1 - double(power));
    if (term == 0) continue;
    const double scale = std::pow(10, 4 - std::floor(std::log10(std::abs(term))));
    terms[power] = std::round(term * scale) / scale;
  }
  while (terms.size() > 2 && terms.back() == 0) terms.pop_back();
  return terms;
}

/// Where the object is thick, as estimated from a few coarse views.
struct Thickness {
  double height = 0;  ///< The height of the best slice, along the axis from the field's centre.
  double top = 0;     ///< The greatest line integral at any height.
};

/// The line integrals of the rays that pass the axis at one height.
struct Layer {
  double count = 0;
  double sum = 0;
  double squares = 0;
  float least = INFINITY;
  float most = -INFINITY;

  void add(float value) {
    ++count;
    sum += value;
    squares += double(value) * value;
    least = std::min(least, value);
    most = std::max(most, value);
  }

  /// The standard deviation of the values. It is large for an object, but not for a collimator,
  /// which shades a whole layer alike.
  [[nodiscard]] double contrast() const {
    return count > 0 ? std::sqrt(std::max(squares / count - std::pow(sum / count, 2), 0.0)) : 0;
  }
};

std::vector<Layer> sample_layers(const Scan& scan, const Orbit& orbit, const FdkOptions& options) {
  // A helix sees each height for about a turn.
  const Index samples = std::clamp<Index>(Index(7 * orbit.turns), 7, 255) | 1;
  const Scan coarse = calibration::binned_to(scan, {128, 128});
  const auto [columns, rows] = coarse.geometry.detector();
  std::vector<Index> views(samples);
  for (Index k = 0; k < samples; ++k) views[k] = k * scan.geometry.view_count() / samples;
  const std::vector<float> values =
      calibration::read_line_integrals(coarse, views, {options.threads, options.memory});

  std::vector<Layer> layers(std::max<Index>(
      ((orbit.sideways ? columns : rows) + (orbit.turns > 0 ? samples : 0)) / 2, 1));
  const RotationAxis axis{orbit.axis, orbit.center};
  for (Index i = 0; i < std::ssize(values); ++i) {
    const View& view = coarse.geometry.views()[views[i / (columns * rows)]];
    const auto column = double(i % columns);
    const Index row = i / columns % rows;
    const Vec3 pixel = view.position(column, double(row)) - orbit.field_center;
    const Vec3 ray = view.ray(column, double(row));
    const Vec3 across = axis.across(ray);
    const Vec3 nearest = pixel - dot(pixel, across) / dot(across, across) * ray;
    const double place = dot(nearest, orbit.axis) / orbit.field_height + 0.5;
    if (place >= 0 && place < 1 && norm(axis.across(nearest)) < 0.9 * orbit.field_radius) {
      layers[Index(place * double(layers.size()))].add(values[i]);
    }
  }
  return layers;
}

/// FDK is most accurate in the source's plane. So this chooses the height nearest to that plane at
/// which the object is nearly at its thickest, and continues above and below.
Thickness find_thickness(const Scan& scan, const Orbit& orbit, const FdkOptions& options) {
  const std::vector<Layer> layers = sample_layers(scan, orbit, options);
  const Index count = std::ssize(layers);
  Thickness found;
  std::vector<double> scores(count);
  for (Index k = 0; k < count; ++k) {
    found.top = std::max<double>(found.top, layers[k].most - layers[k].least);
    scores[k] = std::min({layers[std::max<Index>(k - 1, 0)].contrast(), layers[k].contrast(),
                          layers[std::min(k + 1, count - 1)].contrast()});
  }
  const double enough = 0.9 * std::ranges::max(scores);
  const double plane =
      scan.geometry.parallel() ? 0 : dot(orbit.center - orbit.field_center, orbit.axis);
  found.height = INFINITY;
  for (Index k = 0; k < count; ++k) {
    const double height = ((double(k) + 0.5) / double(count) - 0.5) * orbit.field_height;
    if (scores[k] >= enough && std::abs(height - plane) < std::abs(found.height - plane)) {
      found.height = height;
    }
  }
  if (std::abs(found.height - plane) < orbit.field_height / double(count)) found.height = plane;
  return found;
}

/// The scan with no more views and pixels than the fit can use. Its slices are two voxels thick.
Scan coarsened(const Scan& scan, const Orbit& orbit) {
  const auto bin = Index(std::ceil(2 * orbit.field_radius / orbit.resolution / most_voxels_across));
  const auto [columns, rows] = scan.geometry.detector();
  const Index step = std::max<Index>(
      Index(double(scan.geometry.view_count()) / std::max(orbit.turns, 1.0)) / fewest_views, 1);
  Scan coarse =
      binned(every_nth_view(scan, step), std::min(orbit.sideways ? 2 * bin : bin, columns),
             std::min(orbit.sideways ? bin : 2 * bin, rows));
  coarse.doubts.clear();
  return coarse;
}

/// Reconstructs one slice with each curve, or returns the reason why FDK would be inaccurate.
std::variant<Slices, std::string> reconstruct(const Scan& scan, const Orbit& orbit,
                                              Thickness thickness, const FdkOptions& options) {
  const Scan coarse = coarsened(scan, orbit);
  Grid grid = choose_grid(coarse.geometry);
  // The cone covers less height at the field's rim than at its axis, and the whole slice must lie
  // within the cone.
  const double taper = scan.geometry.parallel() ? 1 : 1 - orbit.field_radius / orbit.source_axis;
  // The first and last half turns of a helix see their slices from too few sides.
  const double length = orbit.path == OrbitPath::helix ? std::abs(orbit.feed) * (orbit.turns - 1)
                                                       : taper * orbit.field_height;
  const double room = std::max(0.5 * length - grid.voxel.z, 0.0);
  const double height = std::clamp(thickness.height, -room, room);
  grid.center =
      grid.center + (height + dot(orbit.field_center - grid.center, orbit.axis)) * orbit.axis;
  grid.size[2] = 1;

  Corrections corrections = options.corrections;
  corrections.truncation.reset();
  corrections.mirror_pad = 0;
  // Hann's window keeps the ringing at edges out of the material.
  FdkOptions method{.filter = Filter::hann,
                    .corrections = std::move(corrections),
                    .precision = Precision::exact,
                    .device = options.device,
                    .threads = options.threads,
                    .memory = options.memory,
                    .device_memory = options.device_memory,
                    .sink_bytes = bytes_per_voxel * grid.voxels(),
                    .progress =
                        [&](double /*done*/) {
                          check_cancelled();
                          return !options.progress || options.progress(0);
                        },
                    .force = true};
  Slices slices{grid.size[0], grid.size[1]};
  for (int k = 0; k < curves; ++k) {
    Mix only{};
    only[k] = 1;
    method.corrections.beam_hardening = polynomial_of(only, thickness.top);
    const Fdk job(coarse, grid, method);
    if (k == 0) {
      if (job.plan().extends_rows) return "the object reaches past the field of view";
      const std::vector<Diagnostic> doubts = doubts_among(job.plan().warnings);
      if (!doubts.empty()) return doubts.front().cause;
    }
    slices.of_curve[k].resize(grid.voxels());
    job.run(slices.of_curve[k]);
  }
  return slices;
}

std::string uneven(const Fit& fit) {
  return fmt::format(
      "the object is not of one material: the best curve leaves a pattern of {:.1f}% in it",
      100 * fit.pattern);
}

/// Returns the reason if a fit cannot be a correction of beam hardening.
std::optional<std::string> objection_to(const Fit& fit, double top) {
  const auto& [identity, even, early, late] = fit.mix;
  // Even the broadest spectrum of an X-ray tube steepens the curve by less than exp(3 · top).
  const double steepening = 1 + (even + (early + late) / 3) / identity;
  if (!(steepening < std::exp(3 * top))) {
    return "the object's rim is denser than hardening could make it look";
  }
  if (fit.others > 0.25) return "the object is not of one material";
  if (fit.agreement && *fit.agreement < 0.4) {
    return "the object's rim is denser than its core, but the air and the cavities show that to be "
           "real";
  }
  // The only sign of a denser shell about a round core is that the curve cannot quite flatten the
  // shell's edge.
  if (fit.pattern > std::max((fit.agreement ? 0.35 : 0.18) * fit.change, 0.002)) {
    return uneven(fit);
  }
  return {};
}

}  // namespace
}  // namespace cupping

FoundHardening find_beam_hardening(const Scan& scan, const FdkOptions& options) {
  using namespace cupping;
  const Orbit orbit = analyse_orbit(scan.geometry);
  if (orbit.refusal) return {.obstacle = orbit.refusal};
  if (orbit.path == OrbitPath::laminography) {
    return {.obstacle = "laminography leaves no material even, with or without hardening"};
  }
  if (orbit.coverage == Coverage::limited) return {.obstacle = "the arc is under half a turn"};
  const Thickness thickness = find_thickness(scan, orbit, options);
  // So faint an object absorbs too little of the beam to change its spectrum.
  if (!(thickness.top > 0.05)) return {};

  const auto slices = reconstruct(scan, orbit, thickness, options);
  if (const auto* reason = std::get_if<std::string>(&slices)) return {.obstacle = *reason};
  const std::optional<Fit> fit = flattest_mix(std::get<Slices>(slices));
  if (!fit) return {.obstacle = "no material is thick enough to show its cupping"};
  if (fit->noise > 0.05) return {.obstacle = "the material is too noisy or too porous"};
  if (fit->pattern > 0.025) return {.obstacle = uneven(*fit)};
  if (fit->cupping < least_cupping) return {};
  if (auto objection = objection_to(*fit, thickness.top)) return {.obstacle = std::move(objection)};
  return {polynomial_of(fit->mix, thickness.top), fit->cupping};
}

}  // namespace conebeam
