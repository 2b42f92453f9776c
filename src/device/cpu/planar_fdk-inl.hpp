// The two steps of a planar back-projection (see PlanarView): resampling rows into slices, and
// summing the resampled lines into voxels.

HWY_BEFORE_NAMESPACE();
namespace conebeam::cpu::HWY_NAMESPACE {

/// The rows between which a vector of slices lies, and their weights.
struct RowBlend {
  RowBlend(const PlanarView& view, Index first_row, Index band_rows, Range slices) {
    for (int lane = 0; lane < lanes; ++lane) {
      const double row =
          view.row(std::min(slices.begin + lane, slices.end - 1)) - double(first_row);
      const double below = std::clamp(std::floor(row), -1.0, double(band_rows - 1));
      const bool seen = lane < slices.size() && row > -1 && row < double(band_rows);
      rows[lane] = std::int32_t(below);
      lower[lane] = seen ? float(view.weight * (1 - (row - below))) : 0;
      upper[lane] = seen ? float(view.weight * (row - below)) : 0;
    }
  }

  HWY_ALIGN std::int32_t rows[lanes];  ///< These start from −1, where a FilteredBatch has a zero.
  HWY_ALIGN float lower[lanes];
  HWY_ALIGN float upper[lanes];
};

void resample(const FilteredBatch& batch, Index index, const PlanarView& view, Index first_row,
              Range slices, const CellLines& lines) {
  const Index pitch = batch.pitch();
  const Index columns = lines.length;
  const Index width = lines.width;
  float* line = lines.line(index);
  std::fill_n(line - CellLines::border * width, CellLines::border * width, 0.0F);
  std::fill_n(line + columns * width, CellLines::border * width, 0.0F);

  for (Index first = 0; first < width; first += lanes) {
    const RowBlend blend(view, first_row, batch.rows(), {slices.begin + first, slices.end});
    const Floats lower = hn::Load(df, blend.lower);
    const Floats upper = hn::Load(df, blend.upper);
    const auto [least, most] = std::ranges::minmax(blend.rows);
    // If one vector holds all the rows, permuting it is much faster than a gather.
    const Index start = std::min<Index>(least, batch.rows() - lanes);
    const bool near = start >= -1 && most - start < lanes;
    const Ints rows = hn::Load(di, blend.rows) - hn::Set(di, int(start));
    const float* in = batch.view(index) + (near ? start : 0);
    const auto fetch = [&](const float* column) HWY_ATTR {
      return near ? permute(hn::LoadU(df, column), rows)
                  : hn::GatherIndex(df, column, hn::Load(di, blend.rows));
    };
    for (Index c = 0; c < columns; ++c, in += pitch) {
      hn::Store(hn::MulAdd(lower, fetch(in), upper * fetch(in + 1)), df, line + c * width + first);
    }
  }
}

/// Where a tile projects in a few views. A voxel's column is whole + rest + per_x · x + per_y · y,
/// with x and y counted within the tile, so that floats lose no digits on a wide detector.
struct TileViews {
  TileViews(const CellLines& lines, std::span<const PlanarView> views, Index first, Index x,
            Index y)
      : count(std::min<Index>(CellTaps::most, std::ssize(views) - first)),
        cells(lines.line(first)) {
    for (int k = 0; k < count; ++k) {
      const PlanarView& view = views[first + k];
      const double column = view.per_x * double(x) + view.per_y * double(y) + view.first_column;
      whole[k] = float(std::floor(column));
      rest[k] = float(column - whole[k]);
      per_x[k] = float(view.per_x);
      per_y[k] = float(view.per_y);
      starts[k] = std::int32_t(k * lines.line_floats());
    }
  }

