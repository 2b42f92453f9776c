// The projector pair for planar problems on the CPU. It takes a block of slices and a chunk of
// passes at a time. Each ray of the chunk has a cell, and the volume is transposed into cells one
// run of planes at a time. Each pixel and each voxel has one writer, which adds to it in a fixed
// order.

#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <optional>

#include "device/cpu/cpu_queue.hpp"
#include "device/cpu/ray_cells.hpp"
#include "geometry/facets.hpp"

namespace conebeam::cpu {
namespace {

/// With fewer slices than this, the general kernels are as fast.
constexpr Index fewest_planar_slices = 3;

/// The volume is transposed into cells once for each chunk, which costs little beside the work of
/// this many passes.
constexpr Index most_chunk_passes = 192;

/// The sizes of the blocks that the work is cut into.
struct Blocking {
  Index width;    ///< The floats in a cell.
  Index passes;   ///< The passes in a chunk.
  Index columns;  ///< The columns of the widest pass.

  /// The scratch memory that this blocking needs. The adjoint holds a run of planes for each
  /// thread.
  [[nodiscard]] Index bytes(Size3 volume) const {
    const Index side = std::max(volume[0], volume[1]);
    const Index runs = std::min<Index>(tbb::this_task_arena::max_concurrency(),
                                       divide_up(side, planar_run_planes));
    const Index run_floats = planar_run_planes * CellLines::pitch_of(side) * width;
    return runs * (run_floats * Index{sizeof(float)} + page_bytes) +
           RayCells::bytes(passes, columns, width);
  }
};

Blocking best_blocking(const PlanarKernels& kernels, Index slices, Index views, Index columns) {
  // Blocks are about equally wide, since a narrow one at the end would be slow.
  return {round_up(divide_up(slices, divide_up(slices, kernels.widest)), kernels.lanes),
          std::min(views, most_chunk_passes), columns};
}

/// Returns the best blocking that fits the scratch memory, or nothing if the general kernels should
/// do the work.
std::optional<Blocking> blocking_for(const PlanarKernels& kernels, const PlanarProjection& planar) {
  if (planar.slices < fewest_planar_slices) return {};
  const Projection& part = planar.part;
  Blocking blocking = best_blocking(kernels, planar.slices, std::ssize(part.views),
                                    widest_facet(part.detector, part.views, part.facet_arc));
  // Narrow facets have few rays each, so a chunk takes more of them.
  blocking.passes *= part.detector.columns / blocking.columns;
  while (blocking.bytes(part.grid.size) > part.scratch_bytes) {
    if (blocking.passes > 4 * planar_group_passes) {
      blocking.passes = divide_up(blocking.passes, 2);
    } else if (blocking.width > kernels.lanes) {
      blocking.width -= kernels.lanes;
    } else {
      return {};
    }
  }
  return blocking;
}

/// A run of a volume's planes across the x or y axis, as cells.
class VoxelCells {
 public:
  VoxelCells(const PlanarKernels& kernels, Size3 size, int axis, Index widest)
      : kernels_(kernels),
        size_(size),
        axis_(axis),
        floats_(allocate_floats(planar_run_planes * CellLines::pitch_of(size[1 - axis]) * widest)) {
  }

  /// Lays the cells out for a block of slices, and fills them with zeros.
  void clear(Range slices) {
    slices_ = slices;
    run_.voxels = {floats_.get(), size_[1 - axis_], round_up(slices.size(), kernels_.lanes)};
    std::fill_n(floats_.get(), planar_run_planes * run_.voxels.line_floats(), 0.0F);
  }

  void hold(Range planes) {
    run_.planes = planes;
    run_.first = first_coordinate(size_[axis_]) + float(planes.begin);
  }

  [[nodiscard]] const PlaneRun& run() const { return run_; }

  void load(const float* volume) const {
    tbb::parallel_for(ys().begin, ys().end, [&](Index y) {
      kernels_.transpose(volume + first_voxel(y), size_[0] * size_[1], slices_.size(), xs().size(),
                         first_cell(y), floats_along_x());
    });
  }

  void add_to(float* volume) const {
    for (Index y = ys().begin; y < ys().end; ++y) {
      kernels_.add_transposed(first_cell(y), floats_along_x(), xs().size(), slices_.size(),
                              volume + first_voxel(y), size_[0] * size_[1]);
    }
  }

 private:
  [[nodiscard]] Range xs() const { return axis_ == 0 ? run_.planes : Range{0, size_[0]}; }
  [[nodiscard]] Range ys() const { return axis_ == 1 ? run_.planes : Range{0, size_[1]}; }

