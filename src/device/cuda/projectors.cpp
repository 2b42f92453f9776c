#include "device/cuda/projectors.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include "device/cuda/exponent_histogram.hpp"
#include "device/cuda/ray_tiles.hpp"
#include "device/cuda/runtime.hpp"
#include "device/cuda/whole_passes.hpp"

namespace conebeam::cuda {
namespace {

using joseph::AxisLayout;

/// The number of passes that are on the card at once.
constexpr Index table_passes = 1024;
static_assert(table_passes <= joseph::most_passes);
constexpr Index table_bytes = table_passes * sizeof(RayPass);

/// A curved view has a pass for each facet, so its tables are longer where there is room.
Index tiled_table_passes(const Projection& part) {
  constexpr Index many = 8 * table_passes;
  static_assert(many <= joseph::most_passes);
  return part.facet_arc > 0 && part.scratch_bytes > 64 * table_bytes ? many : table_passes;
}

/// Whether every run of `length` passes gives each voxel few enough terms for its integer sum. The
/// facets of a view divide its rays among them, so together they touch a voxel with less than twice
/// the most rays that any one facet can.
bool sums_fit(std::span<const RayPass> passes, Index length, const AxisLayout& layout) {
  bool fit = true;
  for_each_piece({0, std::ssize(passes)}, length, [&](Range run) {
    float terms = 0;
    for (Index k = run.begin; k < run.end;) {
      float most = 0;
      for (const int view = passes[k].view; k < run.end && passes[k].view == view; ++k) {
        most = std::max(most, rays_per_voxel(passes[k], layout));
      }
      terms += 2 * most;
    }
    fit = fit && terms <= joseph::most_terms;
  });
  return fit;
}

AxisLayout layout_along(int axis, Size3 size, Detector detector) {
  const Size3 strides{1, size[0], size[0] * size[1]};
  AxisLayout layout{.columns = int(detector.columns), .rows = int(detector.rows)};
  for (int k = 0; const int a : {axis, first_across(axis), second_across(axis)}) {
    layout.size[k] = int(size[a]);
    layout.strides[k++] = int(strides[a]);
  }
  return layout;
}

/// Whether, everywhere in the grid, the rays of a row that touch a pillar are few and nearly level.
bool suits_rows(const RayPass& pass, const AxisLayout& layout) {
  if (pass.axis == 2 || pass.planes.size() < layout.size[0]) return false;
  for (int corner = 0; corner < 8; ++corner) {
    const auto at = [&](int k) {
      return (corner >> k & 1 ? 0.5F : -0.5F) * float(layout.size[k] + 1);
    };
    const float depth = pass.to_depth(at(0), at(1), at(2));
    if (!(depth > 0)) return false;
    // In the corner's plane, a step of one column moves the ray by this distance divided by D,
    // where D is RayPass::along.
    const auto per_column = [&](int k) {
      return std::abs(pass.offsets[k].per_column + at(0) * pass.slopes[k].per_column -
                      at(k + 1) * pass.along.per_column);
    };
    const float d = pass.along(pass.to_column(at(0), at(1), at(2)) / depth,
                               pass.to_row(at(0), at(1), at(2)) / depth);
    const float least_step = per_column(0) - std::abs(pass.along.per_column);
    if (!(d > 0 && 2.1F * d < joseph::widest_tent * least_step &&
          per_column(1) < 0.4F * least_step)) {
      return false;
    }
  }
  return true;
}

/// Whether a projection may work in fewer bits than a float's, and is large enough to gain from
/// that. The cost is that the input must be measured first, while the host waits.
bool allows_reduced_precision(const Projection& part) {
  constexpr double least_samples = 0x1p24;
  const Index planes = std::max(part.grid.size[0], part.grid.size[1]);
  return part.precision == Precision::fast &&
         double(part.detector.pixels() * planes) * double(part.views.size()) > least_samples;
}

/// A bound on the voxels' magnitudes, if halves can hold them.
std::optional<float> bound_for_halves(const ExponentHistogram& voxels) {
  const std::optional<float> bound = voxels.bound();
  if (bound && voxels.all_reach(std::ldexp(*bound, -joseph::octaves_of_halves))) return bound;
  return {};
}

/// Splits the pixels into bands of magnitude, each summed at its own scale, so that large values
/// take no bits from small ones. Returns no bands if too many would be needed.
std::vector<joseph::MagnitudeBand> bands_for_integers(const ExponentHistogram& pixels) {
  constexpr std::size_t most_bands = 4;
  std::vector<joseph::MagnitudeBand> bands;
  for (auto bound = pixels.bound(); bound && bands.size() < most_bands;) {
    if (!bands.empty()) bands.back().least = *bound;
    bands.push_back({std::numeric_limits<float>::min(), *bound});
    const float least = std::ldexp(*bound, -joseph::octaves_of_band);
    if (pixels.all_reach(least)) return bands;
    bound = pixels.bound(least);
  }
  return {};
}

/// The longest that a ray can be, in mm, from one plane across an axis to the next.
float longest_step(const Grid& grid, int axis, const joseph::Tiling& tiling) {
  const auto edge = [&](int a) { return grid.voxel[a] * grid.axes[a]; };
  double longest = 0;
  for (const double b : {-tiling.b.slope, tiling.b.slope}) {
    for (const double c : {-tiling.c.slope, tiling.c.slope}) {
      longest = std::max(
          longest, norm(edge(axis) + b * edge(first_across(axis)) + c * edge(second_across(axis))));
    }
  }
  return float(longest);
}

/// The passes of a projection that step along one axis.
class AxisProjector {
 public:
  AxisProjector(const Projectors& on, const Projection& part, int axis)
      : on_(on),
        part_(part),
        axis_(axis),
        layout_(layout_along(axis, part.grid.size, part.detector)),
        most_tiled_(tiled_table_passes(part)),
        plain_(with_all_planes(passes_along(axis, part), part)) {}