  /// The cells of view k's line that the tile projects onto.
  [[nodiscard]] Range shadow(Index k, Index length) const {
    constexpr float half = 0.5F * (planar_tile_side - 1);
    const float middle = whole[k] + rest[k] + half * (per_x[k] + per_y[k]);
    const float reach = half * (std::abs(per_x[k]) + std::abs(per_y[k]));
    const auto cell = [&](float place) { return Index(std::clamp(place, 0.0F, float(length))); };
    return {cell(middle - reach), cell(middle + reach + 2)};
  }

  Index count;
  const float* cells;
  HWY_ALIGN float whole[CellTaps::most]{};
  HWY_ALIGN float rest[CellTaps::most]{};
  HWY_ALIGN float per_x[CellTaps::most]{};
  HWY_ALIGN float per_y[CellTaps::most]{};
  HWY_ALIGN std::int32_t starts[CellTaps::most]{};
};

template <int N>
struct TileSum {
  static constexpr int width = N * lanes;
  static constexpr int side = planar_tile_side;
  static constexpr int voxels = side * side;

  /// A square of voxels with this side reads few enough cells to keep them in the L1 cache.
  static constexpr int patch = 4;
  static constexpr int patches = voxels / (patch * patch);
  static_assert(patches == CellTaps::most, "each patch prefetches one of the next views");

  static void run(const CellLines& lines, std::span<const PlanarView> views, Index x, Index y,
                  Index slices, float* sums) {
    HWY_ALIGN float cells[voxels * width]{};
    TileViews next(lines, views, 0, x, y);
    for (Index first = 0; first < std::ssize(views); first += CellTaps::most) {
      const TileViews some = next;
      // After this tile's last views, the next tile's first views are prefetched.
      const bool last = first + CellTaps::most >= std::ssize(views);
      next = TileViews(lines, views, last ? 0 : first + CellTaps::most, last ? x + side : x, y);
      for (int k = 0; k < patches; ++k) {
        const int row = k / (side / patch);
        const int column =
            row % 2 == 0 ? k % (side / patch) : side / patch - 1 - k % (side / patch);
        const Range ahead = k < next.count ? next.shadow(k, lines.length) : Range{};
        // The sums are needed after the last views, and have long since left the caches.
        for (Index z = k; last && z < slices; z += patches) prefetch(sums + z * voxels, voxels);
        add_patch(some, lines.length, column * patch, row * patch, cells,
                  next.cells + next.starts[k], ahead);
      }
    }
    transpose<true>(cells, width, voxels, slices, sums, voxels);
  }

  /// Adds the views to one square of voxels, and meanwhile prefetches the cells `ahead` of another
  /// line.
  static HWY_INLINE void add_patch(const TileViews& views, Index length, int left, int top,
                                   float* cells, const float* line_ahead, Range ahead) {
    CellTaps taps[patch * patch];
    for (int first = 0; first < views.count; first += lanes) {
      const auto load = [&](const float* values) HWY_ATTR { return hn::Load(df, values + first); };
      for (int k = 0; k < patch * patch; ++k) {
        const int x = left + k % patch;
        const int y = top + k / patch;
        const Floats in_row = hn::MulAdd(load(views.per_y), broadcast(float(y)), load(views.rest));
        taps[k].set(first, load(views.whole),
                    hn::MulAdd(load(views.per_x), broadcast(float(x)), in_row),
                    broadcast(float(length)), hn::Load(di, views.starts + first), width);
      }
    }
    for (int k = 0; k < patch * patch; ++k) {
      for (int twice = 0; twice < 2 && !ahead.empty(); ++twice) {
        prefetch(line_ahead + width * ahead.begin++, width);
      }
      const int voxel = (top + k / patch) * side + left + k % patch;
      gather<N>(views.cells, taps[k], {0, views.count}, cells + voxel * width);
    }
  }
};

void backproject_planar(const CellLines& lines, std::span<const PlanarView> views, Index x, Index y,
                        Index slices, float* sums) {
  run_for_width<TileSum>(lines.width, lines, views, x, y, slices, sums);
}

}  // namespace conebeam::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
