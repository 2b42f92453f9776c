// The back-projector for Path::general. A vector holds neighbouring voxels of one slice, so even a
// single slice fills it, and each lane fetches its own pixels.

HWY_BEFORE_NAMESPACE();
namespace conebeam::cpu::HWY_NAMESPACE {

template <bool Helical>
class GeneralLayer {
 public:
  static constexpr int height = 16;
  using Lattice = LatticeIf<Helical, height>;

  /// Adds one view to the layer. It always returns true, since this kernel suits any view.
  bool add(const FilteredBatch& batch, const Pillars& tile, const Box& layer, const LocalView& view,
           const Footprint& next, Lattice& lattice) {
    lattice.evaluate(view.index);
    for (Index slice = 0; slice < layer[2].size(); ++slice) {
      next.prefetch(slice, layer[2].size());
      locate(batch, tile, view, float(slice));
      if constexpr (Helical) {
        for (int p = 0; p < pillars; ++p) weight_[p] *= lattice.pillar(p).at(slice);
      }
      gather(view.pixels, view.pixels + batch.pitch());
      accumulate(sums_[slice]);
    }
    return true;
  }

  /// Adds the layer's sums to those of a tile, which are [z][pillar].
  void add_to(float* sums, Index slices) const {
    for (Index z = 0; z < slices; ++z, sums += pillars) {
      for (int p = 0; p < pillars; ++p) sums[p] += sums_[z][p];
    }
  }

 private:
  HWY_INLINE void locate(const FilteredBatch& batch, const Pillars& tile, LocalView view, float z) {
    for (LocalForm* form : {&view.column, &view.row, &view.depth}) form->constant += z * form->z;
    const Index columns = batch.columns();
    const Index rows = batch.rows();
    const Ints pitch = hn::Set(di, int(batch.pitch()));
    for (int p = 0; p < pillars; p += lanes) {
      const Floats inverse_depth = broadcast(1) / tile.evaluate(view.depth, p);
      const Floats u = tile.evaluate(view.column, p) * inverse_depth;
      const Floats v = tile.evaluate(view.row, p) * inverse_depth;
      const Floats left = hn::Floor(u);
      const Floats top = hn::Floor(v);
      const Ints column = clamp_index(left + broadcast(view.first_column), -2, columns);
      const Ints row = clamp_index(top + broadcast(view.first_row), -2, rows);
      hn::Store(hn::Mul(column, pitch) + row, di, pixel_ + p);
      hn::Store(u - left, df, across_ + p);
      hn::Store(v - top, df, down_ + p);
      hn::Store(inverse_depth * inverse_depth, df, weight_ + p);
    }
  }

  /// Two plain loads of two rows each are faster than four gather instructions, which many
  /// processors run from microcode.
  HWY_INLINE void gather(const float* left, const float* right) {
#pragma GCC unroll 4
    for (int p = 0; p < pillars; ++p) {
      const Index pixel = pixel_[p];
      std::memcpy(left_[p], left + pixel, sizeof left_[p]);
      std::memcpy(right_[p], right + pixel, sizeof right_[p]);
    }
  }

  HWY_INLINE void accumulate(float* sums) {
    for (int p = 0; p < pillars; p += lanes) {
      const auto interpolate = [&](const float* pairs) HWY_ATTR {
        Floats upper;
        Floats lower;
        hn::LoadInterleaved2(df, pairs, upper, lower);
        return lerp(upper, lower, hn::Load(df, down_ + p));
      };
      const Floats value =
          lerp(interpolate(left_[p]), interpolate(right_[p]), hn::Load(df, across_ + p));
      hn::Store(hn::MulAdd(value, hn::Load(df, weight_ + p), hn::Load(df, sums + p)), df, sums + p);
    }
  }

  /// The offset in the view of the upper left of the four pixels.
  HWY_ALIGN PerPillar<std::int32_t> pixel_;
  HWY_ALIGN PerPillar<float> across_;
  HWY_ALIGN PerPillar<float> down_;
  HWY_ALIGN PerPillar<float> weight_;
  HWY_ALIGN PerPillar<float[2]> left_;
  HWY_ALIGN PerPillar<float[2]> right_;
  HWY_ALIGN PerPillar<float> sums_[height]{};
};

}  // namespace conebeam::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
