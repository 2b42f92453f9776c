#include "stitch/blend.hpp"

#include <algorithm>
#include <utility>

#include "support/pieces.hpp"

namespace conebeam::stitching {
namespace {

/// A cache of the most recently used slices.
class SliceCache {
 public:
  explicit SliceCache(int slices) : entries_(slices) {}

  std::span<const float> get(const Part& part, Index z) {
    auto entry = std::ranges::find_if(
        entries_, [&](const Entry& held) { return held.part == &part && held.z == z; });
    if (entry == entries_.end()) {
      entry = std::ranges::min_element(entries_, {}, &Entry::used);
      entry->part = &part;
      entry->z = z;
      entry->values.resize(part.grid().slice_voxels());
      part.read(z, entry->values);
    }
    entry->used = ++clock_;
    return entry->values;
  }

 private:
  struct Entry {
    const Part* part = nullptr;
    Index z = 0;
    Index used = 0;
    std::vector<float> values;
  };

  std::vector<Entry> entries_;
  Index clock_ = 0;
};

/// Rises smoothly from 0 at t = 0 to 1 at t = 1.
float smooth_step(float t) {
  t = std::clamp(t, 0.0F, 1.0F);
  return t * t * (3 - 2 * t);
}

/// A volume's weight in an output slice, from its seams. The weight is never quite 0, so that the
/// volume still supplies the voxels that are in no other volume's field.
float share_of(const PlacedPart& placed, Index z) {
  constexpr float least = 1e-9F;
  const auto across = [&](Interval seam) {
    return smooth_step(float((double(z) - seam.low) / (seam.high - seam.low)));
  };
  float share = placed.redundant ? 0 : 1;
  if (placed.seam_below) share *= across(*placed.seam_below);
  if (placed.seam_above) share *= 1 - across(*placed.seam_above);
  return std::max(share, least);
}

/// Blends output slices one at a time, with the buffers of one lane.
class Blender {
 public:
  Blender(const std::vector<PlacedPart>& parts, const Size3& size, int cached_slices)
      : parts_(parts),
        width_(size[0]),
        cache_(cached_slices),
        mean_(size[0] * size[1]),
        weights_(mean_.size()),
        values_(mean_.size()) {}

  std::span<const float> slice(Index z) {
    std::vector<const PlacedPart*> present;
    for (const PlacedPart& placed : parts_) {
      const auto [low, high] = placed.span(placed.part.slices());
      if (double(z) >= low && double(z) <= high) present.push_back(&placed);
    }
    if (present.size() == 1) {
      fetch(*present.front(), z, mean_);
    } else {
      std::ranges::fill(mean_, outside);
      std::ranges::fill(weights_, 0.0F);
      for (const PlacedPart* placed : present) add(*placed, z);
    }
    const float fill = parts_.front().part.fill();
    for (float& value : mean_) value = std::isnan(value) ? fill : value;
    return mean_;
  }

 private:
  /// Resamples a volume onto a slice of the output, and applies its gain and offset.
  void fetch(const PlacedPart& placed, Index z, std::span<float> out) {
    const Part& part = placed.part;
    scratch_.resize(part.grid().slice_voxels());
    resample({part.grid().size, [&](Index k) { return cache_.get(part, k); }},
             placed.to_output.inverse(), NearBoundary::nearest_voxel, z, width_, out, scratch_);
    // Cubic interpolation overshoots at sharp edges, so the values are clamped to the volume's own
    // range.
    const auto low = float(part.range().low);
    const auto high = float(part.range().high);
    const auto gain = float(placed.gain);
    const auto offset = float(placed.offset);
    for (float& value : out) value = gain * std::min(std::max(value, low), high) + offset;
  }

  /// Adds a volume to the weighted mean. Its weight fades towards the boundary of its field.
  void add(const PlacedPart& placed, Index z) {
    constexpr float feather = 6;  // In voxels.
    fetch(placed, z, values_);
    const float share = share_of(placed, z);
    const Size3& size = placed.part.grid().size;
    const IndexMap to_part = placed.to_output.inverse();
    const Eigen::Vector3d step = to_part.linear().col(0);
    for (Index y = 0; y * width_ < std::ssize(mean_); ++y) {
      Eigen::Vector3d at = to_part * Eigen::Vector3d(0, double(y), double(z));
      for (Index k = y * width_; k < (y + 1) * width_; ++k, at += step) {
        if (std::isnan(values_[k])) continue;
        const auto nearest = [&](int a) {
          return std::clamp<Index>(std::lrint(at[a]), 0, size[a] - 1);
        };
        const float depth = placed.part.depth(nearest(1) * size[0] + nearest(0), float(at.z()));
        const float weight = share * smooth_step(std::max(depth, 0.5F) / feather);
        const float before = std::exchange(weights_[k], weights_[k] + weight);
        mean_[k] = before > 0 ? std::lerp(mean_[k], values_[k], weight / weights_[k]) : values_[k];
      }
    }
  }

  const std::vector<PlacedPart>& parts_;
  Index width_;
  SliceCache cache_;
  std::vector<float> mean_;
  std::vector<float> weights_;
  std::vector<float> values_;
  std::vector<float> scratch_;
};

}  // namespace

void blend(const std::vector<PlacedPart>& parts, const Size3& size, const VolumeTarget& out,
           int cached_slices, const Lanes& lanes) {
  // A lane takes a run of slices, since neighbouring output slices need the same input slices.
  const Index run = std::clamp<Index>(size[2] / (4 * Index{lanes.count}), 1, 32);
  lanes.run(divide_up(size[2], run), [&](const Lanes::Next& next) {
    Blender blender(parts, size, cached_slices);
    while (const auto item = next()) {
      const Range slices = piece_of({0, size[2]}, run, *item);
      for (Index z = slices.begin; z < slices.end; ++z) out.write(z, blender.slice(z));
    }
  });
}

}  // namespace conebeam::stitching
