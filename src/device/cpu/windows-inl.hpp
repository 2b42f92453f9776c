// The back-projector for Path::upright without a KnotTable. A pillar reads two fixed columns at one
// depth, and its row is linear in z. So each run blends a window of rows from the two columns, and
// permutes the result. This is faster than a table where permutes are cheap, or where few pillars
// would share a table's columns.

HWY_BEFORE_NAMESPACE();
namespace conebeam::cpu::HWY_NAMESPACE {

/// A few consecutive rows of a column, as two vectors that start `Offset` rows apart. Loading and
/// permuting them costs a fraction of a separate load for each lane.
template <int Offset>
struct Window {
  static constexpr int second = Offset;
  static constexpr int rows = Offset + lanes;

  /// Interpolates each lane between `row` and the next.
  static HWY_INLINE Floats interpolate(Floats first, Floats next, Ints row, Floats fraction) {
    if constexpr (Offset == 1) {
      return lerp(permute(first, row), permute(next, row), fraction);
    } else if constexpr (Offset == 0) {
      keep_in_register(first);
      return lerp(permute(first, row), permute(first, row + hn::Set(di, 1)), fraction);
    } else {
      static_assert(Offset == lanes);
      keep_in_register(first);
      keep_in_register(next);
      return lerp(permute(first, next, row), permute(first, next, row + hn::Set(di, 1)), fraction);
    }
  }
};

/// The window for voxels of up to about one pixel. With 16 lanes, giving up one row to halve the
/// loads is worth it.
using NarrowWindow = Window<(lanes < 16 ? 1 : 0)>;

/// A window of twice as many rows, which costs more work.
using WideWindow = Window<lanes>;

/// The sums of a few slices of a tile, which stay in the cache while a batch of views is added. A
/// run fills only as many lanes as one Window can serve, so this kernel suits any size of voxel.
template <class Window, bool Helical>
class WindowLayer {
 public:
  /// The most runs in a layer. A helix may get fewer, because its lattice takes stack memory too.
  static constexpr int most = Helical && lanes > 8 ? 4 : 8;
  using Lattice = LatticeIf<Helical, most * lanes>;

  explicit WindowLayer(int length) : length_(length) {}

  /// Adds one view to the layer. It always returns true, since this kernel suits any view.
  bool add(const FilteredBatch& batch, const Pillars& tile, const Box& layer, const LocalView& view,
           const Footprint& next, Lattice& lattice) {
    lattice.evaluate(view.index);
    const int runs = int(divide_up(layer[2].size(), length_));
    locate(batch, tile, view, runs);
    // Most layers are full. With a constant number of runs, the compiler leaves no branch between
    // them.
    if (runs == most) {
      accumulate(view.pixels, batch.pitch(), most, next, lattice);
    } else {
      accumulate(view.pixels, batch.pitch(), runs, next, lattice);
    }
    return true;
  }

  /// Adds the layer's sums to those of a tile, which are [z][pillar].
  void add_to(float* sums, Index slices) const {
    for (Index z = 0; z < slices; ++z, sums += pillars) {
      for (int p = 0; p < pillars; ++p) sums[p] += sums_[z / length_][p][z % length_];
    }
  }

 private:
  /// The bits of a float in [32, 64) form a fixed-point number, whose whole part and fraction can
  /// be split without conversions.
  static constexpr float bias = 32;
  static constexpr int fraction_bits = 18;
  static_assert(Window::rows <= bias);

