// Estimates a scan's scatter. A coarse body is reconstructed from reduced views, and photons are
// traced through it. Their scatter is subtracted from those views, which gives a more accurate body
// for the next round (Zbijewski and Beekman, IEEE Trans. Med. Imaging 25 (2006) 817).

#include "physics/find_scatter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "align/view_stack.hpp"
#include "device/device_group.hpp"
#include "physics/bowtie.hpp"
#include "physics/coarse_body.hpp"
#include "physics/denoising.hpp"
#include "physics/evidence.hpp"
#include "physics/interactions.hpp"
#include "physics/linearisation.hpp"
#include "physics/lit_scan.hpp"
#include "physics/reduced_views.hpp"
#include "physics/transport.hpp"
#include "run/budget.hpp"
#include "scan/memory.hpp"
#include "support/host.hpp"

namespace conebeam::physics {
namespace {

/// The pixels along the longer side of a reduced view, and of an image of scatter.
constexpr double reduced_pixels = 128;
constexpr double scatter_pixels = 32;
constexpr double most_bone_pixels = 6e6;  // This limits the bone images of all views together.

/// Each round's share of the photons. The first ones only have to find the level of the scatter.
constexpr std::array photons_by_round{0.01, 0.04, 0.95};
constexpr Index fewest_photons = 50'000;

/// A detector with the same outline and roughly square pixels, with `pixels` along its longer side.
Detector coarsened(const Geometry& geometry, double pixels) {
  const Detector whole = geometry.detector();
  const View& view = geometry.views().front();
  const double width = double(whole.columns) * norm(view.column_step);
  const double height = double(whole.rows) * norm(view.row_step);
  const auto count = [&](double length, Index most) {
    const Index wanted = std::lround(pixels * length / std::max(width, height));
    return std::min(std::max<Index>(wanted, 4), most);
  };
  return {count(width, whole.columns), count(height, whole.rows)};
}

void require_known_physics(const Scan& scan) {
  if (scan.geometry.parallel()) {
    throw InputError("needs a cone beam from a tube, but this beam is parallel");
  }
  if (scan.assumed_lengths != AssumedLengths::none) {
    throw InputError(
        "needs the true distances and pitch, since scatter depends on the size of the body and on "
        "its distance from the detector, but the scan's are only assumed; give --source-axis, "
        "--source-detector and --pixel, or --pixel alone with projection matrices");
  }
  if (scan.geometry.curved()) throw InputError("needs a flat detector, but this one is curved");
  const Orbit orbit = analyse_orbit(scan.geometry);
  if (orbit.refusal) throw InputError("needs a first volume from FDK, but " + *orbit.refusal);
  if (orbit.path != OrbitPath::circle) {
    throw InputError(fmt::format("needs a plain circular orbit, and cannot serve {}",
                                 orbit.path == OrbitPath::helix ? "a helix" : "laminography"));
  }
  if (orbit.coverage == Coverage::limited) {
    throw InputError(fmt::format(
        "needs half a turn to see the body's shape, but the views span {:.0f} degrees", orbit.arc));
  }
}

/// More scatter gives a denser body, which gives less scatter, so the rounds would oscillate about
/// the answer. This factor on a round's scatter S damps them. It brings the sum of S and the last
/// round's primary P most of the way to the measured signal T. It is the weighted geometric mean of
/// (T / (P + S))^0.7, in which thick rays count most, and it is 1 once the rounds agree.
double damping(const std::vector<RaySignals>& last, const std::vector<RaySignals>& next) {
  double sum = 0;
  double weights = 0;
  for (std::size_t k = 0; k < last.size(); ++k) {
    const double weight = std::pow(std::log(last[k].primary), 2);
    sum +=
        weight * std::log(last[k].measured / (last[k].primary + std::max(next[k].scatter, 0.0F)));
    weights += weight;
  }
  return weights > 0 ? std::exp(0.7 * sum / weights) : 1;
}

/// Six million photons are enough for a head or a chest. A thick body needs more, because its
/// scatter is many times the primary signal, and so the scatter's noise does more harm.
Index photons_needed(const std::vector<RaySignals>& rays) {
  double squares = 0;
  for (const RaySignals& ray : rays) squares += std::pow(ray.scatter / ray.primary, 2);
  const double ratio = std::sqrt(squares / double(rays.size() + 1));
  return 1'000'000 * std::lround(std::clamp(4 * ratio, 6.0, 20.0));
}

/// Divides the photons among the views. An error in the scatter changes a line integral in
/// proportion to the scatter-to-primary ratio, so each view's part follows the RMS of that ratio. A
/// quarter of the photons are divided equally.
std::vector<Index> photons_per_view(Index photons, Index views,
                                    const std::vector<RaySignals>& rays) {
  std::vector<double> needs(views, 1e-12);
  for (const RaySignals& ray : rays) needs[ray.view] += std::pow(ray.scatter / ray.primary, 2);
  for (double& need : needs) need = std::sqrt(need);
  const double sum = std::accumulate(needs.begin(), needs.end(), 0.0);
  std::vector<Index> parts;
  parts.reserve(views);
  constexpr double equal_share = 0.25;
  for (const double need : needs) {
    const double share = std::lerp(need / sum, 1 / double(views), equal_share);
    parts.push_back(1 + Index(share * double(photons)));
  }
  return parts;
}

void scale(CoarseImages& images, double factor) {
  for (float& value : images.values) value *= float(factor);
}

/// The geometries of one search. All of their detectors have the same outline.
struct SearchGeometries {
  SearchGeometries(const Geometry& lit, const Geometry& reduced)
      : simulated(alignment::with_pixels(reduced, coarsened(reduced, scatter_pixels))),
        every_view(lit) {
    // The reduced views have lost the last few pixels, if those fill no whole bin.
    const View& fine = lit.views().front();
    const View& coarse = reduced.views().front();
    const Detector outline{
        reduced.detector().columns * std::lround(norm(coarse.column_step) / norm(fine.column_step)),
        reduced.detector().rows * std::lround(norm(coarse.row_step) / norm(fine.row_step))};
    const double affordable = std::sqrt(most_bone_pixels / double(lit.view_count()));
    every_view = alignment::with_pixels({outline, lit.views()},
                                        coarsened(reduced, std::min(reduced_pixels, affordable)));
  }

