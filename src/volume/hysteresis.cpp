// Connected components of runs, by union and find, with only two slices in memory at a time
// (Hoshen and Kopelman, Phys. Rev. B 14, 3438, 1976).
//
// A sweep down through the slices joins the runs of each to those of the slice above. A component
// that does not reach the lower slice is complete, and is kept or dropped. Otherwise its runs in
// the upper slice are pointed to one in the lower. A sweep back up follows those pointers.

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "conebeam/error.hpp"
#include "conebeam/vessels.hpp"
#include "device/array_checks.hpp"
#include "support/cancel.hpp"
#include "support/pieces.hpp"
#include "volume/spool.hpp"

namespace conebeam {
namespace hysteresis {
namespace {

/// A slice is kept as two bits a voxel, which count the thresholds that it reaches.
using Word = std::uint64_t;
constexpr Index voxels_per_word = 32;

/// What becomes of a run: one of these, or else the same as of that run in the slice below.
using Fate = std::int32_t;
constexpr Fate kept = -1;
constexpr Fate dropped = -2;

/// Neighbours in a row that all reach the low threshold.
struct Run {
  int y, begin, end;
  bool strong;
};

/// In the order of their voxels.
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
      runs.back().strong |= (rest & 2U) != 0;
    }
  }
  return runs;
}

/// Calls `join` with the places of each run and each of the others that it touches, `rows` away.
void for_each_contact(const std::vector<Run>& runs, const std::vector<Run>& others, int rows,
                      const auto& join) {
  Index first = 0;
  for (Index k = 0; k < std::ssize(runs); ++k) {
    const Run& run = runs[k];
    const int y = run.y + rows;
    while (first < std::ssize(others) &&
           std::pair(others[first].y, others[first].end) < std::pair(y, run.begin)) {
      ++first;
    }
    for (Index i = first; i < std::ssize(others) && others[i].y == y && others[i].begin <= run.end;
         ++i) {
      join(k, i);
    }
  }
}

/// The components that reach the lowest slice so far.
class Front {
 public:
  explicit Front(Index smallest) : smallest_(smallest) {}

  /// Moves down to a slice with these runs. Returns the fates of the runs of the slice above.
  std::vector<Fate> advance(std::vector<Run> runs) {
    // The new runs are numbered first, so a component's root is one of them if it has any.
    const auto count = Fate(runs.size());
    for (Node& node : nodes_) node.parent += count;
    nodes_.insert(nodes_.begin(), count, Node{});
    for (Fate k = 0; k < count; ++k) nodes_[k] = {runs[k].end - runs[k].begin, k, runs[k].strong};
    for_each_contact(runs, runs, -1, [&](Index a, Index b) { join(a, b); });
    for (const int rows : {-1, 0, 1}) {
      check_cancelled();
      for_each_contact(runs, runs_, rows, [&](Index a, Index b) { join(a, count + b); });
    }

    std::vector<Fate> fates(runs_.size());
    for (Fate k = 0; k < std::ssize(fates); ++k) {
      const Fate top = root(count + k);
      const bool passes = nodes_[top].strong && nodes_[top].voxels >= smallest_;
      fates[k] = top < count ? top : passes ? kept : dropped;
      components_ += Index{passes && top == count + k};
    }
    nodes_.resize(count);
    runs_ = std::move(runs);
    return fates;
  }

  /// Those that are complete and kept.
  [[nodiscard]] Index components() const { return components_; }

 private:
  /// One for each run. A root has the totals of its component. A parent never follows its child.
  struct Node {
    Index voxels = 0;
    Fate parent = 0;
    bool strong = false;
  };

  Fate root(Index k) {
    while (nodes_[k].parent != k) k = nodes_[k].parent = nodes_[nodes_[k].parent].parent;
    return Fate(k);
  }

  void join(Index a, Index b) {
    const auto [low, high] = std::minmax({root(a), root(b)});
    if (low == high) return;
    nodes_[high].parent = low;
    nodes_[low].voxels += nodes_[high].voxels;
    nodes_[low].strong |= nodes_[high].strong;
  }

  Index smallest_;
  std::vector<Run> runs_;
  std::vector<Node> nodes_;
  Index components_ = 0;
};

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
    return z < 0 ? std::vector<Run>() : runs_of(slices_->get<Word>(z), size_[0]);
  };

  Spool fates(size_[2], folder_);
  const Index components = [&] {
    Front front(thresholds_.smallest);
    front.advance(runs_in(size_[2] - 1));
    for (Index z = size_[2] - 1; z >= 0; --z) fates.put(z, front.advance(runs_in(z - 1)));
    return front.components();
  }();

  std::vector<Fate> below;
  std::vector<float> slice;
  for (Index z = 0; z < size_[2]; ++z) {
    std::vector<Fate> own = fates.get<Fate>(z);
    slice.assign(size_[0] * size_[1], 0);
    for (Index k = 0; const Run& run : runs_in(z)) {
      Fate& fate = own[k++];
      if (fate >= 0) fate = below[fate];
      if (fate == kept)
        std::fill_n(&slice[run.y * size_[0] + run.begin], run.end - run.begin, 1.0F);
    }
    mask.write(z, slice);
    below = std::move(own);
  }
  return components;
}

}  // namespace conebeam
