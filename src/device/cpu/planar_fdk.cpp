#include "device/cpu/planar_fdk.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "device/cpu/planar_kernels.hpp"

namespace conebeam::cpu {
namespace {

/// Sums stored as stacks of square tiles, each [z][y][x], so that the kernel streams through them.
class PlanarSums final : public Sums {
 public:
  static constexpr Index side = planar_tile_side;
  static constexpr Index tile_floats = side * side;  ///< In one slice.

  PlanarSums(Size3 grid, Index most_slices, std::string kernel)
      : grid_(grid),
        kernel_(std::move(kernel)),
        sums_(allocate_floats(tiles_of(grid) * tile_floats * most_slices)) {}

  static Index tiles_of(Size3 grid) { return divide_up(grid[0], side) * divide_up(grid[1], side); }

  void reset(Range slices) override {
    slices_ = slices;
    tbb::parallel_for(Index{0}, tiles_of(grid_), [&](Index tile) {
      std::fill_n(at(tile, slices.begin), slices.size() * tile_floats, 0.0F);
    });
  }

  std::string wait() override { return kernel_; }

  void read(Index slice, std::span<float> out) override {
    for (Index tile = 0; tile < tiles_of(grid_); ++tile) {
      const Range x = xs(tile);
      const Range y = ys(tile);
      const float* line = at(tile, slices_.begin + slice);
      for (Index row = y.begin; row < y.end; ++row, line += side) {
        std::copy_n(line, x.size(), &out[row * grid_[0] + x.begin]);
      }
    }
  }

  [[nodiscard]] Range slices() const { return slices_; }
  [[nodiscard]] Range xs(Index tile) const {
    return piece_of({0, grid_[0]}, side, tile % divide_up(grid_[0], side));
  }
  [[nodiscard]] Range ys(Index tile) const {
    return piece_of({0, grid_[1]}, side, tile / divide_up(grid_[0], side));
  }

  /// A tile's sums in slice z of the grid.
  [[nodiscard]] float* at(Index tile, Index z) const {
    return &sums_[(tile * slices_.size() + z - slices_.begin) * tile_floats];
  }

 private:
  Size3 grid_;
  std::string kernel_;
  Range slices_;
  Buffer sums_;
};

/// Whether all of a box lies beyond the cylinder's tangent plane that faces the box's middle.
bool lies_outside(const Cylinder& cylinder, const std::array<Range, 3>& box) {
  const auto middle_of = [&](int a) { return 0.5 * double(box[a].begin + box[a].end - 1); };
  const Vec3 middle{middle_of(0), middle_of(1), middle_of(2)};
  const LinearForm outward = cylinder.x(middle) * cylinder.x + cylinder.y(middle) * cylinder.y;
  double least = outward(middle);
  for (int a = 0; a < 3; ++a)
    least -= 0.5 * double(box[a].size() - 1) * std::abs(outward.gradient[a]);
  return least > std::hypot(cylinder.x(middle), cylinder.y(middle));
}

class PlanarBackprojector final : public Backprojector {
 public:
  PlanarBackprojector(const FdkContext& context, const Target& target)
      : context_(context),
        name_(std::string(target.name) + "-planar"),
        kernels_(planar_kernels(target.name)),
        views_(planar_views(context.job)),
        // The budget allows for these lines per row of the band, so a cell is no wider than the
        // band.
        widest_(
            std::min(kernels_.widest, round_up(context.capacity.band_rows + 1, kernels_.lanes))),
        lines_(allocate_floats(context.capacity.batch_views * widest_ *
                               CellLines::pitch_of(context.job.filtered_columns))) {}

  [[nodiscard]] std::unique_ptr<Sums> make_sums() override {
    return std::make_unique<PlanarSums>(context_.job.size, context_.capacity.slab_slices, name_);
  }

  void add(const Filtered& filtered, Sums& sums) override {
    const auto& slab = static_cast<PlanarSums&>(sums);
    // Blocks are about equally wide, since a narrow one at the end would be slow.
    const Index slices = slab.slices().size();
    const Index block = round_up(divide_up(slices, divide_up(slices, widest_)), kernels_.lanes);
    context_.timeline.time(Step::backproject, 0, [&] {
      for_each_piece(slab.slices(), block, [&](Range some) {
        add_block(static_cast<const CpuFiltered&>(filtered), some, slab);
      });
    });
  }

 private:
  void add_block(const CpuFiltered& filtered, Range slices, const PlanarSums& slab) const {
    if (context_.stop.stop_requested()) return;
    const auto views = std::span(views_).subspan(filtered.views.begin, filtered.views.size());
    const CellLines lines{lines_.get(), context_.job.filtered_columns,
                          round_up(slices.size(), kernels_.lanes)};
    tbb::parallel_for(Index{0}, filtered.views.size(), [&](Index k) {
      kernels_.resample(filtered.pixels, k, views[k], filtered.rows.begin, slices, lines);
    });
    tbb::parallel_for(Index{0}, PlanarSums::tiles_of(context_.job.size), [&](Index tile) {
      if (context_.stop.stop_requested()) return;
      if (lies_outside(context_.job.wanted, {slab.xs(tile), slab.ys(tile), slices})) return;
      kernels_.backproject(lines, views, slab.xs(tile).begin, slab.ys(tile).begin, slices.size(),
                           slab.at(tile, slices.begin));
    });
  }

  FdkContext context_;
  std::string name_;
  PlanarKernels kernels_;
  std::vector<PlanarView> views_;
  Index widest_;
  Buffer lines_;
};

}  // namespace

bool suits_planar(const FdkJob& job) { return !job.helix && !planar_views(job).empty(); }

FdkNeeds with_planar_needs(FdkNeeds filter, const FdkJob& job, const Target& target) {
  constexpr Index bytes = sizeof(float);
  const Index lanes = planar_kernels(target.name).lanes;
  const Index line_bytes = bytes * CellLines::pitch_of(job.filtered_columns);
  FdkNeeds needs = filter;
  needs.slice_multiple = lanes;
  needs.updates_per_s *= 5;
  needs.fixed_bytes += std::ssize(job.matrices) * Index{sizeof(PlanarView)} + page_bytes;
  needs.bytes_per_batch_view += line_bytes * std::max<Index>(lanes - 2, 0);
  needs.bytes_per_batch_row += line_bytes;
  needs.bytes_per_slice = bytes * PlanarSums::tile_floats * PlanarSums::tiles_of(job.size);
  return needs;
}

std::unique_ptr<Backprojector> make_planar_backprojector(const FdkContext& context,
                                                         const Target& target) {
  return std::make_unique<PlanarBackprojector>(context, target);
}

}  // namespace conebeam::cpu
