#pragma once

#include "views/stack.hpp"

namespace conebeam::kernels {

/// The flat and dark images summed over one bin, so that most bins need no per-pixel tables.
struct BinExposure {
  float beam;   ///< Σ (flat − dark).
  float dark;   ///< Σ dark.
  float floor;  ///< Readings above this are good. It is infinite if the bin has a dead pixel.
};

/// The mean over one bin of pixels. For intensities it is the transmission that one large pixel
/// would have measured, Σ (I − dark) / Σ (flat − dark).
///
/// A bad pixel cannot be detected once it is averaged with good ones, so it is mended first, from
/// the nearest good pixels in its row. If there are none within `reach`, as in a dead row, it is
/// left out.
struct BinMean {
  static constexpr int reach = 6;

  Stack in;
  int bin_columns, bin_rows;
  int bins;                      ///< The number of bins in a row.
  const BinExposure* exposures;  ///< For each bin of the band. Null for line integrals.

  struct Reading {
    float signal;
    float beam;  ///< 1 for line integrals.
  };

  using Row = MeasuredRow<AnySamples, float, true>;

  /// Whether a pixel lies in a photon-starved region, where a reading of zero is plausible. Its
  /// neighbours then jump up and down by a large part of their values. Mending such a pixel would
  /// make its bin too bright.
  CONEBEAM_HOST_DEVICE static bool is_starved(const Row& row, int x) {
    int rises = 0;
    int falls = 0;
    float last = NAN;
    for (int c = x - reach; c <= x + reach; ++c) {
      if (c == x || c < 0 || c >= row.columns) continue;
      const float next = transmission(&row, c);
      const float jump = 0.4F * fmax(fabs(last), fabs(next));
      rises += int(next - last > jump);
      falls += int(last - next > jump);
      last = next;
    }
    return rises >= 2 && falls >= 2;
  }

  /// Returns whether the pixel is good.
  CONEBEAM_HOST_DEVICE static bool read(const Row& row, int x, Reading& reading) {
    reading = {row.samples[x] - (row.dark ? row.dark[x] : 0), row.gain ? 1 / row.gain[x] : 1};
    if (!is_good(reading.signal) || is_outlier(&row, x)) return false;
    return !row.gain || (row.gain[x] > 0 && (reading.signal > 0 || is_starved(row, x)));
  }

  /// Interpolates between the nearest good pixels. It gives zeros if there are none.
  CONEBEAM_HOST_DEVICE static Reading mended(const Row& row, int x) {
    float ratio = 0;
    float beam = 0;
    float weights = 0;
    for (int way = -1; way <= 1; way += 2) {
      for (int d = 1; d <= reach && x + way * d >= 0 && x + way * d < row.columns; ++d) {
        Reading good{};
        if (!read(row, x + way * d, good)) continue;
        ratio += good.signal / good.beam / float(d);
        beam += good.beam / float(d);
        weights += 1 / float(d);
        break;
      }
    }
    return weights > 0 ? Reading{ratio * beam / (weights * weights), beam / weights} : Reading{};
  }

  /// The mean of a bin with its bad pixels mended, or NaN if no pixel is usable. Bad pixels are
  /// counted if the stack has counters.
  [[nodiscard]] CONEBEAM_HOST_DEVICE float mending_mean(Element e) const {
    Reading sum{};
    for (int y = e.y * bin_rows; y < (e.y + 1) * bin_rows; ++y) {
      const Row row = in.row(y, e.z);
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

  /// Whether a bin may hold a speck, or a pixel that the survey of outliers has marked with NaN.
  template <class Sample>
  [[nodiscard]] CONEBEAM_HOST_DEVICE bool may_hold_outlier(Element e) const {
    for (int y = e.y * bin_rows; y < (e.y + 1) * bin_rows; ++y) {
      const auto row = in.row_of<Sample>(y, e.z);
      const float* marks = row.gain ? row.gain : row.dark;
      for (int x = e.x * bin_columns; x < (e.x + 1) * bin_columns; ++x) {
        if (may_be_outlier(&row, x) || (marks && !is_good(marks[x]))) return true;
      }
    }
    return false;
  }

  /// The fast path of mending_mean(), for a bin whose pixels are all certainly good. For any other
  /// bin, the result is not finite.
  template <class Sample>
  [[nodiscard]] CONEBEAM_HOST_DEVICE float plain_mean(Element e) const {
    if (in.outliers && may_hold_outlier<Sample>(e)) return NAN;
    const Sample* row = static_cast<const Sample*>(in.samples.first) +
                        in.at(e.x * bin_columns, e.y * bin_rows, e.z);
    std::conditional_t<std::is_integral_v<Sample>, Index, double> sum = 0;
    Sample least = row[0];
    for (int y = 0; y < bin_rows; ++y, row += in.columns) {
      for (int x = 0; x < bin_columns; ++x) {
        sum += row[x];
        least = row[x] < least ? row[x] : least;
      }
    }
    if (!exposures) return float(sum) / float(bin_columns * bin_rows);
    const BinExposure own = exposures[Index{e.y} * bins + e.x];
    return float(least) > own.floor ? float(double(sum) - own.dark) / own.beam : NAN;
  }

  CONEBEAM_HOST_DEVICE float operator()(Element e) const {
    const float mean =
        in.samples.type == SampleType::uint16 ? plain_mean<std::uint16_t>(e) : plain_mean<float>(e);
    return is_good(mean) ? mean : mending_mean(e);
  }
};

/// The line integral of each bin.
struct BinPixels {
  BinMean mean;
  float* out;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const Stack& in = mean.in;
    const float value = mean(e);
    out[e.at] = in.gain ? -std::log(value * in.lights[in.views[e.z]].gain) : value;
  }
};

using binning_list = KernelList<BinPixels>;

}  // namespace conebeam::kernels
