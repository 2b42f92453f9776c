#pragma once

#include "run/task.hpp"
#include "views/chain.hpp"

namespace conebeam {

/// Bad pixels in each row of a band.
struct BadRows {
  Range rows;
  std::vector<Index> counts;
};

/// The views of a source, or those of them that `order` lists, as a task's input.
Input views_as_input(const std::shared_ptr<const ProjectionSource>& source,
                     std::span<const int> order = {});

/// Runs the first segments of a chain on one device. They must outlive it.
class ChainRunner {
 public:
  /// The most that one call is given.
  struct Size {
    Index rows;  ///< Of the last segment.
    Index views;
    bool reads_last = false;  ///< Whether stack() or correct() will be called.
  };

  /// Views are counted by their places in `order`. If that is empty, they are in the scan's order.
  ChainRunner(Queue& queue, Segments segments, Size size, std::span<const int> order = {});

  /// An upper bound on what one allocates.
  static MemoryUse memory(const Queue& queue, Segments segments, Size size);

  /// Takes views, with the rows that rows_through() gives for the first segment, through the
  /// stages. Returns the last segment's samples for `rows`, which last until the next call.
  const std::byte* run_stages(const std::byte* samples, Range views, Range rows);

  /// The same, with the tables of the last segment's row program.
  Stack stack(const std::byte* samples, Range views, Range rows);

  /// The same, and then runs that program, which leaves finished line integrals.
  void correct(const std::byte* samples, Range views, Range rows, float* out);

  /// For each segment that has been read, those mended since this was last asked or the rows
  /// changed. It waits for the queue.
  std::vector<BadRows> take_bad_pixels();

 private:
  /// One segment's tables and buffers on the device.
  struct SegmentBuffers {
    Range rows;
    QueueArray<ViewLight> lights;
    QueueArray<float> dark;
    QueueArray<float> gain;
    QueueArray<Count> bad_pixels;
    bool has_dark = false;
    bool has_gain = false;
    Memory line_integrals;  ///< The stage's input, unless it takes samples.
    Memory result;          ///< Its output.
    ViewStage::Runner stage;
  };

  void set_rows(Range rows);
  [[nodiscard]] Stack stack_of(std::size_t segment, const void* samples, Range views) const;

  Queue& queue_;
  Segments segments_;
  Index group_;  ///< The views that go through the stages together.
  QueueArray<int> order_;
  std::vector<SegmentBuffers> buffers_;
  Range rows_;
};

}  // namespace conebeam
