#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <vector>

#include "solve/system.hpp"

namespace conebeam {

/// A system's views, interleaved into ordered subsets. Subset s starts with view s.
class ViewSubsets {
 public:
  ViewSubsets(const System& whole, Index count) : whole_(whole), views_(count) {
    for (Index view = 0; view < std::ssize(whole.views); ++view) {
      views_[view % count].push_back(whole.views[view]);
    }
    // A golden-ratio stride keeps each subset's angles far from those of the last few subsets.
    stride_ = std::max<Index>(std::llround(double(count) * (2 - std::numbers::phi)), 1);
    while (std::gcd(stride_, count) != 1) ++stride_;
  }

  [[nodiscard]] Index count() const { return std::ssize(views_); }

  /// The subset that is taken at some step of a pass.
  [[nodiscard]] Index at_step(Index step) const { return step * stride_ % count(); }

  /// The system of subset s. Subset 0 is the largest.
  [[nodiscard]] System operator[](Index s) const {
    System part = whole_;
    part.views = views_[s];
    return part;
  }

  /// The fraction of all views that is in subset s.
  [[nodiscard]] double share(Index s) const {
    return double(views_[s].size()) / double(whole_.views.size());
  }

  /// In an array of all views, the pixels skipped between two views of one subset.
  [[nodiscard]] Index skipped() const { return (count() - 1) * whole_.detector.pixels(); }

 private:
  const System& whole_;
  std::vector<std::vector<View>> views_;
  Index stride_;
};

}  // namespace conebeam