  void project(std::optional<float> bound, const float* volume, float* views) {
    choose_tiles(1);
    std::array<Event, 2> copies_read;
    for_slabs(false, [&](joseph::TileLaunch launch, const StreamPair& streams, int way) {
      // Two streams must not add to the same pixel, so both take the same slab, with half of the
      // passes each. That pays off only if there are many passes.
      constexpr int fewest_to_share = 64;
      const auto [first, count] = launch.passes;
      const int shared = count >= fewest_to_share ? count / 2 : 0;
      if (const Event& read = copies_read.at(way)) wait_for(read, streams[0]);
      joseph::copy_slab(launch, bound, volume);
      if (shared > 0) wait_for(record_event(streams[0]), streams[1]);
      launch.passes = {first + shared, count - shared};
      joseph::project_tiles(launch, bound, views);
      if (shared == 0) return;
      launch.passes = {first, shared};
      launch.stream = streams[1];
      joseph::project_tiles(launch, bound, views);
      copies_read.at(way) = record_event(streams[1]);
    });
    if (plain_.empty()) return;
    constexpr int cached_planes = 128;
    const Index floats = 2 * plane_pairs(layout_);
    const Index planes = fitting(floats, std::min(cached_planes, layout_.size[0]));
    const Memory scratch = on_.queue.allocate(planes * floats);
    with_tables(plain_, table_passes, [&](joseph::PassTable table) {
      for_each_piece({0, layout_.size[0]}, planes, [&](Range some) {
        joseph::project(layout_, table, some, volume, reinterpret_cast<float2*>(scratch.get()),
                        views, on_.stream);
      });
    });
  }

  void project_back(std::span<const joseph::MagnitudeBand> bands, const float* views,
                    float* volume) {
    // Two bands cost little more than one, if there is room for both in a tile.
    if (bands.size() > 1) choose_tiles(2);
    if (!bands.empty() && tiled_.empty()) choose_tiles(1);
    for_slabs(true, [&](joseph::TileLaunch launch, const StreamPair& streams, int way) {
      launch.stream = streams[way];  // Two streams must not add to the same plane.
      for_each_piece({0, std::ssize(bands)}, tiling_.layers, [&](Range some) {
        joseph::project_tiles_back(launch, bands.subspan(some.begin, some.size()),
                                   longest_step(part_.grid, axis_, tiling_), views, volume);
      });
    });
    if (plain_.empty()) return;
    const Index floats = weighted_floats(layout_);
    const Index batch = fitting(floats, std::min(table_passes, std::ssize(plain_)));
    const Memory scratch = on_.queue.allocate(batch * floats);
    const auto others = std::ranges::stable_partition(
        plain_, [&](const RayPass& pass) { return suits_rows(pass, layout_); });
    for (const bool by_rows : {true, false}) {
      const auto kind = by_rows ? std::span(plain_.begin(), others.begin()) : std::span(others);
      with_tables(kind, batch, [&](joseph::PassTable table) {
        joseph::project_back(layout_, table, by_rows, views, scratch.get(), volume, on_.stream);
      });
    }
  }

 private:
  /// Moves the passes that the tiled kernels can serve from `plain_` to `tiled_`.
  void choose_tiles(int layers) {
    const auto served = std::ranges::stable_partition(plain_, [&](const RayPass& pass) {
      constexpr int fewest_in_a_launch = 16;
      return !(fewest_in_a_launch * rays_per_voxel(pass, layout_) < joseph::most_terms);
    });
    if (served.empty()) return;
    const auto tiling =
        choose_tiling(served, layout_, layers, on_.card.shared_bytes - joseph::pending_work_bytes);
    if (!tiling) return;
    const int least_rows = std::min(tiling->c.cells(), layout_.size[2]);
    const Index row_cells = layers * slab_row_cells(layout_);
    slab_rows_ = int(fitting(row_cells, layout_.size[2]));
    const Index least_bytes = least_rows * row_cells * Index{sizeof(float)};
    if (least_bytes > room()) return;
    tiling_ = *tiling;
    tiled_.assign(served.begin(), served.end());
    plain_.erase(served.begin(), served.end());
  }

