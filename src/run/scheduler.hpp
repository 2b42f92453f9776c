#pragma once

// Shares a task's layers among devices of any speeds. The caller supplies the time, so tests can
// simulate any timing.

#include <deque>
#include <vector>

#include "conebeam/types.hpp"

namespace conebeam {

/// What the scheduler knows of a lane before the lane has done any work.
struct LaneSpeed {
  Index most_layers = 1;
  Index layer_multiple = 1;
  double layers_per_s = 1;  ///< An estimate, which measurement later replaces.
};

/// Each lane claims slabs in proportion to its measured speed, and the slabs shrink towards the end
/// so that all lanes finish together. A lane that would finish late claims none. A lane that still
/// falls behind is dismissed, and an idle lane takes over its unfinished slabs.
class Scheduler {
 public:
  struct Answer {
    Range layers;                ///< Empty if there is nothing for this lane now.
    bool finished = false;       ///< The lane will never get more work.
    std::vector<int> dismissed;  ///< Lanes that are to be stopped.
  };

  Scheduler(Range layers, const std::vector<LaneSpeed>& lanes);

  /// Times are in seconds from the start.
  Answer claim(int lane, double now);

  /// The lane has done this fraction of its oldest unfinished slab.
  void advance(int lane, double fraction, double now);

  /// The lane has finished that slab. Returns false if the lane has been dismissed, and so must not
  /// write the slab.
  bool complete(int lane, double now);

  /// The fraction of all the work that is done. It falls when a lane is dismissed.
  [[nodiscard]] double fraction_done() const;

 private:
  struct Lane {
    LaneSpeed expected;
    std::deque<Range> slabs;  ///< Claimed and unfinished, oldest first.
    Range reserved;  ///< The lane's first slab, which is in `slabs` too, until the lane claims it.
    double fraction = 0;  ///< The fraction of the oldest slab that is done.
    Index completed = 0;
    double busy_s = 0;  ///< The seconds for which the lane has held slabs, up to the time `since`.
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
