#include "stitch/resample.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "stitch/part.hpp"

namespace conebeam::stitching {
namespace {

/// The four samples about a position along one axis, with the weights of cubic convolution (Keys,
/// IEEE Trans. ASSP 29, 1153, 1981). Linear weights would blur the noise enough to show the seam.
struct Taps {
  std::array<int, 4> at{};
  std::array<float, 4> weight{outside, outside, outside, outside};
  int nearest = -1;  ///< Negative if the position is beyond the samples.
  bool whole = false;

  Taps(double position, Index count) {
    if (position < -0.5 || position >= double(count) - 0.5) return;
    const int before = int(position + 1) - 1;
    const auto t = float(position - before);
    nearest = std::clamp(t < 0.5F ? before : before + 1, 0, int(count) - 1);
    whole = std::abs(position - nearest) < 1e-4;
    if (whole) {
      at.fill(nearest);
      weight = {0, 1, 0, 0};
      return;
    }
    for (int k = 0; k < 4; ++k) at[k] = std::clamp(before - 1 + k, 0, int(count) - 1);
    const float u = 1 - t;
    weight = {-0.5F * t * u * u, 1 + t * t * (1.5F * t - 2.5F), 1 + u * u * (1.5F * u - 2.5F),
              -0.5F * u * t * t};
  }

  [[nodiscard]] float of(const float* line) const {
    return weight[0] * line[at[0]] + weight[1] * line[at[1]] + weight[2] * line[at[2]] +
           weight[3] * line[at[3]];
  }
};

/// Interpolates between whole rows or slices, which `layer` gives by their numbers.
template <class Layer>
std::span<const float> between_layers(const Taps& taps, const Layer& layer, NearBoundary rule,
                                      std::span<float> sum) {
  if (taps.whole) return layer(taps.nearest);
  std::ranges::fill(sum, 0.0F);
  for (int k = 0; k < 4; ++k) {
    const std::span<const float> values = layer(taps.at[k]);
    const float weight = taps.weight[k];
    for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += weight * values[i];
  }
  if (rule == NearBoundary::nearest_voxel) {
    const std::span<const float> nearest = layer(taps.nearest);
    for (std::size_t i = 0; i < sum.size(); ++i) {
      const float spare = nearest[i];
      sum[i] = std::isnan(sum[i]) ? spare : sum[i];
    }
  }
  return sum;
}

/// Resamples a plane whose rows are parallel to the output's, one axis after the other.
void resample_by_rows(std::span<const float> plane, const Size3& size, const IndexMap& map,
                      NearBoundary rule, Index width, std::span<float> out) {
  std::vector<Taps> columns;
  columns.reserve(width);
  for (Index x = 0; x < width; ++x)
    columns.emplace_back(map(0, 0) * double(x) + map(0, 3), size[0]);
  std::vector<float> blended(size[0]);
  const auto row = [&](Index y) { return plane.subspan(y * size[0], size[0]); };
  for (Index y = 0; y * width < std::ssize(out); ++y) {
    const std::span<float> values = out.subspan(y * width, width);
    const Taps rows(map(1, 1) * double(y) + map(1, 3), size[1]);
    if (rows.nearest < 0) {
      std::ranges::fill(values, outside);
      continue;
    }
    const float* line = between_layers(rows, row, rule, blended).data();
    for (Index x = 0; x < width; ++x) {
      const Taps& taps = columns[x];
      values[x] = taps.of(line);
      if (std::isnan(values[x]) && rule == NearBoundary::nearest_voxel && taps.nearest >= 0) {
        values[x] = line[taps.nearest];
      }
    }
  }
}

void resample_turned(std::span<const float> plane, const Size3& size, const IndexMap& map,
                     NearBoundary rule, Index width, std::span<float> out) {
  for (Index y = 0; y * width < std::ssize(out); ++y) {
    for (Index x = 0; x < width; ++x) {
      const Taps columns(map(0, 0) * double(x) + map(0, 1) * double(y) + map(0, 3), size[0]);
      const Taps rows(map(1, 0) * double(x) + map(1, 1) * double(y) + map(1, 3), size[1]);
      float value = 0;
      for (int k = 0; k < 4; ++k)
        value += rows.weight[k] * columns.of(&plane[rows.at[k] * size[0]]);
      const bool within = columns.nearest >= 0 && rows.nearest >= 0;
      if (std::isnan(value) && rule == NearBoundary::nearest_voxel && within) {
        value = plane[rows.nearest * size[0] + columns.nearest];
      }
      out[y * width + x] = value;
    }
  }
}

}  // namespace

void resample(const Slices& source, const IndexMap& to_source, NearBoundary rule, Index z,
              Index width, std::span<float> out, std::span<float> scratch) {
  const Taps slices(to_source(2, 2) * double(z) + to_source(2, 3), source.size[2]);
  if (slices.nearest < 0) {
    std::ranges::fill(out, outside);
    return;
  }
  const auto plane =
      between_layers(slices, source.at, rule, scratch.first(source.size[0] * source.size[1]));
  const bool turned = std::abs(to_source(0, 1)) + std::abs(to_source(1, 0)) > 1e-9;
  (turned ? resample_turned : resample_by_rows)(plane, source.size, to_source, rule, width, out);
}

}  // namespace conebeam::stitching
