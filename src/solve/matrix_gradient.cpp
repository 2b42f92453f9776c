#include "solve/matrix_gradient.hpp"

#include <fmt/format.h>

#include "conebeam/projector.hpp"
#include "device/batch_member.hpp"
#include "device/space.hpp"
#include "run/executor.hpp"
#include "solve/matrix_gradient_kernels.hpp"
#include "solve/supersampling.hpp"
#include "views/view_sums.hpp"

namespace conebeam {
namespace {

using kernels::matrix_entries;

/// Computes twelve derivatives for each view, for the matrix of scale 1 that takes voxel indices.
class MatrixGradientTask final : public ViewSums {
 public:
  MatrixGradientTask(const MatrixGradient& problem, const ArrayRef<const float>& volume,
                     ArrayRef<const float> weights, std::span<float> entries)
      : ViewSums(volume, problem.grid.size, entries, problem.geometry.view_count(),
                 cost(problem.grid, problem.geometry.detector())),
        grid_(problem.grid),
        geometry_(problem.geometry),
        weights_(std::move(weights)) {
    resident.host = layers.size() * Index{3 * sizeof(ProjectionMatrix)};
  }

 private:
  static Cost cost(const Grid& grid, Detector detector) {
    const Index floats =
        (matrix_entries + 1) * detector.pixels() + matrix_entries * detector.columns;
    return {floats * Index{sizeof(float)} + Index{sizeof(ProjectionMatrix)},
            5 * double(detector.pixels()) * double(std::ranges::max(grid.size))};
  }

  [[nodiscard]] AddPiece start_tile(Queue& queue, const Piece& /*tile*/) const override {
    return [this, &queue](const Piece& piece) { add(queue, piece); };
  }

  void add(Queue& queue, const Piece& piece) const {
    const auto [columns, rows] = geometry_.detector();
    const Index count = piece.views.size();
    const Index rays = columns * rows * count;
    std::vector<ProjectionMatrix> on_host;
    on_host.reserve(count);
    for (View view : std::span(geometry_.views()).subspan(piece.views.begin, count)) {
      view.scale = 1;
      on_host.push_back(in_voxels(view.matrix(), grid_));
    }
    const QueueArray<ProjectionMatrix> matrices(queue, on_host);

    const float* weights = weights_.values.data() + piece.views.begin * columns * rows;
    Memory uploaded;
    if (weights_.place.on_host() && !queue.traits().in_host_memory) {
      uploaded = queue.allocate(rays);
      queue.copy(weights, rays, uploaded.get());
      weights = uploaded.get();
    }

    const Memory terms = queue.allocate(matrix_entries * rays);
    const auto step = [&](int a) { return grid_.voxel[a] * grid_.axes[a]; };
    const VolumeSlab slab{piece.voxels, int(grid_.size[0]), int(grid_.size[1]),
                          int(piece.slices.size()), int(piece.slices.begin)};
    queue.for_each({columns, rows, count}, kernels::DifferentiateRays{slab,
                                                                      {step(0), step(1), step(2)},
                                                                      matrices.get(),
                                                                      weights,
                                                                      columns * rows,
                                                                      terms.get()});
    const Space lines(queue, {columns, matrix_entries * count, 1});
    const Memory by_column = lines.make();
    lines.each(kernels::AddColumnSums{terms.get(), int(columns), int(rows), by_column.get()});
    queue.for_each({1, matrix_entries * count, 1},
                   kernels::AddColumnSums{by_column.get(), 1, int(columns), piece.sums});
  }

  const Grid& grid_;
  const Geometry& geometry_;
  ArrayRef<const float> weights_;
};

/// Refuses supersampled pixels. Their rays change with the geometry in steps that have no
/// derivative.
void refuse_fine_voxels(const Geometry& geometry, const Grid& grid) {
  for (Index view = 0; view < geometry.view_count(); ++view) {
    const double rays =
        std::ranges::max(rays_per_pixel(geometry.views()[view], geometry.detector(), grid));
    if (rays > 1) {
      throw InputError(fmt::format(
          "the matrices have no gradient where the voxels are finer than the pixels: a pixel of "
          "view {} spans {:.2f} voxels, so give a larger voxel",
          view, rays));
    }
  }
}

void refuse_curve(const Geometry& geometry) {
  if (geometry.curved()) {
    throw InputError(
        "no 3 x 4 matrix describes a curved detector, so matrices cannot pose it or have a "
        "gradient");
  }
}

}  // namespace

Geometry posed_by(const Geometry& nominal, const Grid& grid,
                  std::span<const ProjectionMatrix> matrices) {
  refuse_curve(nominal);
  if (std::ssize(matrices) != nominal.view_count()) {
    throw InputError(fmt::format("there are {} matrices, but the geometry has {} views",
                                 matrices.size(), nominal.view_count()));
  }
  const double pitch = norm(nominal.views().front().column_step);
  std::vector<View> views = Geometry::from_matrices(nominal.detector(), matrices, pitch).views();
  if (views.front().parallel != nominal.parallel()) {
    throw InputError("the matrices and the geometry must both be cone beams, or both parallel");
  }
  const auto faces_grid = [&](const View& view) {
    return dot(view.normal(), grid.center - view.source) >= 0;
  };
  for (std::size_t k = 0; k < views.size(); ++k) {
    View& view = views[k];
    if (view.parallel || faces_grid(view) == faces_grid(nominal.views()[k])) continue;
    view = {view.source,       false,          2 * view.source - view.first_pixel,
            -view.column_step, -view.row_step, -view.scale};
  }
  return {nominal.detector(), std::move(views)};
}

std::vector<ProjectionMatrix> MatrixGradient::operator()(const ArrayRef<const float>& volume,
                                                         const ArrayRef<const float>& weights,
                                                         Index batch) const {
  refuse_curve(geometry);
  refuse_fine_voxels(geometry, grid);
  std::vector<ProjectionMatrix> gradient(geometry.view_count());
  std::vector<float> entries(matrix_entries * geometry.view_count());
  for (Index k = 0; k < batch; ++k) {
    const MatrixGradientTask task(*this, member_of(volume, k, batch), member_of(weights, k, batch),
                                  entries);
    execute(task, queues, plan_task(task, queues, budgets),
            [&](double done) { return !progress || progress((double(k) + done) / double(batch)); });
    for (Index view = 0; view < geometry.view_count(); ++view) {
      // The gradient of a matrix row is a sum of homogeneous points, so it converts from voxels to
      // mm as a point does.
      const auto in_mm = [&](int row) {
        const float* sum = &entries[matrix_entries * view + 4 * row];
        Vec3 point = sum[3] * grid.origin();
        for (int a = 0; a < 3; ++a) point = point + sum[a] * grid.voxel[a] * grid.axes[a];
        return 1 / geometry.views()[view].scale * LinearForm{point, sum[3]};
      };
      auto& [column, row, depth] = gradient[view];
      column = column + in_mm(0);
      row = row + in_mm(1);
      depth = depth + in_mm(2);
      if (geometry.parallel()) depth.gradient = {};
    }
  }
  return gradient;
}

}  // namespace conebeam