  /// Calls work(launch, streams, way) for each slab and each table of the tiled passes. Successive
  /// runs of planes alternate between two buffers of cells, if both fit, and `way` says which. If
  /// the cells hold `sums`, they start as zeros.
  void for_slabs(bool sums, const auto& work) const {
    if (tiled_.empty()) return;
    const Index floats = slab_row_cells(layout_) * slab_rows_ * tiling_.layers;
    const int ways = int(fitting(floats, 2));
    const Memory cells = on_.queue.allocate(ways * floats);
    if (sums) clear(cells.get(), ways * floats, on_.stream);
    const joseph::TileAxis c = tiling_.c;
    const int tile_rows =
        slab_rows_ == layout_.size[2] ? c.tiles : (slab_rows_ - c.cells()) / c.owned + 1;
    with_tables(tiled_, tiled_batch(sums), [&](joseph::PassTable table) {
      const StreamPair streams(on_.stream);
      for_each_piece({0, layout_.size[0]}, joseph::tile_planes, [&](Range planes) {
        for_each_piece({0, c.tiles}, tile_rows, [&](Range tiles) {
          const Range held{c.first_cell(int(tiles.begin)),
                           c.first_cell(int(tiles.end - 1)) + c.cells()};
          const Range rows = overlap(held, {0, layout_.size[2]});
          if (rows.empty()) return;
          const auto way = int(planes.begin / joseph::tile_planes % ways);
          const joseph::PlaneSlab slab{planes, tiles, rows, &cells[way * floats]};
          work(joseph::TileLaunch{layout_, tiling_, slab, table, on_.card.multiprocessors,
                                  on_.stream},
               streams, way);
        });
      });
    });
  }

  /// The number of tiled passes in each table. If the passes add to integer `sums`, a table is
  /// short enough not to overflow them.
  [[nodiscard]] Index tiled_batch(bool sums) const {
    const Index count = std::ssize(tiled_);
    const auto evened = [&](Index most) { return divide_up(count, divide_up(count, most)); };
    if (!sums) return evened(most_tiled_);
    Index batch = most_tiled_;
    for (const RayPass& pass : tiled_) {
      batch = std::min(batch, Index(joseph::most_terms / rays_per_voxel(pass, layout_)));
    }
    if (part_.facet_arc > 0) {
      for (Index longer = std::min(most_tiled_, count); longer > batch; longer /= 2) {
        if (sums_fit(tiled_, evened(longer), layout_)) return evened(longer);
      }
    }
    return evened(batch);
  }

  /// The scratch memory that is left beside a table.
  [[nodiscard]] Index room() const {
    return part_.scratch_bytes - most_tiled_ * Index{sizeof(RayPass)};
  }

  /// How many items of `floats` each fit in the scratch memory, from 1 up to `wanted`.
  [[nodiscard]] Index fitting(Index floats, Index wanted) const {
    return std::clamp<Index>(room() / (floats * Index{sizeof(float)}), 1, wanted);
  }

  /// Copies the passes to the card, `batch` at a time, and calls launch() for each such table.
  void with_tables(std::span<const RayPass> passes, Index batch, const auto& launch) const {
    for_each_piece({0, std::ssize(passes)}, batch, [&](Range some) {
      const QueueArray<RayPass> table(on_.queue, some.size());
      // The copy is safe to leave queued: the driver stages pageable memory before the call
      // returns.
      copy(&passes[some.begin], some.size(), table.get(), on_.stream);
      launch(joseph::PassTable{table.get(), int(some.size())});
    });
  }

  const Projectors& on_;
  const Projection& part_;
  int axis_;
  AxisLayout layout_;
  Index most_tiled_;            ///< The most tiled passes in a table.
  std::vector<RayPass> plain_;  ///< The passes for the kernels of joseph.hpp, which serve any pass.
  std::vector<RayPass> tiled_;
  joseph::Tiling tiling_{};
  int slab_rows_ = 0;
};

}  // namespace

void Projectors::project(const Projection& part, const float* volume, float* views) const {
  std::optional<float> bound;
  if (allows_reduced_precision(part))
    bound = bound_for_halves({queue, stream, volume, part.grid.voxels()});
  for (int axis = 0; axis < 3; ++axis) {
    AxisProjector(*this, part, axis).project(bound, volume, views);
  }
}

void Projectors::project_back(const Projection& part, const float* views, float* volume) const {
  std::vector<joseph::MagnitudeBand> bands;
  if (allows_reduced_precision(part)) {
    bands =
        bands_for_integers({queue, stream, views, part.detector.pixels() * std::ssize(part.views)});
  }
  for (int axis = 0; axis < 3; ++axis) {
    AxisProjector(*this, part, axis).project_back(bands, views, volume);
  }
}

Index Projectors::least_scratch_bytes(Size3 size, Detector detector) {
  Index most = 0;
  for (int axis = 0; axis < 3; ++axis) {
    const AxisLayout layout = layout_along(axis, size, detector);
    most = std::max({most, 2 * plane_pairs(layout), weighted_floats(layout)});
  }
  return table_bytes + most * Index{sizeof(float)};
}

}  // namespace conebeam::cuda
