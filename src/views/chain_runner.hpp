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

/// Runs the first segments of a chain on one device. The segments must outlive the runner.
class ChainRunner {
 public:
  /// The largest number of rows and views that one call is given.
  struct Size {
    Index rows;  ///< The rows of the last segment.
    Index views;
    bool reads_last = false;  ///< Whether stack() or correct() will be called.
  };

  /// Ranges of views index into `order`. If `order` is empty, they are the scan's own view numbers.
  ChainRunner(Queue& queue, Segments segments, Size size, std::span<const int> order = {});

  /// An upper bound on the memory that a runner allocates.
  static MemoryUse memory(const Queue& queue, Segments segments, Size size);

  /// Passes views through the stages. `samples` holds the rows that rows_through() gives for the
  /// first segment. Returns the last segment's samples for `rows`, valid until the next call.
  const std::byte* run_stages(const std::byte* samples, Range views, Range rows);

  /// Calls run_stages(), and attaches the tables of the last segment's row program.
  Stack stack(const std::byte* samples, Range views, Range rows);

  /// Calls stack(), and then runs the last row program to write finished line integrals to `out`.
  void correct(const std::byte* samples, Range views, Range rows, float* out);

  /// The pixels mended in each segment since the last call, or since the rows changed. This waits
  /// for the queue.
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
    Memory result;          ///< The stage's output.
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
