#include <fmt/format.h>

#include <algorithm>
#include <cstdint>

#include "conebeam/error.hpp"
#include "conebeam/vessels.hpp"
#include "device/array_checks.hpp"
#include "support/cancel.hpp"
#include "support/pieces.hpp"
#include "volume/components.hpp"

namespace conebeam {
namespace hysteresis {
namespace {

using components::Run;

/// A slice is kept as two bits a voxel, which count the thresholds that it reaches.
using Word = std::uint64_t;
constexpr Index voxels_per_word = 32;

/// Returns the runs of voxels that reach the low threshold. A run is marked if one of its voxels
/// reaches the high threshold.
std::vector<Run> runs_of(const std::vector<Word>& words, Index width) {
  std::vector<Run> runs;
  for (Index k = 0; k < std::ssize(words); ++k) {
    if (words[k] == 0) continue;
    int y = int(k * voxels_per_word / width);
    int x = int(k * voxels_per_word % width);
    for (Word rest = words[k]; rest != 0; rest >>= 2U, ++x) {
      if (x == width) x = 0, ++y;
      if ((rest & 3U) == 0) continue;
      if (runs.empty() || runs.back().y != y || runs.back().end != x) {
        runs.push_back({y, x, x, false});
      }
      runs.back().end = x + 1;
      runs.back().marked |= (rest & 2U) != 0;
    }
  }
  return runs;
}

}  // namespace
}  // namespace hysteresis

Hysteresis::Hysteresis(Size3 size, const Thresholds& thresholds,
                       std::optional<std::filesystem::path> folder)
    : size_(size), thresholds_(thresholds), folder_(std::move(folder)) {
  validate(Grid{size});
  if (!(thresholds.low > 0 && thresholds.low <= thresholds.high)) {
    throw InputError(fmt::format("--thresholds must be above 0 and in order, not {},{}",
                                 thresholds.low, thresholds.high));
  }
  slices_ = std::make_shared<Spool>(size[2], folder_);
}

void Hysteresis::write(Index z, std::span<const float> slice) {
  using namespace hysteresis;
  if (z < 0 || z >= size_[2] || std::ssize(slice) != size_[0] * size_[1]) {
    throw InputError("the slice does not fit the segmentation's grid");
  }
  check_cancelled();
  std::vector<Word> words(divide_up(std::ssize(slice), voxels_per_word));
  for (Index k = 0; k < std::ssize(slice); ++k) {
    const Word reached = Word{slice[k] >= thresholds_.low} + Word{slice[k] >= thresholds_.high};
    words[k / voxels_per_word] |= reached << (2 * (k % voxels_per_word));
  }
  slices_->put(z, words);
}

Index Hysteresis::segment(const VolumeTarget& mask) const {
  using namespace hysteresis;
  if (mask.size()) require_size(*mask.size(), Grid{size_});
  if (mask.array() && !mask.array()->place.on_host())
    throw InputError("a mask is written on the host");
  const auto runs_in = [&](Index z) {
    check_cancelled();
    return runs_of(slices_->get<Word>(z), size_[0]);
  };
  Index kept = 0;
  const auto is_kept = [&](const components::Component& component) {
    const bool passes = component.marked && component.voxels >= thresholds_.smallest;
    kept += Index{passes};
    return components::Label{passes};
  };
  components::Labelling labelling(size_[2], components::Connectivity::corners, runs_in, is_kept,
                                  folder_);

  std::vector<float> slice;
  for (Index z = 0; z < size_[2]; ++z) {
    slice.assign(size_[0] * size_[1], 0);
    for (auto label = labelling.next().begin(); const Run& run : runs_in(z)) {
      std::fill_n(&slice[run.y * size_[0] + run.begin], run.end - run.begin, float(*label++));
    }
    mask.write(z, slice);
  }
  return kept;
}

}  // namespace conebeam
