// Metal. Rays through metal are photon-starved and beam-hardened, so they are replaced with an
// estimate from the rays beside them and a prior image of the object. src/metal makes that prior,
// and fbp/metal_patch.cpp puts the metal back into the volume.

#include <algorithm>
#include <cmath>

#include "conebeam/error.hpp"
#include "geometry/voxel_frame.hpp"
#include "views/chain.hpp"
#include "views/metal_estimate.hpp"
#include "views/metal_kernels.hpp"

namespace conebeam::stages {
namespace {

class MetalStage final : public ViewStage {
 public:
  MetalStage(std::shared_ptr<const MetalEstimate> estimate, const Geometry& geometry)
      : estimate_(std::move(estimate)), detector_(geometry.detector()) {
    const Grid& box = estimate_->distance->grid;
    rays_.reserve(geometry.views().size());
    for (const View& view : geometry.views()) rays_.push_back(rays_of(view, box));

    const View& view = geometry.views()[geometry.view_count() / 2];
    row_pitch_ = float(norm(view.row_step) / norm(view.column_step));
    // An implant may be as long as the body, so the rim is always sought over the full extent
    // across the axis. On a sideways detector, that takes all of the rows.
    const bool sideways = std::abs(dot(unit(view.column_step), box.axes[2])) >
                          std::abs(dot(unit(view.row_step), box.axes[2]));
    const auto [column, row] = view.project(box.center);
    const auto [next_column, next_row] = view.project(box.center + box.voxel.z * box.axes[2]);
    const double pixels_per_voxel = std::hypot(next_column - column, next_row - row);
    reach_ = sideways ? detector_.rows : Index(std::ceil(voxels_in_reach * pixels_per_voxel));
    spacing_ = std::max<Index>(Index(0.25 + pixels_per_voxel / nodes_per_voxel), 1);
  }

  [[nodiscard]] Range needs(Range rows) const override {
    return overlap({rows.begin - reach_, rows.end + reach_}, {0, detector_.rows});
  }

  [[nodiscard]] Scratch scratch(Index rows, Index views) const override {
    return {estimate_->bytes() + std::ssize(rays_) * Index{sizeof(kernels::ViewRays)} +
            pixels_for(rows, views) * Index{sizeof(int)} +
            nodes_for(rows, views) * Index{sizeof(float)}};
  }

  [[nodiscard]] Runner start(Queue& queue, Index most_rows, Index views) const override {
    const auto own = std::make_shared<Arrays>(Arrays{.rays{queue, rays_},
                                                     .distance{queue, estimate_->distance->voxels},
                                                     .prior{queue, estimate_->prior->voxels},
                                                     .trace{queue, pixels_for(most_rows, views)},
                                                     .nodes{queue, nodes_for(most_rows, views)}});
    const Grid& box = estimate_->distance->grid;
    const Grid& whole = estimate_->prior->grid;
    const auto corner = in_floats(VoxelFrame(box).step(box.origin() - whole.origin()));
    return [&queue, &box, &whole, own, corner, this](const Stack& in, Range rows, float* out) {
      queue.for_each(in.box(), kernels::TraceMetal{in, own->rays.get(), box_of(own->distance, box),
                                                   MetalEstimate::margin, own->trace.get()});
      const Size3 nodes = nodes_of(in.rows.size(), in.count);
      const kernels::PriorViews prior{int(spacing_), int(in.rows.begin / spacing_), int(nodes[0]),
                                      int(nodes[1]), own->nodes.get()};
      queue.for_each(nodes, kernels::ProjectPrior{in, own->rays.get(), own->trace.get(),
                                                  box_of(own->prior, whole), corner,
                                                  in_floats(box.voxel), prior});
      queue.for_each(
          {in.columns, rows.size(), in.count},
          kernels::BridgeTrace{in, own->trace.get(), prior, int(rows.begin - in.rows.begin),
                               int(reach_), row_pitch_, out});
    };
  }

 private:
  /// How far along the axis the rim of the trace is sought, in voxels. This spans a screw or a
  /// filling.
  static constexpr double voxels_in_reach = 14;
  static constexpr double nodes_per_voxel = 2;

  struct Arrays {
    QueueArray<kernels::ViewRays> rays;
    QueueArray<float> distance;
    QueueArray<float> prior;
    QueueArray<int> trace;
    QueueArray<float> nodes;
  };

  static kernels::VoxelVector in_floats(Vec3 v) { return {float(v.x), float(v.y), float(v.z)}; }

  static kernels::VoxelBox box_of(const QueueArray<float>& voxels, const Grid& grid) {
    return {voxels.get(), int(grid.size[0]), int(grid.size[1]), int(grid.size[2])};
  }

  /// A view's rays in a grid's voxel indices.
  static kernels::ViewRays rays_of(const View& view, const Grid& grid) {
    const VoxelFrame frame(grid);
    const auto step = [&](Vec3 way) { return in_floats(frame.step(way)); };
    const Vec3 first = view.position(0, 0);
    kernels::ViewRays rays{
        .source = step(view.parallel ? view.source : view.source - grid.origin()),
        .first_pixel = step(first - grid.origin()),
        .column_step = step(view.column_step),
        .row_step = step(view.row_step),
        .parallel = int(view.parallel)};
    if (!view.curved()) return rays;
    // The points a quarter of a circle to either side give the tangent and the cylinder's centre.
    const double bend = norm(view.column_step) / view.curve.radius;
    const Vec3 after = view.position(radians(90) / bend, 0);
    const Vec3 before = view.position(-radians(90) / bend, 0);
    rays.column_step = step(0.5 * bend * (after - before));
    rays.inwards = step(bend * (0.5 * (after + before) - first));
    rays.bend = float(bend);
    return rays;
  }

  [[nodiscard]] Index with_margin(Index rows) const {
    return std::min(rows + 2 * reach_, detector_.rows);
  }

  /// The size of a lattice of PriorViews nodes that covers any band of `rows` rows.
  [[nodiscard]] Size3 nodes_of(Index rows, Index views) const {
    return {detector_.columns / spacing_ + 2, rows / spacing_ + 3, views};
  }

  [[nodiscard]] Index pixels_for(Index rows, Index views) const {
    return detector_.columns * with_margin(rows) * views;
  }

  [[nodiscard]] Index nodes_for(Index rows, Index views) const {
    const Size3 nodes = nodes_of(with_margin(rows), views);
    return nodes[0] * nodes[1] * nodes[2];
  }

  std::shared_ptr<const MetalEstimate> estimate_;
  Detector detector_;
  std::vector<kernels::ViewRays> rays_;
  Index reach_;    ///< In rows.
  Index spacing_;  ///< As in PriorViews.
  float row_pitch_;
};

void add_metal(const StageRequest& request, StageChain& chain) {
  if (!request.corrections.metal) return;
  const std::shared_ptr<const MetalEstimate>& estimate = request.corrections.estimates.metal;
  if (!estimate) {
    throw InputError(
        "--metal must first find the metal in the whole scan: use run(), or take the corrections "
        "from choose_corrections()");
  }
  chain.held_bytes += estimate->bytes();
  chain.append(std::make_shared<MetalStage>(estimate, chain.geometry), chain.geometry);
}

constexpr Option metal_options[]{
    {{"Corrections", "metal", "", "Reduce the streaks that metal draws"}, &ScanOptions::metal},
    {{"Corrections", "metal-threshold", "HU",
      "What counts as metal for --metal (default: above teeth)"},
     ByName{},
     limits::positive}};

}  // namespace

extern const StageKind metal{metal_options, add_metal};

}  // namespace conebeam::stages
