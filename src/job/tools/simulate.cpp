#include <fmt/format.h>
#include <tbb/parallel_for.h>

#include <algorithm>
#include <atomic>
#include <cmath>

#include "conebeam/error.hpp"
#include "conebeam/images.hpp"
#include "conebeam/open.hpp"
#include "conebeam/phantom.hpp"
#include "conebeam/tools.hpp"
#include "geometry/laminography.hpp"
#include "job/monitor.hpp"
#include "job/tools/simulation_folder.hpp"

namespace conebeam {
namespace {

/// The phantom fills most of the field of view, about the middle of the default grid.
Phantom fitted_phantom(const std::string& name, const Geometry& geometry) {
  const Orbit orbit = unwound_orbit(geometry);
  const Vec3 center = choose_grid(geometry, {.size = Size3{1, 1, 1}}).center;
  const double off_axis = norm(cross(center - orbit.field_center, orbit.axis));
  const double radius = 0.9 * (orbit.field_radius - off_axis);
  if (!(radius > 0)) throw InputError("the geometry has no field of view to put a phantom in");

  Phantom phantom =
      name == "asymmetric" ? Phantom::asymmetric(radius) : Phantom::shepp_logan(radius);
  // For laminography, the phantom is flattened along the world axis that the scan turns about.
  const double flatness =
      expects_plate(orbit) ? 0.5 * default_height(orbit) / orbit.field_radius : 1;
  const Vec3 axis = axes_around(orbit.axis)[2];
  const auto pressed = [&](Vec3 v) { return v + (flatness - 1) * dot(v, axis) * axis; };
  for (Ellipsoid& ellipsoid : phantom.ellipsoids) {
    ellipsoid.center = pressed(ellipsoid.center) + center;
    ellipsoid.radii = pressed(ellipsoid.radii);
  }
  return phantom;
}

/// Returns the count of the open beam. It is the number of photons if 16 bits can hold that and its
/// noise. Otherwise the counts are scaled down.
double open_beam_count(double photons) {
  constexpr double most = 60000;
  return photons > 0 ? std::min(photons, most) : most;
}

void write_view(const Scan& scan, Index view, const std::filesystem::path& path,
                std::optional<double> i0) {
  const Detector detector = scan.geometry.detector();
  std::vector<float> integrals(detector.pixels());
  scan.projections->read(view, {0, detector.rows}, std::as_writable_bytes(std::span(integrals)));
  if (!i0) {
    write_tiff(path, detector, integrals);
    return;
  }
  std::vector<std::uint16_t> counts(integrals.size());
  std::ranges::transform(integrals, counts.begin(), [&](double integral) {
    return std::uint16_t(std::lround(std::min(*i0 * std::exp(-integral), 65535.0)));
  });
  write_tiff(path, detector, counts);
}

}  // namespace

Scan simulated_scan(const SimulateJob& job, const Geometry& geometry) {
  if (!std::isfinite(job.photons) || job.photons < 0) {
    throw InputError("--photons: must be finite, and 0 or more");
  }
  if (job.phantom != "shepp-logan" && job.phantom != "asymmetric") {
    throw InputError("--phantom: must be shepp-logan or asymmetric, not " + job.phantom);
  }
  return simulate(fitted_phantom(job.phantom, geometry), geometry, {job.photons, job.seed});
}

Geometry run(const SimulateJob& job, const JobHooks& hooks) {
  ScanOptions options = job::with_default_geometry(job.geometry);
  const Geometry geometry = make_geometry(options);
  const Index views = geometry.view_count();
  options.views = views;
  if (job.counts) options.i0 = open_beam_count(job.photons);
  const Scan scan = simulated_scan(job, geometry);

  job::Monitor monitor(hooks);
  monitor.before_writing();
  job::SimulationFolder folder(job.output);
  std::atomic<Index> done = 0;
  tbb::parallel_for(Index{0}, views, [&](Index view) {
    write_view(scan, view, folder.view_path(view, views), number_of(options.i0));
    if (!monitor.progress(double(++done) / double(views))) throw Cancelled();
  });
  folder.commit(options);
  return geometry;
}

}  // namespace conebeam
