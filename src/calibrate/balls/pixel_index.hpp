#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "calibrate/balls/pose.hpp"

namespace conebeam::balls {

/// Indexes positions on a detector by row, so that those near a given position are quick to find.
class PixelIndex {
 public:
  /// `place_of` gives each item's place.
  template <class Items, class PlaceOf = std::identity>
  explicit PixelIndex(const Items& items, const PlaceOf& place_of = {}) {
    for (const auto& item : items) {
      entries_.push_back({std::invoke(place_of, item), std::ssize(entries_)});
    }
    std::ranges::sort(entries_, {}, row_of);
  }

  /// Calls `visit` with the number and the squared distance of each item within some radius.
  template <class Visit>
  void for_near(const Pixel& at, double radius, const Visit& visit) const {
    auto entry = std::ranges::lower_bound(entries_, at.y() - radius, {}, row_of);
    for (; entry != entries_.end() && entry->place.y() < at.y() + radius; ++entry) {
      const double squared = (entry->place - at).squaredNorm();
      if (squared < radius * radius) visit(entry->item, squared);
    }
  }

  struct Nearest {
    Index item = -1;  ///< If no item is within the radius, this is -1 and `distance` is the radius.
    double distance = 0;
  };

  [[nodiscard]] Nearest nearest(const Pixel& at, double radius) const {
    Nearest best{.distance = radius};
    for_near(at, radius, [&](Index item, double squared) {
      if (squared < best.distance * best.distance) best = {item, std::sqrt(squared)};
    });
    return best;
  }

 private:
  struct Entry {
    Pixel place;
    Index item = 0;
  };

  static constexpr auto row_of = [](const auto& entry) { return entry.place.y(); };

  std::vector<Entry> entries_;
};

}  // namespace conebeam::balls
