// A table of the pixels that a group of pillars reads, with each slice's pixels in that slice's
// vector lane.
//
// In each slice, the whole group projects to within one row of some row k, which is called that
// slice's knot. Linear interpolation in a column P, at the row k + 2 t with |t| ≤ 1/2, is
//
//     P[k] + 2 max(t, 0) (P[k+1] − P[k]) + 2 min(t, 0) (P[k] − P[k−1]).
//
// Each side has a slope of its own, so that two rows of zeros give exactly zero between them. The
// table holds these three coefficients for each column and slice. Moving values between lanes is
// slow, but it happens only as the table is filled, and all the pillars that read a column share
// that cost.

HWY_BEFORE_NAMESPACE();
namespace conebeam::cpu::HWY_NAMESPACE {

/// The three coefficients of one column for one run, which is a vector of consecutive slices.
struct Knots {
  HWY_ALIGN float value[lanes];
  HWY_ALIGN float rising[lanes];
  HWY_ALIGN float falling[lanes];

  [[nodiscard]] HWY_INLINE Floats at(Floats t) const {
    const Floats ahead = hn::Max(t, hn::Zero(df));
    const Floats line = hn::MulAdd(hn::Load(df, rising), ahead, hn::Load(df, value));
    return hn::MulAdd(hn::Load(df, falling), t - ahead, line);
  }
};

/// In each lane, a pixel with those above and below it.
struct RowTriple {
  Floats above;
  Floats middle;
  Floats below;
};

/// Reads triples that start within a few rows of `top`, by permuting whole vectors.
struct WindowReader {
  static constexpr int rows = permutes_pairs ? 2 * lanes - 2 : lanes;

  HWY_INLINE RowTriple operator()(const float* column) const {
    const auto load = [&](int row) HWY_ATTR {
      Floats window = hn::LoadU(df, column + top + row);
      keep_in_register(window);
      return window;
    };
    if constexpr (permutes_pairs) {
      const Floats first = load(0);
      const Floats second = load(lanes);
      return {permute(first, second, index), permute(first, second, index + hn::Set(di, 1)),
              permute(first, second, index + hn::Set(di, 2))};
    } else {
      return {permute(load(0), index), permute(load(1), index), permute(load(2), index)};
    }
  }

  Index top;
  Ints index;
};

/// Reads triples that start anywhere, by loading four rows for each lane and transposing them.
struct LaneReader {
  HWY_INLINE RowTriple operator()(const float* column) const {
    const Floats a = blocks(df, column, 0);
    const Floats b = blocks(df, column, 1);
    const Floats c = blocks(df, column, 2);
    const Floats d = blocks(df, column, 3);
    const Floats ac = hn::InterleaveLower(df, a, c);
    const Floats bd = hn::InterleaveLower(df, b, d);
    return {hn::InterleaveLower(df, ac, bd), hn::InterleaveUpper(df, ac, bd),
            hn::InterleaveLower(df, hn::InterleaveUpper(df, a, c), hn::InterleaveUpper(df, b, d))};
  }

  /// The four rows of `lane`, then those of `lane` + 4, and so on.
  template <class D>
  HWY_INLINE hn::Vec<D> blocks(D d, const float* column, int lane) const {
    if constexpr (hn::MaxLanes(D()) == 4) {
      return hn::LoadU(d, column + tops[lane]);
    } else {
      const hn::Half<D> half;
      return hn::Combine(d, blocks(half, column, lane + int(hn::MaxLanes(half))),
                         blocks(half, column, lane));
    }
  }

  HWY_ALIGN std::int32_t tops[lanes];
};

template <int Runs>
class KnotTable {
 public:
  /// The runs of one column, which counts from LayerView::first_column. The next column follows.
  using Column = Knots[Runs];
  [[nodiscard]] HWY_INLINE const Column* column(Index index) const { return &knots_[index]; }

  /// Fills one run of some columns. `knot` has a row of the batch in each lane. The table then
  /// gives g² times the view at the row knot + 2 g t. Unless the detector `Leans`, g is taken to be
  /// 1.
  template <bool Leans>
  HWY_INLINE void fill(const FilteredBatch& batch, const float* pixels, Index first_column,
                       Range columns, int run, Floats knot, Floats g) {
    const Ints tops = clamp_index(knot - broadcast(1), -3, batch.rows());
    LaneReader scattered;
    hn::Store(tops, di, scattered.tops);
    const int top = std::min(scattered.tops[0], scattered.tops[lanes - 1]);
    const Ints index = tops - hn::Set(di, top);

    const Floats g2 = Leans ? g * g : broadcast(1);
    const Floats twice_g3 = Leans ? (g + g) * g2 : broadcast(2);
    const Index pitch = batch.pitch();
    const Index begin = std::clamp(-first_column, columns.begin, columns.end);
    const Index end = std::clamp(batch.columns() - first_column, begin, columns.end);
    const auto fill_with = [&](const auto read) HWY_ATTR {
      for (Index c = begin; c < end; ++c) {
        const auto [above, middle, below] = read(pixels + (first_column + c) * pitch);
        Knots& knots = knots_[c][run];
        hn::Store(middle * g2, df, knots.value);
        hn::Store((below - middle) * twice_g3, df, knots.rising);
        hn::Store((middle - above) * twice_g3, df, knots.falling);
      }
    };
    if (hn::AllTrue(di,
                    hn::And(index > hn::Set(di, -1), index < hn::Set(di, WindowReader::rows)))) {
      fill_with(WindowReader{top, index});
    } else {
      fill_with(scattered);
    }
    for (Index c = columns.begin; c < begin; ++c) knots_[c][run] = {};
    for (Index c = end; c < columns.end; ++c) knots_[c][run] = {};
  }

 private:
  alignas(64) Column knots_[most_layer_columns];
};

}  // namespace conebeam::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
