// The back-projector for Path::slanted. The rays are oblique to the slices, so pillars share too
// few rows for a KnotTable. The pixels that a layer reads are first copied into a patch, in which
// the four pixels around any point are adjacent. A vector holds neighbouring voxels of one slice,
// and each voxel takes one load.

HWY_BEFORE_NAMESPACE();
namespace conebeam::cpu::HWY_NAMESPACE {

class PatchLayer {
 public:
  static constexpr int height = 32;
  using Lattice = LatticeIf<false, height>;

  /// Returns false, and adds nothing, if the layer covers more pixels than a patch holds.
  bool add(const FilteredBatch& batch, const Pillars& tile, const Box& layer, LocalView view,
           const Footprint& next, Lattice& /*none*/) {
    const Range columns = covered(view.column, view.depth, layer);
    const Range rows = covered(view.row, view.depth, layer);
    const Index left = Index(view.first_column) + columns.begin;
    const Index top = Index(view.first_row) + rows.begin;
    const Index pitch = round_up(rows.size() + 1, lanes);
    if (columns.empty() || columns.size() * pitch > most_pixels) return false;
    if (left + columns.size() < 0 || left >= batch.columns() || top + rows.size() < 0 ||
        top >= batch.rows()) {
      return true;
    }
    fill(batch, view.pixels, {left, left + columns.size()}, {top, top + pitch});

    view.column.subtract(float(columns.begin), view.depth);
    view.row.subtract(float(rows.begin), view.depth);
    const Index slices = layer[2].size();
    for (int p = 0; p < pillars; p += lanes) {
      next.prefetch(p / lanes, pillars / lanes);
      locate(tile, view, p, slices, float(pitch));
      accumulate(p, slices);
    }
    return true;
  }

  /// Adds the layer's sums to those of a tile, which are [z][pillar].
  void add_to(float* sums, Index slices) const {
    for (Index z = 0; z < slices; ++z, sums += pillars) {
      for (int p = 0; p < pillars; ++p) sums[p] += sums_[p / lanes][z][p % lanes];
    }
  }

 private:
  static constexpr Index most_pixels = 6144;

  /// The range of ⌊form / depth⌋ within a layer. The extremes lie at the layer's corners.
  static Range covered(const LocalForm& form, const LocalForm& depth, const Box& layer) {
    constexpr float margin = 0.01F;  // This allows for float32 rounding.
    constexpr float far = 1e6F;
    float low = far;
    float high = -far;
    for (int corner = 0; corner < 8; ++corner) {
      const auto end = [&](int a) { return float(corner >> a & 1) * float(layer[a].size() - 1); };
      const float place = (form.at(end(0), end(1)) + form.z * end(2)) /
                          (depth.at(end(0), end(1)) + depth.z * end(2));
      low = std::min(low, place);
      high = std::max(high, place);
    }
    return {Index(std::floor(std::max(low, -far) - margin)),
            Index(std::floor(std::min(high, far) + margin)) + 1};
  }

  /// Pairs each pixel with the difference to its right neighbour.
  HWY_INLINE void fill(const FilteredBatch& batch, const float* pixels, Range columns, Range rows) {
    const auto column_at = [&](Index c) {
      return pixels + std::clamp<Index>(c, -1, batch.columns()) * batch.pitch();
    };
    for (Index row = rows.begin; row < rows.end; row += lanes) {
      const Index within = std::clamp<Index>(row, -lanes, batch.rows());
      float* out = patch_[row - rows.begin];
      Floats value = hn::LoadU(df, column_at(columns.begin) + within);
      for (Index c = columns.begin; c < columns.end; ++c, out += 2 * rows.size()) {
        const Floats right = hn::LoadU(df, column_at(c + 1) + within);
        hn::StoreInterleaved2(value, right - value, df, out);
        value = right;
      }
    }
  }

  /// Finds where one vector of pillars projects in the patch, in each slice.
  HWY_INLINE void locate(const Pillars& tile, const LocalView& view, int first, Index slices,
                         float pitch) {
    const Floats column = tile.evaluate(view.column, first);
    const Floats row = tile.evaluate(view.row, first);
    const Floats depth = tile.evaluate(view.depth, first);
    const Floats column_step = broadcast(view.column.z);
    const Floats row_step = broadcast(view.row.z);
    const Floats depth_step = broadcast(view.depth.z);
    Floats z = hn::Zero(df);
    for (Index slice = 0; slice < slices; ++slice, z += broadcast(1)) {
      const Floats inverse_depth = broadcast(1) / hn::MulAdd(depth_step, z, depth);
      const Floats u = hn::MulAdd(column_step, z, column) * inverse_depth;
      const Floats v = hn::MulAdd(row_step, z, row) * inverse_depth;
      const Floats left = hn::Floor(u);
      const Floats top = hn::Floor(v);
      hn::Store(truncate(hn::MulAdd(left, broadcast(pitch), top)), di, pixel_[slice]);
      hn::Store(u - left, df, across_[slice]);
      hn::Store(v - top, df, down_[slice]);
      hn::Store(inverse_depth * inverse_depth, df, weight_[slice]);
    }
  }

  HWY_INLINE void accumulate(int first, Index slices) {
    for (Index slice = 0; slice < slices; ++slice) {
      const Floats a = quads(df, pixel_[slice]);
      const Floats b = quads(df, pixel_[slice] + 1);
      const Floats c = quads(df, pixel_[slice] + 2);
      const Floats d = quads(df, pixel_[slice] + 3);
      const auto along_row = [&](Floats ac, Floats bd) HWY_ATTR {
        return hn::MulAdd(hn::InterleaveUpper(df, ac, bd), hn::Load(df, across_[slice]),
                          hn::InterleaveLower(df, ac, bd));
      };
      const Floats upper = along_row(hn::InterleaveLower(df, a, c), hn::InterleaveLower(df, b, d));
      const Floats lower = along_row(hn::InterleaveUpper(df, a, c), hn::InterleaveUpper(df, b, d));
      const Floats value = lerp(upper, lower, hn::Load(df, down_[slice]));
      float* sums = sums_[first / lanes][slice];
      hn::Store(hn::MulAdd(value, hn::Load(df, weight_[slice]), hn::Load(df, sums)), df, sums);
    }
  }

  /// Loads the four floats at pixels[0], then those at pixels[4], and so on.
  template <class D>
  HWY_INLINE hn::Vec<D> quads(D d, const std::int32_t* pixels) const {
    if constexpr (hn::MaxLanes(D()) == 4) {
      return hn::LoadU(d, patch_[*pixels]);
    } else {
      const hn::Half<D> half;
      return hn::Combine(d, quads(half, pixels + hn::MaxLanes(half)), quads(half, pixels));
    }
  }

  HWY_ALIGN float patch_[most_pixels][2];  ///< The patch is stored column by column.
  HWY_ALIGN std::int32_t pixel_[height][lanes];
  HWY_ALIGN float across_[height][lanes];
  HWY_ALIGN float down_[height][lanes];
  HWY_ALIGN float weight_[height][lanes];
  HWY_ALIGN float sums_[pillars / lanes][height][lanes]{};
};

}  // namespace conebeam::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
