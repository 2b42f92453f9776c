// Convolutions, medians and moments. These are plain loops over many lines at once, which the
// compiler vectorises for each instruction set.

HWY_BEFORE_NAMESPACE();
namespace conebeam::cpu::HWY_NAMESPACE {

void convolve_lines(const Taps& taps, const float* __restrict in, Index length,
                    float* __restrict out) {
  if (taps.is_mean()) {
    double sums[bundle_lines]{};
    for (Index k = 0; k < taps.count() - 1; ++k) {
      for (int i = 0; i < bundle_lines; ++i) sums[i] += in[k * bundle_lines + i];
    }
    const double share = 1.0 / taps.count();
    const float* entering = in + (taps.count() - 1) * bundle_lines;
    for (Index k = 0; k < length * bundle_lines; k += bundle_lines) {
      for (int i = 0; i < bundle_lines; ++i) {
        const double sum = sums[i] + entering[k + i];
        out[k + i] = float(share * sum);
        sums[i] = sum - in[k + i];
      }
    }
    return;
  }
  constexpr int group = std::min(8, bundle_lines / lanes);
  for (Index k = 0; k < length * bundle_lines; k += group * lanes) {
    const float* middle = in + k + taps.radius * bundle_lines;
    Floats sums[group];
    for (int i = 0; i < group; ++i)
      sums[i] = broadcast(taps.weights[taps.radius]) * hn::Load(df, middle + i * lanes);
    for (Index tap = 1; tap <= taps.radius; ++tap) {
      const Floats weight = broadcast(taps.weights[taps.radius + tap]);
      for (int i = 0; i < group; ++i) {
        const float* own = middle + i * lanes;
        const Floats pair =
            hn::Load(df, own - tap * bundle_lines) + hn::Load(df, own + tap * bundle_lines);
        sums[i] = hn::MulAdd(weight, pair, sums[i]);
      }
    }
    for (int i = 0; i < group; ++i) hn::Store(sums[i], df, out + k + i * lanes);
  }
}

template <int side>
HWY_INLINE void median_line(const float* lines, Index pitch, Index width, float* out) {
  using Vector [[gnu::vector_size(sizeof(float) * lanes)]] = float;
  for (Index x = 0; x < width; x += lanes) {
    Vector median;
    median_of<side * side * side>(
        [&](int k, Vector& value) HWY_ATTR {
          std::memcpy(&value, lines + k / side * pitch + x + k % side, sizeof(value));
        },
        median);
    std::memcpy(out + x, &median, sizeof(float) * std::min<Index>(lanes, width - x));
  }
}

void median(int side, const float* lines, Index pitch, Index width, float* out) {
  side == 3 ? median_line<3>(lines, pitch, width, out) : median_line<5>(lines, pitch, width, out);
}

Moments moments_of(const float* values, Index count) {
  constexpr int ways = 32;
  const auto sweep = [&](const auto& take) HWY_ATTR {
    Index k = 0;
    for (; k + ways <= count; k += ways) {
#pragma GCC unroll 1
      for (int i = 0; i < ways; ++i) take(i, values[k + i]);
    }
    for (; k < count; ++k) take(0, values[k]);
  };
  double sums[ways]{};
  double squares[ways]{};
  float least[ways];
  float most[ways];
  std::fill_n(least, ways, INFINITY);
  std::fill_n(most, ways, -INFINITY);
  sweep([&](int i, float value) HWY_ATTR {
    sums[i] += value;
    least[i] = value < least[i] ? value : least[i];
    most[i] = value > most[i] ? value : most[i];
  });
  Moments moments{.count = count,
                  .sum = std::accumulate(sums, sums + ways, 0.0),
                  .min = std::ranges::min(least),
                  .max = std::ranges::max(most)};
  const double mean = moments.mean();
  sweep([&](int i, float value) HWY_ATTR { squares[i] += (value - mean) * (value - mean); });
  moments.squares = std::accumulate(squares, squares + ways, 0.0);
  return moments;
}

}  // namespace conebeam::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
