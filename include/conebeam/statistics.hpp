#pragma once

#include <array>
#include <optional>
#include <vector>

#include "conebeam/images.hpp"
#include "conebeam/processor.hpp"
#include "conebeam/types.hpp"

namespace conebeam {

struct StatisticsOptions {
  std::optional<std::array<Range, 3>> box;  ///< Only these voxels, along x, y and z.
  std::optional<VolumeSource> mask;         ///< Only where this is not 0.
  std::optional<VolumeSource> against;      ///< The truth, to compare with.
  Index bins = 0;                           ///< The number of histogram bins, at most 65536.
  /// The range of the histogram. Default: from the least value to the greatest.
  std::optional<Interval> range;
  std::vector<double> percentiles;  ///< Each from 0 to 100.
};

struct Comparison {
  double rmse = 0;
  double max_error = 0;
  double psnr = 0;  ///< In dB, with the truth's own range as the peak.
  /// The number of voxels that are left out because the truth is not finite there.
  Index non_finite = 0;
};

/// Statistics of a volume's finite values. If there are none, the sum is 0 and the other measures
/// are NaN.
struct Statistics {
  Size3 size{};
  double min = 0;
  double max = 0;
  double mean = 0;
  double deviation = 0;  ///< The population standard deviation, whose variance divides by `count`.
  double sum = 0;        ///< Exact for 8- and 16-bit integers, up to 2⁵³.
  Index non_finite = 0;
  Index count = 0;

  /// The counts in bins of equal width. The last bin includes its upper edge.
  std::vector<Index> histogram;
  Interval histogram_range;
  std::vector<double> percentiles;  ///< Exact, and interpolated linearly between two values.
  std::optional<Comparison> comparison;
};

/// Computes the statistics slab by slab. The volume is read once, or twice if a histogram or
/// percentiles are wanted.
Statistics statistics(const VolumeSource& volume, const StatisticsOptions& options = {},
                      const Processor& processor = Processor());

Statistics statistics(const ImageStack& images);

}  // namespace conebeam
