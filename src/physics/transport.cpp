#include "physics/transport.hpp"

#include <algorithm>

#include "physics/interactions.hpp"
#include "support/cancel.hpp"

namespace conebeam::physics {
namespace {

/// A vector in voxels along a grid's axes.
Float3 along_grid(Vec3 vector, const Grid& grid) {
  const auto along = [&](int a) { return float(dot(vector, grid.axes[a]) / grid.voxel.x); };
  return {along(0), along(1), along(2)};
}

std::vector<TransportView> transport_views(const Geometry& geometry, const Grid& grid) {
  const Vec3 origin = grid.position({-0.5, -0.5, -0.5});
  const double voxel = grid.voxel.x;
  std::vector<TransportView> views;
  for (const View& view : geometry.views()) {
    const Vec3 across = double(geometry.detector().columns) * view.column_step;
    const Vec3 down = double(geometry.detector().rows) * view.row_step;
    const Vec3 face = cross(across, down);
    const double dual = voxel * voxel / dot(face, face);
    views.push_back({.source = along_grid(view.source - origin, grid),
                     .corner = along_grid(view.pixel(-0.5, -0.5) - origin, grid),
                     .across = along_grid(across, grid),
                     .down = along_grid(down, grid),
                     .u_gradient = along_grid(dual * cross(down, face), grid),
                     .v_gradient = along_grid(dual * cross(face, across), grid),
                     .normal = along_grid(voxel * view.normal(), grid),
                     .area = float(norm(face) / (voxel * voxel))});
  }
  return views;
}

/// Quantises the voxels to the bytes of Body::density, packed in words of four bytes. Each voxel's
/// rounding error is carried to the next voxel of the body, so that the mean is preserved.
std::vector<std::uint32_t> quantised_densities(const std::vector<float>& voxels) {
  std::vector<std::uint32_t> words(divide_up(std::ssize(voxels), sizeof(std::uint32_t)));
  auto* const bytes = reinterpret_cast<std::uint8_t*>(words.data());
  float carried = 0;
  for (std::size_t k = 0; k < voxels.size(); ++k) {
    if (voxels[k] <= 0) continue;
    const float units = std::min(voxels[k] / Body::density_unit, 254.0F) + carried;
    bytes[k] = std::uint8_t(std::max(std::round(units), 0.0F));
    carried = units - float(bytes[k]);
  }
  return words;
}

/// The body, with the smallest box that holds all voxels that are not air.
Body with_bounding_box(const TransportScene& scene, const std::uint8_t* density) {
  const auto [columns, rows, slices] = scene.body.grid.size;
  Body body{density, int(columns), int(rows), int(slices), {1e9F, 1e9F, 1e9F}, {0, 0, 0}};
  for (Index k = 0; k < std::ssize(scene.body.voxels); ++k) {
    if (scene.body.voxels[k] <= 0) continue;
    const Size3 index{k % columns, k / columns % rows, k / (columns * rows)};
    const Float3 voxel{float(index[0]), float(index[1]), float(index[2])};
    body.low = {lesser(body.low.x, voxel.x), lesser(body.low.y, voxel.y),
                lesser(body.low.z, voxel.z)};
    body.high = {greater(body.high.x, voxel.x + 1), greater(body.high.y, voxel.y + 1),
                 greater(body.high.z, voxel.z + 1)};
  }
  const auto continued = float(scene.continued / scene.body.grid.voxel.x);
  if (body.low.z == 0) body.low.z -= continued;
  if (body.high.z == float(slices)) body.high.z += continued;
  body.step = greater(greater(body.high.x - body.low.x, body.high.y - body.low.y) / 28, 1);
  return body;
}

}  // namespace

MemoryUse transport_memory(const Queue& queue, const Geometry& geometry, Index voxels) {
  constexpr Index tables = Index{1} << 19;
  const Index cells = geometry.view_count() * geometry.detector().pixels();
  const Index shared =
      tables + cells * Index{sizeof(Count)} + geometry.view_count() * Index{sizeof(TransportView)};
  return queue.use_of(shared + voxels) +
         MemoryUse{.host = shared + voxels + cells * Index{sizeof(float)}};
}

CoarseImages simulate_scatter(Queue& queue, const TransportScene& scene,
                              std::span<const Index> photons) {
  const Detector cells = scene.geometry.detector();
  const Index count = scene.geometry.view_count();
  CoarseImages scatter{cells, std::vector<float>(count * cells.pixels())};
  const QueueArray<std::uint32_t> density(queue, quantised_densities(scene.body.voxels));
  const Body body = with_bounding_box(scene, reinterpret_cast<const std::uint8_t*>(density.get()));
  if (body.high.x == 0) return scatter;  // There is only air.

  const double solid_bone = bone_density(scene.spectrum, scene.thickness);
  const Grid& grid = scene.body.grid;
  const std::vector<TransportView> views = transport_views(scene.geometry, grid);
  const QueueArray<Emission> source(queue, emissions_of(scene.spectrum, 0.2 * scene.thickness));
  const QueueArray<float> bowtie(queue, scene.bowtie.values);
  const QueueArray<EnergyBin> bins(queue, energy_bins(scene.spectrum, grid.voxel.x, solid_bone));
  const QueueArray<Scattering> scattering(queue, scattering_tables(scene.spectrum));
  const QueueArray<Count> tallies(queue, std::vector<Count>(scatter.values.size()));

  // Short lines of elements give each GPU thread one photon. Each launch is kept brief, so that
  // Ctrl-C takes effect quickly.
  constexpr Index line = 32;
  constexpr Index lines_at_once = Index{1} << 14;
  std::uint64_t next_photon = 1;
  for (Index view = 0; view < count; ++view) {
    for_each_piece({0, divide_up(photons[view], line)}, lines_at_once, [&](Range lines) {
      check_cancelled();
      queue.for_each({line, lines.size(), 1},
                     TracePhotons{.body = body,
                                  .view = views[view],
                                  .source = source.get(),
                                  .bowtie = scene.bowtie.at(bowtie.get()),
                                  .bins = bins.get(),
                                  .scattering = scattering.get(),
                                  .bins_per_kev = float(1 / scene.spectrum.bin_width()),
                                  .first_photon = next_photon,
                                  .tallies = tallies.get() + view * cells.pixels(),
                                  .columns = int(cells.columns),
                                  .rows = int(cells.rows)});
      next_photon += lines.size() * line;
    });
  }

  const std::vector<Count> sums = tallies.read(std::ssize(scatter.values));
  for (Index k = 0; k < std::ssize(sums); ++k) {
    // The tally is divided by the number of photons that the open beam would have sent to one cell.
    const double open =
        double(round_up(photons[k / cells.pixels()], line)) / double(cells.pixels());
    scatter.values[k] = float(TracePhotons::tally_unit * double(sums[k]) / open);
  }
  return scatter;
}

}  // namespace conebeam::physics
