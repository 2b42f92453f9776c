#pragma once

// Shares layers among devices of any speeds. It is told the time, so tests can simulate any.

#include <deque>
#include <vector>

#include "conebeam/types.hpp"

namespace conebeam {

/// What the scheduler knows of a lane before it has seen it work.
struct LaneSpeed {
  Index most_layers = 1;
  Index layer_multiple = 1;
  double layers_per_s = 1;  ///< A guess.
};

/// Each lane claims slabs in proportion to its measured speed, and they shrink towards the end so
/// that all finish together. A lane that would finish late claims none. One that falls behind all
/// the same is dismissed, and loses its unfinished slabs to a lane that is idle.
class Scheduler {
 public:
  struct Answer {
    Range layers;                ///< Empty if there is nothing for this lane now.
    bool finished = false;       ///< There never will be.
    std::vector<int> dismissed;  ///< Lanes that are to be stopped.
  };

  Scheduler(Range layers, const std::vector<LaneSpeed>& lanes);

  /// Times are in seconds from the start.
  Answer claim(int lane, double now);

  /// The lane has done this fraction of its oldest unfinished slab.
  void advance(int lane, double fraction, double now);

  /// The lane has done all of that slab. False if it has been dismissed, and must not write it.
  bool complete(int lane, double now);

  /// Of all the work. It falls when a lane is dismissed.
  [[nodiscard]] double fraction_done() const;

 private:
  struct Lane {
    LaneSpeed expected;
    std::deque<Range> slabs;  ///< Claimed and unfinished, oldest first.
    Range reserved;           ///< Its first slab, which is among them, until it asks for it.
    double fraction = 0;      ///< Of the oldest.
    Index completed = 0;
    double busy_s = 0;  ///< The time for which it has held slabs, up to `since`.
    double since = 0;
    bool dismissed = false;

    [[nodiscard]] double held() const;
    [[nodiscard]] double partial() const;
    [[nodiscard]] double rate(double now) const;
    void clock(double now);
  };

  Range take(int lane, double now);
  std::vector<int> dismiss_stragglers(int lane, double now);

  Index total_;
  std::deque<Range> pool_;
  std::vector<Lane> lanes_;
};

}  // namespace conebeam
