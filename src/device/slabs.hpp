#pragma once

// Operations on a run of a volume's slices, as devices take them.

#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <vector>

#include "conebeam/types.hpp"
#include "device/host_device.hpp"

namespace conebeam {

/// The index whose value stands at i, if a line of n goes on as its own mirror image.
CONEBEAM_HOST_DEVICE inline int reflect(int i, int n) {
  if (unsigned(i) < unsigned(n)) return i;
  const int folded = (i < 0 ? -1 - i : i) % (2 * n);
  return folded < n ? folded : 2 * n - 1 - folded;
}

/// The input holds some slices, and the output gets those that are wanted.
struct Layers {
  int width, height, depth;  ///< Of the whole volume.
  Range held;
  Range wanted;

  [[nodiscard]] constexpr Index slice() const { return Index{width} * height; }
  [[nodiscard]] Size3 box() const { return {width, height, wanted.size()}; }

  /// Where a line starts in the input, for any y and z.
  [[nodiscard]] CONEBEAM_HOST_DEVICE Index line(int y, int z) const {
    return (reflect(z, depth) - held.begin) * slice() + Index{reflect(y, height)} * width;
  }
};

/// 2 · radius + 1 weights, which are symmetric and sum to 1.
struct Taps {
  int radius = 0;
  std::vector<float> weights;  ///< Empty for a mean.

  [[nodiscard]] bool is_mean() const { return weights.empty(); }
  [[nodiscard]] int count() const { return 2 * radius + 1; }
};

/// Along x, y and z.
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

/// Drops the least and the greatest of the first `size` values, and takes in one more, until the
/// median is the second of three. Recursion keeps all indices constant, and so values in registers.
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

/// The median of `count` values, given by next(). It keeps just over half of them, of which neither
/// extreme can be it. T may be a vector.
template <int count, class T, class Next>
[[gnu::always_inline]] CONEBEAM_HOST_DEVICE inline void median_of(const Next& next, T& median) {
  constexpr int kept = count / 2 + 2;
  T values[kept]{};
  CONEBEAM_UNROLL
  for (int k = 0; k < kept; ++k) next(k, values[k]);
  drop_extremes<kept>(values, next);
  median = values[1];
}

/// Some of the values of whole slices.
struct Selection {
  const float* values;
  Index count;
  const float* minus = nullptr;  ///< Taken off them, if it is there.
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

/// Of finite values. Squares are taken about the mean, since the sum of squares less the squared
/// sum cancels when the deviation is small beside the mean.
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

/// An integer that is in the same order as the float.
CONEBEAM_HOST_DEVICE inline std::uint32_t key_of(float value) {
  std::uint32_t bits = 0;
  std::memcpy(&bits, &value, sizeof(bits));
  return (bits >> 31) != 0 ? ~bits : bits | 0x8000'0000U;
}

/// Puts finite values into bins: equal ones, or by half of their key.
struct HistogramBins {
  enum Kind { equal, upper_half, lower_half };
  static constexpr int key_bins = 1 << 16;

  Kind kind;
  int bins = key_bins;
  double low = 0;
  double high = 0;
  std::uint32_t upper = 0;  ///< For `lower_half`: only keys with this upper half count.

  /// −1 for none.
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
