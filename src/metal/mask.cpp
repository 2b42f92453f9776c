#include "metal/mask.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "support/cancel.hpp"
#include "support/pieces.hpp"

namespace conebeam::metal {
namespace {

/// Thresholds as fractions of a volume's maximum. No streak reaches `seed_share`, even on top of
/// fainter metal, and hardly any streak reaches `streak_share`.
constexpr float seed_share = 0.5F;
constexpr float streak_share = 0.2F;

/// The least value in an implant's core, as a fraction of the metal threshold. Soft tissue and
/// spongy bone stay below it.
constexpr float core_share = 1.0F / 3;

/// One axis of a Euclidean distance transform: out(i) = min over k of in(i + k) + k².
void distance_transform_pass(const Volume& in, int axis, Index reach, std::vector<float>& out) {
  const Size3 size = in.grid.size;
  const Index width = size[0];
  const Index stride = axis == 0 ? 1 : axis == 1 ? width : in.grid.slice_voxels();
  tbb::parallel_for(Index{0}, size[1] * size[2], [&](Index line) {
    const Index place = axis == 1 ? line % size[1] : line / size[1];
    float* const row = &out[line * width];
    std::copy_n(&in.voxels[line * width], width, row);
    for (Index k = -reach; k <= reach; ++k) {
      if (axis > 0 && (place + k < 0 || place + k >= size[axis])) continue;
      const Range columns = axis > 0 ? Range{0, width} : overlap({0, width}, {-k, width - k});
      const Index first = line * width + k * stride;
      const auto square = float(k * k);
      for (Index x = columns.begin; x < columns.end; ++x) {
        row[x] = std::min(row[x], in.voxels[first + x] + square);
      }
    }
  });
}

}  // namespace

Size3 Mask::place_of(Index voxel) const {
  return {voxel % grid_.size[0], voxel / grid_.size[0] % grid_.size[1],
          voxel / grid_.slice_voxels()};
}

void Mask::for_each_near(Index voxel, Index radius, const auto& visit) const {
  const Size3 place = place_of(voxel);
  const auto around = [&](int a) {
    return overlap({place[a] - radius, place[a] + radius + 1}, {0, grid_.size[a]});
  };
  const Range columns = around(0);
  const Range rows = around(1);
  const Range slices = around(2);
  for (Index z = slices.begin; z < slices.end; ++z) {
    for (Index y = rows.begin; y < rows.end; ++y) {
      const Index first = (z * grid_.size[1] + y) * grid_.size[0];
      for (Index x = columns.begin; x < columns.end; ++x) visit(first + x);
    }
  }
}

void Mask::add(Index voxel) {
  is_metal_[voxel] = 1;
  members_.push_back(voxel);
}

bool Mask::add_densest(std::span<const float> values, float threshold) {
  float peak = 0;
  Index densest = 0;
  for (Index k = 0; k < grid_.voxels(); ++k) {
    if (values[k] <= peak || is_metal_[k] != 0) continue;
    peak = values[k];
    densest = k;
  }
  if (peak <= threshold) return false;
  const Size3 place = place_of(densest);
  reach_ = std::max(reach_, 0.5 * grid_.voxel.x *
                                std::hypot(double(2 * place[0] + 1 - grid_.size[0]),
                                           double(2 * place[1] + 1 - grid_.size[1])));

  const std::size_t known = members_.size();
  const float surely = std::max(threshold, seed_share * peak);
  for (Index k = 0; k < grid_.voxels(); ++k) {
    if (values[k] > surely && is_metal_[k] == 0) add(k);
  }
  // Each piece then grows out to its surface. A faint piece's surface lies at half of its peak.
  const float least = std::max(0.5F * threshold, streak_share * peak);
  const auto belongs = [&](Index voxel) {
    if (is_metal_[voxel] != 0 || values[voxel] <= least) return false;
    if (values[voxel] > threshold) return true;
    float nearby = 0;
    for_each_near(voxel, 2, [&](Index k) { nearby = std::max(nearby, values[k]); });
    return nearby > threshold && values[voxel] > 0.5F * nearby;
  };
  for (std::size_t next = known; next < members_.size(); ++next) {
    if (next % 4096 == 0) check_cancelled();
    for_each_near(members_[next], 1, [&](Index k) {
      if (belongs(k)) add(k);
    });
  }
  fill_cores(values, core_share * threshold);
  fill_holes();
  return true;
}

/// Adds the dimmed cores of thick implants. Scatter can also dim parts of an implant's rim, which
/// then does not enclose the core. A voxel is in a core if, along at least two of four directions
/// in its slice, it lies between metal voxels with nothing darker than `least` on the way.
void Mask::fill_cores(std::span<const float> values, float least) {
  const Index width = grid_.size[0];
  std::vector<Index> spanned;
  for (const Index first : members_) {
    for (const Index step : {Index{1}, width - 1, width, width + 1}) {
      // The volume's edges are air, so no line runs on into the next row or slice.
      Index end = first + step;
      while (end < grid_.voxels() && is_metal_[end] == 0 && values[end] > least) end += step;
      if (end >= grid_.voxels() || is_metal_[end] == 0) continue;
      for (Index k = first + step; k < end; k += step) spanned.push_back(k);
    }
  }
  std::ranges::sort(spanned);
  for (std::size_t k = 1; k < spanned.size(); ++k) {
    if (spanned[k] == spanned[k - 1] && is_metal_[spanned[k]] == 0) add(spanned[k]);
  }
}

/// Adds whatever the metal encloses within a slice. Beam hardening and photon starvation darken the
/// core of a thick implant. Besides, every ray through an enclosed region will be replaced, so only
/// the uncorrected views can show that region.
void Mask::fill_holes() {
  const std::array<Range, 3> box = bounds();
  const Index width = box[0].size() + 2;
  const Index height = box[1].size() + 2;
  std::vector<std::vector<Index>> holes(grid_.size[2]);
  tbb::parallel_for(box[2].begin, box[2].end, [&](Index z) {
    const auto for_each_in_box = [&](const auto& visit) {
      for (Index y = 0; y < box[1].size(); ++y) {
        const Index first = (z * grid_.size[1] + box[1].begin + y) * grid_.size[0] + box[0].begin;
        for (Index x = 0; x < box[0].size(); ++x) visit(first + x, (y + 1) * width + x + 1);
      }
    };
    // A flood fill from a border around the box reaches everything that is not enclosed.
    std::vector<std::uint8_t> settled(width * height);
    for_each_in_box([&](Index voxel, Index k) { settled[k] = is_metal_[voxel]; });
    std::vector<Index> front{0};
    while (!front.empty()) {
      const Index from = front.back();
      front.pop_back();
      for (const Index k : {from - 1, from + 1, from - width, from + width}) {
        if (k >= 0 && k < width * height && std::exchange(settled[k], 1) == 0) front.push_back(k);
      }
    }
    for_each_in_box([&](Index voxel, Index k) {
      if (settled[k] == 0) holes[z].push_back(voxel);
    });
  });
  for (const std::vector<Index>& slice : holes) {
    for (const Index voxel : slice) add(voxel);
  }
}

Index Mask::count_pieces() const {
  std::vector<bool> seen(is_metal_.size());
  Index pieces = 0;
  for (const Index first : members_) {
    if (seen[first]) continue;
    ++pieces;
    for (std::vector<Index> front{first}; !front.empty();) {
      const Index voxel = front.back();
      front.pop_back();
      for_each_near(voxel, 1, [&](Index k) {
        if (is_metal_[k] == 0 || seen[k]) return;
        seen[k] = true;
        front.push_back(k);
      });
    }
  }
  return pieces;
}

std::array<Range, 3> Mask::bounds() const {
  std::array<Range, 3> box{{{grid_.size[0], 0}, {grid_.size[1], 0}, {grid_.size[2], 0}}};
  for (const Index voxel : members_) {
    const Size3 place = place_of(voxel);
    for (int a = 0; a < 3; ++a) {
      box[a] = {std::min(box[a].begin, place[a]), std::max(box[a].end, place[a] + 1)};
    }
  }
  return box;
}

Volume Mask::distances() const {
  constexpr Index border = 3;  // The border holds the trace's margin.
  constexpr Index far = 12;
  const std::array<Range, 3> box = bounds();
  const auto middle = [&](int a) { return 0.5 * double(box[a].begin + box[a].end - 1); };
  Volume distance{grid_};
  Size3& size = distance.grid.size;
  for (int a = 0; a < 3; ++a) size[a] = box[a].size() + 2 * border;
  distance.grid.center = grid_.position({middle(0), middle(1), middle(2)});
  distance.voxels.assign(distance.grid.voxels(), float(far * far));
  for (const Index voxel : members_) {
    const Size3 place = place_of(voxel);
    const auto own = [&](int a) { return place[a] - box[a].begin + border; };
    distance.voxels[(own(2) * size[1] + own(1)) * size[0] + own(0)] = 0;
  }
  std::vector<float> spread(distance.voxels.size());
  for (int a = 0; a < 3; ++a) {
    distance_transform_pass(distance, a, far, spread);
    distance.voxels.swap(spread);
  }
  for (float& value : distance.voxels) value = std::sqrt(value);
  return distance;
}

}  // namespace conebeam::metal
