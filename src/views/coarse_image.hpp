#pragma once

// Low-resolution images that represent smooth functions over a detector or any other rectangle.

#include <vector>

#include "conebeam/geometry.hpp"
#include "device/host_device.hpp"

namespace conebeam {

/// One image, in the memory of the device that reads it.
struct CoarseImage {
  const float* values;
  int columns, rows;

  /// The bilinear value at (u, v), where (0, 0) and (1, 1) are the rectangle's corners. Values are
  /// extrapolated linearly out to the rectangle's edge, and are constant beyond it.
  [[nodiscard]] CONEBEAM_HOST_DEVICE float at(float u, float v) const {
    if (columns * rows == 1) return *values;
    const LinearTaps x(u, columns);
    const LinearTaps y(v, rows);
    const auto along = [&](int row) {
      const float* const line = values + Index{row} * columns;
      return x.blend(line[x.first], line[x.second]);
    };
    return y.blend(along(y.first), along(y.second));
  }

  /// Image k of a series that is stored contiguously from this one.
  CONEBEAM_HOST_DEVICE CoarseImage operator[](int k) const {
    return {values + Index{k} * columns * rows, columns, rows};
  }

 private:
  struct LinearTaps {
    CONEBEAM_HOST_DEVICE LinearTaps(float fraction, int count) {
      const float place = (fraction > 0 ? (fraction < 1 ? fraction : 1) : 0) * float(count) - 0.5F;
      second = int(place) + 1 < count ? int(place) + 1 : count - 1;
      first = second > 0 ? second - 1 : 0;
      share = place - float(first);
    }

    [[nodiscard]] CONEBEAM_HOST_DEVICE float blend(float a, float b) const {
      return a + share * (b - a);
    }

    int first, second;
    float share;
  };
};

/// One or more images on the host, as [image][row][column].
struct CoarseImages {
  Detector size;
  std::vector<float> values;

  [[nodiscard]] Index bytes() const { return std::ssize(values) * Index{sizeof(float)}; }

  /// The first image, read from `copy`, which holds a copy of `values` (usually on a device).
  [[nodiscard]] CoarseImage at(const float* copy) const {
    return {copy, int(size.columns), int(size.rows)};
  }

  [[nodiscard]] CoarseImage first() const { return at(values.data()); }
};

}  // namespace conebeam
