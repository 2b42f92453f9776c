#pragma once

#include "device/queue.hpp"

namespace conebeam {

/// The operations that are the same on every device that works in host memory. They run on the
/// caller's task arena.
class HostQueue : public Queue {
 public:
  [[nodiscard]] Index free_memory(Index /*enough*/) const override { return 0; }
  [[nodiscard]] Memory allocate(Index floats) override;
  [[nodiscard]] HostBuffer allocate_on_host(Index bytes) override;
  void copy(const float* from, Index count, float* to) override;
  void transfer(const Transfer& what) override;
  double for_each(Size3 box, const ElementKernel& kernel) override;
  void tally(const Selection& selection, const HistogramBins& bin_of,
             std::span<Index> counts) override;
  std::vector<double> joint_histogram(const JointSamples& samples) override;

 protected:
  /// Like for_each(), but over only some lines of the box. Line (y, z) has the number
  /// z · height + y.
  static double for_lines(Size3 box, Range lines, const ElementKernel& kernel);
};

}  // namespace conebeam
