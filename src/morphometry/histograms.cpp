#include "morphometry/histograms.hpp"

#include <tbb/combinable.h>
#include <tbb/parallel_for.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "conebeam/error.hpp"
#include "conebeam/statistics.hpp"
#include "support/cancel.hpp"

namespace conebeam::morphometry {
namespace {

/// Class 0 has no gradient. The others step through the squared gradient in half octaves.
constexpr int steepness_classes = 128;

int steepness_class(float square) {
  constexpr int first = 2 * (127 - 56);  // The bits of 2⁻⁵⁶, shifted as below.
  return square == 0 ? 0
                     : std::clamp(int(std::bit_cast<std::uint32_t>(square) >> 22) - first, 1,
                                  steepness_classes - 1);
}

/// The span of the values, without a few wild voxels that would squeeze all others into one bin.
Interval usual_range(const VolumeSource& volume, const Processor& processor) {
  const Statistics values = statistics(volume, {.percentiles = {0.001, 99.999}}, processor);
  if (!(values.min < values.max)) {
    throw InputError(volume.name + " has only one value, so it shows no two materials");
  }
  Interval range{values.percentiles[0], values.percentiles[1]};
  if (range.low == range.high) range = {values.min, values.max};
  const double margin = 0.05 * (range.high - range.low);
  return {range.low - margin, range.high + margin};
}

/// Counts row y of the middle one of three slices, as [steepness class][bin]. The gradient is
/// Prewitt's, which averages much of the noise away.
void count_row(const std::array<std::vector<float>, 3>& slices, Size3 size, Index y, Interval range,
               std::vector<Index>& counts) {
  const Index width = size[0];
  // The sum of the nine rows around this one and their differences along y and z, each with its
  // ends repeated.
  std::array<std::vector<float>, 3> parts;
  parts.fill(std::vector<float>(width + 2));
  auto& [sum, along_y, along_z] = parts;
  const auto row = [&](int dy, int dz) {
    return &slices[dz + 1][std::clamp<Index>(y + dy, 0, size[1] - 1) * width];
  };
  for (const int k : {-1, 0, 1}) {
    const float *south = row(-1, k), *middle = row(0, k), *north = row(1, k), *below = row(k, -1),
                *above = row(k, 1);
    for (Index x = 0; x < width; ++x) sum[x + 1] += south[x] + middle[x] + north[x];
    for (Index x = 0; x < width; ++x) along_y[x + 1] += north[x] - south[x];
    for (Index x = 0; x < width; ++x) along_z[x + 1] += above[x] - below[x];
  }
  for (std::vector<float>& part : parts) {
    part.front() = part[1];
    part.back() = part[width];
  }
  const auto scale = float(1 / (range.high - range.low));
  const float* const values = row(0, 0);
  for (Index x = 0; x < width; ++x) {
    const float gx = scale * (sum[x + 2] - sum[x]);
    const float gy = scale * (along_y[x] + along_y[x + 1] + along_y[x + 2]);
    const float gz = scale * (along_z[x] + along_z[x + 1] + along_z[x + 2]);
    const float bin = (values[x] - float(range.low)) * scale * histogram_bins;
    if (bin >= 0 && bin < histogram_bins)
      ++counts[steepness_class(gx * gx + gy * gy + gz * gz) * histogram_bins + Index(bin)];
  }
}

std::vector<Index> count_volume(const VolumeSource& volume, Interval range) {
  const Size3 size = volume.grid().size;
  std::vector<Index> all(steepness_classes * histogram_bins);
  tbb::combinable<std::vector<Index>> shares([empty = all] { return empty; });
  std::array<std::vector<float>, 3> slices;
  slices[0].resize(volume.grid().slice_voxels());
  volume.read(0, slices[0]);
  slices[2] = slices[1] = slices[0];
  for (Index z = 0; z < size[2]; ++z) {
    check_cancelled();
    std::ranges::rotate(slices, slices.begin() + 1);
    volume.read(std::min(z + 1, size[2] - 1), slices[2]);
    tbb::parallel_for(Index{0}, size[1],
                      [&](Index y) { count_row(slices, size, y, range, shares.local()); });
  }
  shares.combine_each([&](const std::vector<Index>& share) {
    std::ranges::transform(all, share, all.begin(), std::plus());
  });
  return all;
}

}  // namespace

Histograms histograms_of(const VolumeSource& volume, const Processor& processor) {
  const std::vector<Index> empty(histogram_bins);
  Histograms histograms{usual_range(volume, processor), empty, empty, empty};
  const std::vector<Index> counts = count_volume(volume, histograms.range);
  Index wanted = std::accumulate(counts.begin() + histogram_bins, counts.end(), Index{0}) / 2;
  for (int k = 0; k < steepness_classes; ++k) {
    const auto own = std::span(counts).subspan(k * histogram_bins, histogram_bins);
    std::vector<Index>& into = k == 0       ? histograms.constant
                               : wanted > 0 ? histograms.flat
                                            : histograms.steep;
    std::ranges::transform(into, own, into.begin(), std::plus());
    if (k > 0) wanted -= std::accumulate(own.begin(), own.end(), Index{0});
  }
  return histograms;
}

}  // namespace conebeam::morphometry