  Geometry simulated;   ///< The reduced views, with the pixels of an image of scatter.
  Geometry every_view;  ///< All views, with the pixels of an image of bone.
};

/// Throws unless the budgets hold the search's own arrays. Returns the options for the steps within
/// the search, with the budget that those arrays leave.
FdkOptions within_budget(FdkOptions options, const Queue& queue, const Scan& whole,
                         const Scan& reduced, const SearchGeometries& geometries,
                         const CoarseBodyLayout& layout) {
  const Index cells = geometries.simulated.detector().pixels();
  const Index floats =
      7 * layout.grid.voxels() +
      reduced.geometry.view_count() * reduced.geometry.detector().pixels() +
      4 * geometries.simulated.view_count() * cells +
      geometries.every_view.view_count() * (cells + geometries.every_view.detector().pixels());
  const Index copies = host_bytes_of(reduced) + 4 * image_bytes(whole.exposure);
  const MemoryUse held = transport_memory(queue, geometries.simulated, layout.grid.voxels()) +
                         MemoryUse{.host = copies + ReducedViews::bytes(reduced.geometry) +
                                           layout.bytes() + floats * Index{sizeof(float)}};
  const Index reading = reduced.projections->layout().working_bytes;
  const MemoryUse steps{.host = std::max(Index{8} << 20, reading)};
  Budgets{options.memory, options.device_memory, options.threads, options.processes}.require(
      queue, held + steps);
  if (options.memory > 0) options.memory -= held.host;
  return options;
}

FoundScatter search_scatter(const Scan& scan, const ScatterSearch& search,
                            const FdkOptions& given) {
  const LitScan lit = lit_scan(scan);
  const Scan reduced = reduced_scan(lit.scan, reduced_pixels);
  const SearchGeometries geometries(lit.scan.geometry, reduced.geometry);
  const Geometry& simulated = geometries.simulated;
  const Orbit orbit = analyse_orbit(reduced.geometry);
  const CoarseBodyLayout layout(reduced.geometry, lit.truncated);
  const DeviceGroup device(given.device, {"photon histories"});
  const Queues queues = device.queues();
  Queue& queue = *queues.front();
  const FdkOptions options = within_budget(given, queue, lit.scan, reduced, geometries, layout);

  const Spectrum spectrum(search.beam);
  constexpr double unchanged_path = 100;
  const double water = search.water.value_or(
      spectrum.line_integral(materials::water, unchanged_path) / unchanged_path);
  ReducedViews views(reduced, water, {options.threads, options.memory});

  // The first estimate has no scatter, and treats the whole body as water.
  const CoarseImages none{{1, 1}, std::vector<float>(simulated.view_count())};
  ScatterEstimate estimate{simulated, none, none, bowtie_transmission(reduced)};
  const bool has_bowtie = estimate.bowtie.values.size() > 1;
  const CoarseImages bowtie = bowtie_thickness(estimate.bowtie, spectrum);
  estimate.linearisation = linearisation_tables(spectrum, has_bowtie, {water, water});
  views.correct(estimate);
  CoarseBody coarse_body(layout, options);
  const Volume plain = coarse_body.reconstruct(views.water_paths());

  Volume body = plain;
  CoarseImages tallied;
  TargetAttenuation targets{water, water};
  for (const double share : photons_by_round) {
    const Volume sharp = sharpened(body);
    const double thickness = views.typical_path();
    if (share == photons_by_round[1]) {
      // From the second round on, the body shows its bone. Bone's target is about the value that it
      // already has, so that the bone correction, which is blurred, stays small.
      targets.bone = water * bone_density(spectrum, thickness);
      estimate.linearisation = linearisation_tables(spectrum, has_bowtie, targets);
      estimate.bone = project_bone(sharp, reduced.geometry, targets, options);
    }
    const TransportScene scene{simulated, spectrum, bowtie, sharp, orbit.field_radius, thickness};
    const std::vector<RaySignals> last = views.sample(estimate);
    const auto all = double(search.photons.value_or(photons_needed(last)));
    const Index photons = std::max(Index(share * all), fewest_photons);
    tallied = smoothed_across(
        simulate_scatter(queue, scene, photons_per_view(photons, simulated.view_count(), last)));
    scale(tallied, search.grid_transmission);
    estimate.scatter = smoothed_along(tallied, simulated, simulated, orbit);
    const double factor = damping(last, views.sample(estimate));
    scale(tallied, factor);
    scale(estimate.scatter, factor);
    views.correct(estimate);
    body = coarse_body.reconstruct(views.water_paths());
  }
  const ScatterEvidence evidence = scatter_evidence(views.sample(estimate), plain, body);

  estimate.geometry = geometries.every_view;
  estimate.scatter = smoothed_along(tallied, simulated, estimate.geometry, orbit);
  estimate.bone = project_bone(sharpened(body), estimate.geometry, targets, options);
  return {std::make_shared<ScatterEstimate>(std::move(estimate)), water, spectrum.mean_energy(),
          std::ranges::max(bowtie.values), evidence};
}

}  // namespace

FoundScatter find_scatter(const Scan& scan, const ScatterSearch& search,
                          const FdkOptions& options) {
  require_known_physics(scan);
  std::optional<FoundScatter> found;
  with_own_arena(thread_count(options.threads),
                 [&] { found = search_scatter(scan, search, options); });
  return *found;
}

}  // namespace conebeam::physics
