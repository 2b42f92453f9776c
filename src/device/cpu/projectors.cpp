// Shares the projectors' work among threads. Each pixel and each voxel has one writer, which adds
// to it in a fixed order.

#include <tbb/enumerable_thread_specific.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <algorithm>

#include "device/cpu/cpu_queue.hpp"

namespace conebeam::cpu {
namespace {

/// The rays of a tile of this size touch few enough voxels of the PairedPlanes to keep them in the
/// cache.
constexpr Detector ray_tile{32, 16};

/// Visits the tiles of a pass that lie within some rows.
template <class Visit>
void for_each_tile(const RayPass& pass, Detector detector, Range rows, const Visit& visit) {
  for_each_piece(overlap(rows, pass.rows), ray_tile.rows, [&](Range some_rows) {
    for_each_piece(pass.columns, ray_tile.columns,
                   [&](Range columns) { visit(RayTile{&pass, detector, columns, some_rows}); });
  });
}

}  // namespace

Queue::Traits CpuQueue::traits() const {
  const double threads = tbb::this_task_arena::max_concurrency();
  return {.samples_per_piece = 8e8 * threads,
          .voxels_per_piece = std::min(0x1p24 * threads, 0x1p27)};
}

void CpuQueue::project(const Projection& part, const float* volume, float* views) {
  const Detector detector = part.detector;
  const Index bands = divide_up(detector.rows, ray_tile.rows);
  for (int axis = 0; axis < 3; ++axis) {
    const std::vector<RayPass> passes = passes_along(axis, part);
    if (passes.empty()) continue;
    const Range whole{0, part.grid.size[axis]};
    PairedPlanes planes(part.grid.size, axis, std::min(PairedPlanes::most, whole.size()));
    for_each_piece(whole, PairedPlanes::most, [&](Range some) {
      planes.hold(some);
      tbb::parallel_for(Index{0}, planes.lines(), [&](Index line) { planes.load(volume, line); });
      tbb::parallel_for(Index{0}, bands * std::ssize(part.views), [&](Index task) {
        const auto [band, view] = std::div(task, Index(part.views.size()));
        const Range rows = piece_of({0, detector.rows}, ray_tile.rows, band);
        for (const RayPass& pass : std::ranges::equal_range(passes, view, {}, &RayPass::view)) {
          for_each_tile(pass, detector, rows, [&](const RayTile& tile) {
            target_.project(tile, planes, views + pass.view * detector.pixels());
          });
        }
      });
    });
  }
}

void CpuQueue::project_back(const Projection& part, const float* views, float* volume) {
  const Detector detector = part.detector;
  for (int axis = 0; axis < 3; ++axis) {
    const std::vector<RayPass> passes = passes_along(axis, part);
    if (passes.empty()) continue;
    const Range whole{0, part.grid.size[axis]};
    // Each thread copies `share` planes. For a large volume, all the copies together take at most
    // half its size.
    const Index share = std::clamp<Index>(
        whole.size() / (4 * tbb::this_task_arena::max_concurrency()), 8, PairedPlanes::most);
    tbb::enumerable_thread_specific<PairedPlanes> copies(part.grid.size, axis,
                                                         std::min(share, whole.size()));
    tbb::parallel_for(Index{0}, divide_up(whole.size(), share), [&](Index task) {
      PairedPlanes& planes = copies.local();
      planes.hold(piece_of(whole, share, task));
      planes.clear();
      for_each_piece({0, detector.rows}, ray_tile.rows, [&](Range rows) {
        for (const RayPass& pass : passes) {
          for_each_tile(pass, detector, rows, [&](const RayTile& tile) {
            target_.project_back(tile, views + pass.view * detector.pixels(), planes);
          });
        }
      });
      planes.add_to(volume);
    });
  }
}

}  // namespace conebeam::cpu
