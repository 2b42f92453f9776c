#pragma once

#include <functional>
#include <optional>

#include "conebeam/types.hpp"

namespace conebeam::stitching {

/// Shares numbered items among as many threads, called lanes, as the memory budget has room for.
struct Lanes {
  /// Gives a lane the next item that no lane has taken, or nothing once all are taken.
  using Next = std::function<std::optional<Index>()>;

  int count = 1;
  /// Receives the fraction of the items that has been taken, on the thread that calls run(). It may
  /// throw, which stops all lanes.
  std::function<void(double)> report;

  /// Calls `lane` at most `count` times at once. Each call keeps its own buffers between items.
  void run(Index items, const std::function<void(const Next&)>& lane) const;
};

}  // namespace conebeam::stitching
