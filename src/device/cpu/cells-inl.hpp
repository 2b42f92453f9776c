// The inner loops of all planar kernels. A cell (see planar_kernels.hpp) is N vectors, and a tap is
// a linear interpolation between two neighbouring cells of a line.

HWY_BEFORE_NAMESPACE();
namespace conebeam::cpu::HWY_NAMESPACE {

/// The most vectors in a cell. With this many, a cell's sums stay in registers, and the cells that
/// a few taps read stay in the L1 cache.
constexpr int most_vectors = std::min(8, int(PlanarKernels::widest_of_all) / lanes);

/// One tap in each of up to 16 consecutive lines.
struct CellTaps {
  static constexpr int most = 16;

  /// Sets one vector of taps, from tap `first` on, to the positions whole + rest. Their lines begin
  /// at the offsets `starts`.
  HWY_INLINE void set(int first, Floats whole, Floats rest, Floats length, Ints starts, int width) {
    const Floats below = hn::Floor(rest);
    // The position is clamped as an integer, so not even a NaN can lead outside the line.
    const Ints place =
        hn::Clamp(truncate(whole + below), hn::Set(di, -int(CellLines::border)), truncate(length));
    hn::Store(place * hn::Set(di, width) + starts, di, offsets + first);
    hn::Store(rest - below, df, upper + first);
    hn::Store(broadcast(1) - (rest - below), df, lower + first);
  }

  HWY_ALIGN std::int32_t offsets[most];  ///< The offset of the lower cell, in floats.
  HWY_ALIGN float lower[most];           ///< The weights of the two cells.
  HWY_ALIGN float upper[most];
};

/// cell += Σ taps. Both pointers are aligned.
template <int N>
HWY_INLINE void gather(const float* lines, const CellTaps& taps, Range some, float* cell) {
  // Eight independent sums hide the latency of a multiply-add, so a narrow cell keeps two sums for
  // each vector.
  constexpr int second = N <= 4 ? N : 0;
  Floats sums[N + second];
  for (int k = 0; k < N + second; ++k)
    sums[k] = k < N ? hn::Load(df, cell + k * lanes) : broadcast(0);
#pragma GCC unroll 8
  for (Index tap = some.begin; tap < some.end; ++tap) {
    const float* pair = lines + taps.offsets[tap];
    const Floats lower = broadcast(taps.lower[tap]);
    const Floats upper = broadcast(taps.upper[tap]);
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
    const Floats weights[2]{broadcast(taps.lower[tap]), broadcast(taps.upper[tap])};
    for (int k = 0; k < 2 * N; ++k) {
      float* at = pair + k * lanes;
      hn::Store(hn::MulAdd(weights[k / N], values[k % N], hn::Load(df, at)), df, at);
    }
  }
}

/// Prefetches into the L2 cache, since L1 is full of cells that are in use.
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
