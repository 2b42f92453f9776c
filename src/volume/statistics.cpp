#include "conebeam/statistics.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

#include "conebeam/error.hpp"
#include "volume/operation.hpp"

namespace conebeam {
namespace {

void check(const StatisticsOptions& options, Size3 size) {
  for (int a = 0; a < 3 && options.box; ++a) {
    const Range side = (*options.box)[a];
    if (side.empty() || side.begin < 0 || side.end > size[a]) {
      throw InputError(fmt::format("--box: {} to {} is no part of the {} voxels along {}",
                                   side.begin, side.end, size[a], "xyz"[a]));
    }
  }
  if (options.bins < 0 || options.bins > HistogramBins::key_bins) {
    throw InputError(fmt::format("--histogram takes 1 to 65536 bins, not {}", options.bins));
  }
  if (const auto range = options.range; range && !(options.bins > 0 && range->low < range->high &&
                                                   std::isfinite(range->high - range->low))) {
    throw InputError("--range needs --histogram, and two finite numbers that rise");
  }
  if (options.percentiles.size() > 101 ||
      !std::ranges::all_of(options.percentiles, [](double p) { return p >= 0 && p <= 100; })) {
    throw InputError("--percentiles takes up to 101 numbers from 0 to 100");
  }
}

/// Returns the float that a key stands for. A key is a float's bits, changed so that keys sort in
/// the same order as the floats.
float value_of(std::uint32_t key) {
  return std::bit_cast<float>((key >> 31) != 0 ? key & 0x7fff'ffffU : ~key);
}

/// Returns the bin that holds the value of this rank in sorted order, and changes `rank` to the
/// value's rank within that bin.
std::uint32_t bin_of(const std::vector<Index>& counts, Index& rank) {
  std::uint32_t bin = 0;
  while (bin + 1 < counts.size() && rank >= counts[bin]) rank -= counts[bin++];
  return bin;
}

/// Finds exact order statistics by radix selection in two passes. The first pass counts the upper
/// 16 bits of the values' keys. The second counts the lower 16 bits, within the bins that hold the
/// wanted ranks.
class OrderStatistics {
 public:
  void count_upper(Queue& queue, const Selection& values) {
    upper_.resize(HistogramBins::key_bins);
    queue.tally(values, {HistogramBins::upper_half}, upper_);
  }

  void want(Index rank) { lower_[bin_of(upper_, rank)].resize(HistogramBins::key_bins); }

  void count_lower(Queue& queue, const Selection& values) {
    for (auto& [upper, counts] : lower_) {
      queue.tally(values, {.kind = HistogramBins::lower_half, .upper = upper}, counts);
    }
  }

  double operator[](Index rank) const {
    const std::uint32_t upper = bin_of(upper_, rank);
    return value_of(upper << 16 | bin_of(lower_.at(upper), rank));
  }

 private:
  std::vector<Index> upper_;
  std::map<std::uint32_t, std::vector<Index>> lower_;
};

Comparison compare(const Moments& errors, const Moments& truth) {
  if (errors.count == 0) return {NAN, NAN, NAN, truth.non_finite};
  const double rmse = std::hypot(errors.mean(), std::sqrt(errors.squares / double(errors.count)));
  return {rmse, std::abs(std::max(-errors.min, errors.max)),
          20 * std::log10((double(truth.max) - truth.min) / rmse), truth.non_finite};
}

}  // namespace

Statistics statistics(const VolumeSource& volume, const StatisticsOptions& options,
                      const Processor& processor) {
  const Size3 size = volume.grid().size;
  check(options, size);
  OperationSpec spec{.work = {"statistics"}, .inputs = {&volume}, .light = true};
  if (options.mask) spec.inputs.push_back(&*options.mask);
  if (options.against) spec.inputs.push_back(&*options.against);
  const VolumeOperation operation(processor, std::move(spec));
  Queue& queue = operation.queue();
  const auto for_each_slab = [&](const auto& take) {
    const SlabNeeds needs{.slices = options.box ? std::optional((*options.box)[2]) : std::nullopt};
    operation.stream(needs, [&](const Slab& slab) {
      Selection values{slab.inputs[0], slab.layers.wanted.size() * slab.layers.slice()};
      if (options.mask) values.mask = slab.inputs[1];
      if (const auto& box = options.box) {
        values.width = size[0], values.height = size[1];
        values.columns = (*box)[0], values.rows = (*box)[1];
      }
      take(values, slab.inputs.back());
    });
  };

  Moments all;
  Moments errors;
  Moments truth;
  OrderStatistics ranks;
  for_each_slab([&](Selection values, const float* other) {
    all += queue.measure(values);
    if (!options.percentiles.empty()) ranks.count_upper(queue, values);
    if (!options.against) return;
    values.minus = other;
    errors += queue.measure(values);
    values.values = std::exchange(values.minus, nullptr);
    truth += queue.measure(values);
  });
  const bool any = all.count > 0;
  Statistics result{size,
                    any ? all.min : NAN,
                    any ? all.max : NAN,
                    any ? all.mean() : NAN,
                    any ? std::sqrt(all.squares / double(all.count)) : NAN,
                    all.sum,
                    all.non_finite,
                    all.count};
  if (options.against) result.comparison = compare(errors, truth);
  result.histogram.resize(options.bins);
  result.percentiles.assign(options.percentiles.size(), NAN);
  if (!any || (options.bins == 0 && options.percentiles.empty())) return result;

  const double pad = all.min == all.max ? std::max(0.5, 1e-6 * std::abs(all.max)) : 0;
  const auto [low, high] = result.histogram_range =
      options.range.value_or(Interval{all.min - pad, all.max + pad});
  const auto rank_of = [&](double percent) { return percent / 100 * double(all.count - 1); };
  for (const double percent : options.percentiles) {
    ranks.want(Index(rank_of(percent)));
    ranks.want(Index(std::ceil(rank_of(percent))));
  }
  const HistogramBins bins{HistogramBins::equal, int(options.bins), low, high};
  for_each_slab([&](const Selection& values, const float*) {
    ranks.count_lower(queue, values);
    if (options.bins > 0) queue.tally(values, bins, result.histogram);
  });
  std::ranges::transform(options.percentiles, result.percentiles.begin(), [&](double percent) {
    const double rank = rank_of(percent);
    return std::lerp(ranks[Index(rank)], ranks[Index(std::ceil(rank))], rank - std::floor(rank));
  });
  return result;
}

Statistics statistics(const ImageStack& images) {
  return statistics(
      VolumeSource(std::shared_ptr<const ImageStack>(std::shared_ptr<void>(), &images)));
}

}  // namespace conebeam
