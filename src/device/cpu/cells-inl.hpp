// The inner loops of all planar kernels. A cell is N vectors, and a tap blends two neighbouring
// cells of a line.

HWY_BEFORE_NAMESPACE();
namespace conebeam::cpu::HWY_NAMESPACE {

/// A cell's sums stay in registers, and the cells that a few taps reach stay in the first cache.
constexpr int most_vectors = std::min(8, int(PlanarKernels::widest_of_all) / lanes);

/// One tap in each of some consecutive lines.
struct CellTaps {
  static constexpr int most = 16;

  /// Sets the taps of a vector of lines, which start at `starts`, to the places whole + rest.
  HWY_INLINE void set(int first, Floats whole, Floats rest, Floats length, Ints starts, int width) {
    const Floats below = hn::Floor(rest);
    // As integers, not even a NaN can lead outside the line.
    const Ints place =
        hn::Clamp(truncate(whole + below), hn::Set(di, -int(CellLines::border)), truncate(length));
    hn::Store(place * hn::Set(di, width) + starts, di, offsets + first);
    hn::Store(rest - below, df, upper + first);
    hn::Store(all(1) - (rest - below), df, lower + first);
  }

  HWY_ALIGN std::int32_t offsets[most];  ///< Of the lower cell, in floats.
  HWY_ALIGN float lower[most];           ///< The weights of the two cells.
  HWY_ALIGN float upper[most];
};

/// cell += Σ taps. Both pointers are aligned.
template <int N>
HWY_INLINE void gather(const float* lines, const CellTaps& taps, Range some, float* cell) {
  // Eight sums at once hide the latency of a multiply-add, so a narrow cell keeps two of each.
  constexpr int second = N <= 4 ? N : 0;
  Floats sums[N + second];
  for (int k = 0; k < N + second; ++k) sums[k] = k < N ? hn::Load(df, cell + k * lanes) : all(0);
#pragma GCC unroll 8
  for (Index tap = some.begin; tap < some.end; ++tap) {
    const float* pair = lines + taps.offsets[tap];
    const Floats lower = all(taps.lower[tap]);
    const Floats upper = all(taps.upper[tap]);
    for (int k = 0; k < N; ++k)
      sums[k] = hn::MulAdd(lower, hn::Load(df, pair + k * lanes), sums[k]);
    for (int k = 0; k < N; ++k) {
      sums[k + second] = hn::MulAdd(upper, hn::Load(df, pair + (N + k) * lanes), sums[k + second]);
    }
  }
  for (int k = 0; k < N; ++k) {
    hn::Store(second > 0 ? sums[k] + sums[k + second] : sums[k], df, cell + k * lanes);
  }
}

/// The transpose of gather().
template <int N>
HWY_INLINE void scatter(const float* cell, const CellTaps& taps, Range some, float* lines) {
  Floats values[N];
  for (int k = 0; k < N; ++k) values[k] = hn::Load(df, cell + k * lanes);
  for (Index tap = some.begin; tap < some.end; ++tap) {
    float* pair = lines + taps.offsets[tap];
    const Floats weights[2]{all(taps.lower[tap]), all(taps.upper[tap])};
    for (int k = 0; k < 2 * N; ++k) {
      float* at = pair + k * lanes;
      hn::Store(hn::MulAdd(weights[k / N], values[k % N], hn::Load(df, at)), df, at);
    }
  }
}

/// Into the second cache, since the first is full of cells that are in use.
HWY_INLINE void prefetch(const float* floats, int count) {
  constexpr int cache_line = 16;
  for (int k = 0; k < count; k += cache_line) __builtin_prefetch(floats + k, 0, 2);
}

/// Calls Kernel<N>::run(), for cells of `width` floats.
template <template <int> class Kernel, int N = most_vectors, class... Arguments>
void run_for_width(Index width, const Arguments&... arguments) {
  if constexpr (N > 1) {
    if (width < N * lanes) return run_for_width<Kernel, N - 1>(width, arguments...);
  }
  Kernel<N>::run(arguments...);
}

}  // namespace conebeam::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