  /// Finds each run's window. Here a vector holds neighbouring pillars, so each run costs only one
  /// lane.
  HWY_INLINE void locate(const FilteredBatch& batch, const Pillars& tile, const LocalView& view,
                         int runs) {
    const Index columns = batch.columns();
    const Index rows = batch.rows();
    const Ints pitch = hn::Set(di, int(batch.pitch()));
    const Floats first_row = broadcast(view.first_row);
    for (int p = 0; p < pillars; p += lanes) {
      const Floats inverse_depth = broadcast(1) / tile.evaluate(view.depth, p);
      const Floats u = tile.evaluate(view.column, p) * inverse_depth;
      const Floats left = hn::Floor(u);
      // (1 − f) a + f b = (1 − f) (a + f / (1 − f) b), and the first factor joins the weight.
      const Floats left_share = hn::Max(broadcast(1) - (u - left), broadcast(0x1p-24F));
      hn::Store(left_share * inverse_depth * inverse_depth, df, weight_ + p);
      hn::Store((u - left) / left_share, df, right_ratio_ + p);
      const Ints column =
          hn::Mul(pitch, clamp_index(left + broadcast(view.first_column), -2, columns));

      const Floats step = broadcast(view.row.z) * inverse_depth;
      hn::Store(step, df, row_step_ + p);
      const Floats rise = hn::Min(step * broadcast(float(length_ - 1)), broadcast(0));
      hn::Store(broadcast(bias) - rise, df, first_lane_ + p);
      const Floats run_step = step * broadcast(float(length_));
      const Floats first_top = hn::MulAdd(tile.evaluate(view.row, p), inverse_depth, rise);
#pragma GCC unroll 8
      for (int run = 0; run < most; ++run) {
        if (run == runs) break;
        const Floats top = hn::MulAdd(broadcast(float(run)), run_step, first_top);
        const Floats row = hn::Floor(top);
        hn::Store(top - row, df, top_[run] + p);
        hn::Store(column + clamp_index(row + first_row, -Window::rows, rows), di, window_[run] + p);
      }
    }
  }

  HWY_INLINE void accumulate(const float* pixels, Index pitch, int runs, const Footprint& next,
                             const Lattice& lattice) {
    const Floats z = hn::Min(hn::Iota(df, 0), broadcast(float(length_ - 1)));
    for (int p = 0; p < pillars; ++p) {
      if (p % 8 == 0) next.prefetch(p / 8, pillars / 8);
      const Floats weight = broadcast(weight_[p]);
      const Floats ratio = broadcast(right_ratio_[p]);
      [[maybe_unused]] const auto helical = lattice.pillar(p);
      const Floats below_top = hn::Max(
          hn::MulAdd(z, broadcast(row_step_[p]), broadcast(first_lane_[p])), broadcast(bias));
#pragma GCC unroll 8
      for (int run = 0; run < most; ++run) {
        if (run == runs) break;
        const float* left = pixels + window_[run][p];
        const float* right = left + pitch;
        const Floats first = hn::MulAdd(ratio, hn::LoadU(df, right), hn::LoadU(df, left));
        const Floats second = hn::MulAdd(ratio, hn::LoadU(df, right + Window::second),
                                         hn::LoadU(df, left + Window::second));
        const Floats position = below_top + broadcast(top_[run][p]);
        const Ints bits = hn::BitCast(di, position);
        const Floats whole = hn::BitCast(df, bits & hn::Set(di, -(1 << fraction_bits)));
        Floats value = Window::interpolate(first, second, hn::ShiftRight<fraction_bits>(bits),
                                           position - whole);
        if constexpr (Helical) value = value * helical.run(run * length_);
        hn::Store(hn::MulAdd(weight, value, hn::Load(df, sums_[run][p])), df, sums_[run][p]);
      }
    }
  }

  int length_;  ///< The voxels in a run.
  HWY_ALIGN PerPillar<float> weight_;
  HWY_ALIGN PerPillar<float> right_ratio_;
  HWY_ALIGN PerPillar<float> row_step_;
  /// `bias` plus the rows from a run's topmost voxel down to its first.
  HWY_ALIGN PerPillar<float> first_lane_;
  HWY_ALIGN PerPillar<float> top_[most];  ///< The row of a run's topmost voxel within its window.
  HWY_ALIGN PerPillar<std::int32_t> window_[most];  ///< Where the window starts in the view.

  /// The padding keeps the runs of a pillar out of each other's cache sets.
  HWY_ALIGN float sums_[most][pillars + 4][lanes]{};
};

}  // namespace conebeam::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
