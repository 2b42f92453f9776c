#pragma once

#include "views/stack.hpp"

namespace conebeam::kernels {

/// The mean over one bin of pixels. For intensities it is the transmission that one large pixel
/// would have measured, Σ (I − dark) / Σ (flat − dark).
///
/// A bad pixel could not be told any more once it was mixed with good ones, so it is mended first,
/// from the nearest good ones in its row. If there are none within `reach`, as in a dead row, it is
/// left out. A pixel that merely reads below its dark level is noisy and not bad: it stays, or the
/// mean would be too bright.
struct BinMean {
  static constexpr int reach = 4;

  Stack in;
  int bin_columns, bin_rows;

  struct Reading {
    float signal;
    float beam;  ///< 1 for line integrals.
  };

  /// Whether the pixel is good.
  template <class Row>
  CONEBEAM_HOST_DEVICE static bool read(const Row& row, int x, Reading& reading) {
    const float sample = row.samples[x];
    reading = {row.dark ? sample - row.dark[x] : sample, row.gain ? 1 / row.gain[x] : 1};
    if (row.gain && !(sample > 0 && row.gain[x] > 0)) return false;
    return is_good(reading.signal) &&
           !(row.outliers && is_outlier(&row, x, line_integral(&row, x)));
  }

  /// A reading of zeros if the pixel cannot be mended.
  template <class Row>
  CONEBEAM_HOST_DEVICE static Reading mended(const Row& row, int x) {
    float ratio = 0;
    float beam = 0;
    float weights = 0;
    int sides = 0;
    for (int way = -1; way <= 1; way += 2) {
      for (int d = 1; d <= reach && x + way * d >= 0 && x + way * d < row.columns; ++d) {
        Reading good{};
        if (!read(row, x + way * d, good)) continue;
        ratio += good.signal / good.beam / float(d);
        beam += good.beam / float(d);
        weights += 1 / float(d);
        ++sides;
        break;
      }
    }
    return sides == 0 ? Reading{0, 0} : Reading{ratio * beam / (weights * weights), beam / weights};
  }

  /// NaN if nothing is left of the bin. The bad pixels are counted if the stack has room for that.
  CONEBEAM_HOST_DEVICE float operator()(Element e) const {
    Reading sum{0, 0};
    for (int y = e.y * bin_rows; y < (e.y + 1) * bin_rows; ++y) {
      const auto row = in.row(y, e.z);
      for (int x = e.x * bin_columns; x < (e.x + 1) * bin_columns; ++x) {
        Reading reading{};
        if (!read(row, x, reading)) {
          reading = mended(row, x);
          if (in.bad_pixels) add_atomically(in.bad_pixels[y], 1);
        }
        sum = {sum.signal + reading.signal, sum.beam + reading.beam};
      }
    }
    return sum.signal / sum.beam;
  }
};

/// The line integral of each bin.
struct BinPixels {
  BinMean mean;
  float* out;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const Stack& in = mean.in;
    out[e.at] = in.gain ? -std::log(mean(e) * in.lights[in.views[e.z]].gain) : mean(e);
  }
};

using binning_list = KernelList<BinPixels>;

}  // namespace conebeam::kernels
