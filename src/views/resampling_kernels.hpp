#pragma once

#include "views/stack.hpp"

namespace conebeam::kernels {

/// A column and a row, which need not be whole.
struct DetectorPlace {
  float u, v;
};

/// Maps a pixel of a virtual flat detector to the point where its ray meets the real detector.
struct PixelMap {
  struct Form {
    float per_x, per_y, offset;

    CONEBEAM_HOST_DEVICE float operator()(float x, float y) const {
      return per_x * x + (per_y * y + offset);
    }
  };

  /// For a flat detector, the point is (across, along) / away. For a curved detector, these are the
  /// ray's components around, along and towards the cylinder, in units of its radius.
  Form across, along, away;
  bool curved = false;
  float source_across = 0, source_away = 0;  ///< The source, relative to the cylinder's axis.
  Form column{}, row{};  ///< Linear in the angle and the height on the cylinder.

  CONEBEAM_HOST_DEVICE DetectorPlace operator()(float x, float y) const {
    const float a = across(x, y);
    const float c = away(x, y);
    if (!curved) return {a / c, along(x, y) / c};
    // The ray leaves the cylinder at the greater root of |source + t · ray|² = 1.
    const float inverse = 1 / (a * a + c * c);
    const float b = (source_across * a + source_away * c) * inverse;
    const float inside = 1 - source_across * source_across - source_away * source_away;
    const float t = std::sqrt(b * b + inside * inverse) - b;
    const float angle = std::atan2(source_across + t * a, source_away + t * c);
    const float height = t * along(x, y);
    return {column(angle, height), row(angle, height)};
  }
};

/// The six pixels around a position, and their weights in the natural cubic spline through them.
/// Four pixels would either blur, or raise the middle of a small ball by 2%. Beyond either end of
/// the detector, the last pixel is repeated.
struct SplineTaps {
  static constexpr int count = 6;
  int pixels[count];
  float weights[count];

  CONEBEAM_HOST_DEVICE SplineTaps(float place, int length) {
    const auto last = float(length - 1);
    const float within = place > 0 ? (place < last ? place : last) : 0;
    const auto whole = int(within);
    for (int k = 0; k < count; ++k) {
      const int pixel = whole + k - 2;
      pixels[k] = pixel > 0 ? (pixel < length ? pixel : length - 1) : 0;
    }
    // The weights of the three pixels on one side, of which the nearest is t away.
    const auto weigh = [&](float t, int nearest, int way) {
      constexpr float part = 1.0F / 209;
      weights[nearest] = ((247 * part * t - 453 * part) * t - 3 * part) * t + 1;
      weights[nearest + 2 * way] = ((19 * part * t - 45 * part) * t + 26 * part) * t;
      weights[nearest + way] = -6 * weights[nearest + 2 * way];
    };
    weigh(within - float(whole), 2, -1);
    weigh(float(whole + 1) - within, 3, 1);
  }

  [[nodiscard]] CONEBEAM_HOST_DEVICE float weight_of(int pixel) const {
    float sum = 0;
    for (int k = 0; k < count; ++k) sum += pixels[k] == pixel ? weights[k] : 0;
    return sum;
  }
};

/// What a virtual detector shows beyond the real one's first and last columns. The object usually
/// continues beyond the first and last rows, so those rows are always repeated. That keeps a false
/// edge out of the filter.
enum class BeyondColumns { air, repeated };

CONEBEAM_HOST_DEVICE inline bool is_air(BeyondColumns beyond, float u, int columns) {
  return beyond == BeyondColumns::air && !(u > -0.5F && u < float(columns) - 0.5F);
}

/// Resamples views onto a virtual detector.
struct ResampleRows {
  Stack in;              ///< It holds float line integrals.
  const PixelMap* maps;  ///< For every view of the scan.
  BeyondColumns beyond;
  int first_row;
  float* out;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const auto [u, v] = maps[in.views[e.z]](float(e.x), float(first_row + e.y));
    float sum = 0;
    if (!is_air(beyond, u, in.columns)) {
      const SplineTaps across(u, in.columns);
      const SplineTaps down(v - float(in.rows.begin), int(in.rows.size()));
      for (int j = 0; j < SplineTaps::count; ++j) {
        const float* row =
            static_cast<const float*>(in.samples.first) + in.at(0, down.pixels[j], e.z);
        float in_row = 0;
        for (int i = 0; i < SplineTaps::count; ++i)
          in_row += across.weights[i] * row[across.pixels[i]];
        sum += down.weights[j] * in_row;
      }
    }
    out[e.at] = sum;
  }
};

using resampling_list = KernelList<ResampleRows>;

}  // namespace conebeam::kernels