  [[nodiscard]] Index first_voxel(Index y) const {
    return (slices_.begin * size_[1] + y) * size_[0] + xs().begin;
  }
  [[nodiscard]] float* first_cell(Index y) const {
    const CellLines& cells = run_.voxels;
    return axis_ == 0 ? cells.line(0) + y * cells.width : cells.line(y - run_.planes.begin);
  }
  [[nodiscard]] Index floats_along_x() const {
    return axis_ == 0 ? run_.voxels.line_floats() : run_.voxels.width;
  }

  const PlanarKernels& kernels_;
  Size3 size_;
  int axis_;
  Buffer floats_;
  Range slices_;
  PlaneRun run_{};
};

/// For each chunk of an axis's passes, traces the chunk into `rays`, and then calls work(slices)
/// for each block of slices.
void for_each_chunk(const PlanarProjection& planar, int axis, Blocking blocking, RayCells& rays,
                    const auto& work) {
  const std::vector<RayPass> passes = passes_by_facet(axis, planar.part);
  const Index count = std::ssize(passes);
  if (count == 0) return;
  for_each_piece({0, count}, divide_up(count, divide_up(count, blocking.passes)), [&](Range chunk) {
    rays.trace(std::span(passes).subspan(chunk.begin, chunk.size()));
    for_each_piece({0, planar.slices}, blocking.width, work);
  });
}

}  // namespace

Index CpuQueue::useful_planar_bytes(Size3 volume, Size3 views) const {
  if (volume[2] < fewest_planar_slices) return 0;
  return best_blocking(planar_kernels(target_.name), volume[2], views[2], views[0]).bytes(volume);
}

void CpuQueue::project_planar(const PlanarProjection& planar, const float* volume, float* views) {
  const PlanarKernels kernels = planar_kernels(target_.name);
  const auto blocking = blocking_for(kernels, planar);
  if (!blocking) {
    return planar.for_each_member([&](Index voxel, Index pixel) {
      CpuQueue::project(planar.part, volume + voxel, views + pixel);
    });
  }
  const Size3 size = planar.part.grid.size;
  RayCells rays(kernels, planar, blocking->passes, blocking->columns, blocking->width);
  for (const int axis : {0, 1}) {
    VoxelCells voxels(kernels, size, axis, blocking->width);
    for_each_chunk(planar, axis, *blocking, rays, [&](Range slices) {
      rays.clear(slices);
      voxels.clear(slices);
      for_each_piece({0, size[axis]}, planar_run_planes, [&](Range planes) {
        voxels.hold(planes);
        voxels.load(volume);
        tbb::parallel_for(Index{0}, rays.groups(),
                          [&](Index group) { kernels.project(rays.group(group), voxels.run()); });
      });
      rays.add_to(views);
    });
  }
}

void CpuQueue::project_back_planar(const PlanarProjection& planar, const float* views,
                                   float* volume) {
  const PlanarKernels kernels = planar_kernels(target_.name);
  const auto blocking = blocking_for(kernels, planar);
  if (!blocking) {
    return planar.for_each_member([&](Index voxel, Index pixel) {
      CpuQueue::project_back(planar.part, views + pixel, volume + voxel);
    });
  }
  const Size3 size = planar.part.grid.size;
  RayCells rays(kernels, planar, blocking->passes, blocking->columns, blocking->width);
  for (const int axis : {0, 1}) {
    // Each worker has its own cells, and takes runs until none is left.
    const Index runs = divide_up(size[axis], planar_run_planes);
    const Index workers = std::min<Index>(tbb::this_task_arena::max_concurrency(), runs);
    std::vector<VoxelCells> copies;
    copies.reserve(workers);
    for (Index k = 0; k < workers; ++k) copies.emplace_back(kernels, size, axis, blocking->width);
    for_each_chunk(planar, axis, *blocking, rays, [&](Range slices) {
      rays.load(slices, views);
      std::atomic<Index> next = 0;
      tbb::parallel_for(Index{0}, workers, [&](Index worker) {
        VoxelCells& voxels = copies[worker];
        for (Index run = next++; run < runs; run = next++) {
          voxels.clear(slices);
          voxels.hold(piece_of({0, size[axis]}, planar_run_planes, run));
          for (Index group = 0; group < rays.groups(); ++group) {
            kernels.project_back(rays.group(group), voxels.run());
          }
          voxels.add_to(volume);
        }
      });
    });
  }
}

}  // namespace conebeam::cpu
