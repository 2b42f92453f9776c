#pragma once

// The arguments of the operations on a slab of a volume: convolutions, medians, moments and
// histograms.

#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <vector>

#include "conebeam/types.hpp"
#include "device/host_device.hpp"

namespace conebeam {

/// Maps any index i into a line of n values, which is continued by reflection at both ends.
CONEBEAM_HOST_DEVICE inline int reflect(int i, int n) {
  if (unsigned(i) < unsigned(n)) return i;
  const int folded = (i < 0 ? -1 - i : i) % (2 * n);
  return folded < n ? folded : 2 * n - 1 - folded;
}

/// The slices that a filter works on. Its input has the `held` slices, and its output gets the
/// `wanted` ones.
struct Layers {
  int width, height, depth;  ///< The size of the whole volume.
  Range held;
  Range wanted;

  [[nodiscard]] constexpr Index slice() const { return Index{width} * height; }
  [[nodiscard]] Size3 box() const { return {width, height, wanted.size()}; }

  /// The offset of line (y, z) in the input. Indices outside the volume are reflected into it.
  [[nodiscard]] CONEBEAM_HOST_DEVICE Index line(int y, int z) const {
    return (reflect(z, depth) - held.begin) * slice() + Index{reflect(y, height)} * width;
  }
};

/// A 1D convolution kernel of 2 · radius + 1 weights, which are symmetric and sum to 1.
struct Taps {
  int radius = 0;
  std::vector<float> weights;  ///< Empty for a box filter, whose weights are equal.

  [[nodiscard]] bool is_mean() const { return weights.empty(); }
  [[nodiscard]] int count() const { return 2 * radius + 1; }
};

/// A separable convolution: the taps along x, y and z.
using Convolution = std::array<Taps, 3>;

template <class T>
[[gnu::always_inline]] CONEBEAM_HOST_DEVICE inline void put_in_order(T& low, T& high) {
  const T a = low;
#ifdef __CUDA_ARCH__
  low = fminf(a, high), high = fmaxf(a, high);
#else
  low = a < high ? a : high, high = a > high ? a : high;
#endif
}

/// Drops the smallest and the largest of the first `size` values and reads one more value, until
/// three are left with the median in the middle. Recursion keeps all indices constant, so the
/// values stay in registers.
template <int size, class T, int kept, class Next>
[[gnu::always_inline]] CONEBEAM_HOST_DEVICE inline void drop_extremes(T (&values)[kept],
                                                                      const Next& next) {
  CONEBEAM_UNROLL
  for (int k = 0; k < size / 2; ++k) put_in_order(values[k], values[size - 1 - k]);
  CONEBEAM_UNROLL
  for (int k = 1; k < (size + 1) / 2; ++k) put_in_order(values[0], values[k]);
  CONEBEAM_UNROLL
  for (int k = size / 2; k < size - 1; ++k) put_in_order(values[k], values[size - 1]);
  if constexpr (size > 3) {
    next(2 * kept - size, values[0]);
    drop_extremes<size - 1>(values, next);
  }
}

/// Finds the median of the `count` values that next(index, value) supplies, by forgetful selection:
/// among just over half of the values, neither extreme can be the median. T may be a SIMD vector.
template <int count, class T, class Next>
[[gnu::always_inline]] CONEBEAM_HOST_DEVICE inline void median_of(const Next& next, T& median) {
  constexpr int kept = count / 2 + 2;
  T values[kept]{};
  CONEBEAM_UNROLL
  for (int k = 0; k < kept; ++k) next(k, values[k]);
  drop_extremes<kept>(values, next);
  median = values[1];
}

/// The values that a statistic is taken over: whole slices, optionally limited by a mask or a box.
struct Selection {
  const float* values;
  Index count;
  const float* minus = nullptr;  ///< If not null, this array is subtracted from the values.
  const float* mask = nullptr;
  Index width = 0;  ///< If it is not 0, only some columns and rows of each slice count.
  Index height = 0;
  Range columns;
  Range rows;

  [[nodiscard]] constexpr bool is_plain() const { return !minus && !mask && width == 0; }

  [[nodiscard]] CONEBEAM_HOST_DEVICE bool has(Index k) const {
    if (mask && mask[k] == 0) return false;
    if (width == 0) return true;
    const Index x = k % width;
    const Index y = k / width % height;
    return x >= columns.begin && x < columns.end && y >= rows.begin && y < rows.end;
  }

  CONEBEAM_HOST_DEVICE float operator[](Index k) const {
    return minus ? values[k] - minus[k] : values[k];
  }
};

/// Statistics of the finite values. `squares` is Σ (x − mean)², because Σ x² − (Σ x)² / n loses its
/// digits when the deviation is small beside the mean.
struct Moments {
  Index count = 0;
  Index non_finite = 0;
  double sum = 0;
  double squares = 0;
  float min = INFINITY;
  float max = -INFINITY;

  [[nodiscard]] CONEBEAM_HOST_DEVICE double mean() const { return sum / double(count); }

  /// The pairwise update of Chan, Golub and LeVeque.
  CONEBEAM_HOST_DEVICE Moments& operator+=(const Moments& other) {
    if (count > 0 && other.count > 0) {
      const double shift = other.mean() - mean();
      squares += shift * shift * double(count) * double(other.count) / double(count + other.count);
    }
    count += other.count;
    non_finite += other.non_finite;
    sum += other.sum;
    squares += other.squares;
    min = other.min < min ? other.min : min;
    max = other.max > max ? other.max : max;
    return *this;
  }
};

/// Maps a float to an integer key that sorts in the same order.
CONEBEAM_HOST_DEVICE inline std::uint32_t key_of(float value) {
  std::uint32_t bits = 0;
  std::memcpy(&bits, &value, sizeof(bits));
  return (bits >> 31) != 0 ? ~bits : bits | 0x8000'0000U;
}

/// Assigns finite values to bins. The bins are equal steps from `low` to `high`, or are given by
/// the upper or the lower 16 bits of key_of().
struct HistogramBins {
  enum Kind { equal, upper_half, lower_half };
  static constexpr int key_bins = 1 << 16;

  Kind kind;
  int bins = key_bins;
  double low = 0;
  double high = 0;
  std::uint32_t upper = 0;  ///< For `lower_half`: only keys with this upper half count.

  /// Returns a value's bin, or −1 if it has none.
  CONEBEAM_HOST_DEVICE int operator()(float value) const {
    if (!std::isfinite(value)) return -1;
    if (kind == upper_half) return int(key_of(value) >> 16);
    if (kind == lower_half) return key_of(value) >> 16 == upper ? int(key_of(value) & 0xffff) : -1;
    if (value < low || value > high) return -1;
    const auto bin = int((value - low) * bins / (high - low));
    return bin < bins ? bin : bins - 1;
  }
};

}  // namespace conebeam
