#pragma once

#include "device/scratch.hpp"
#include "views/survey.hpp"

namespace conebeam {

/// Reads some rows of every view as FDK has them before it extends and weights them: mended and
/// corrected line integrals. It serves any orbit.
class LineIntegralReader {
 public:
  /// Plans the work, and reads nothing. `resident` is what the caller holds meanwhile, the result
  /// included, unless that is in `scratch`. Throws InputError if a correction cannot be served or a
  /// budget is too small.
  LineIntegralReader(StageChain chain, Range rows, const Queues& queues, Budgets budgets,
                     MemoryUse resident, const Scratch* scratch = nullptr);

  /// Fills a [view][row][column] array on the host, once. Returns the number of bad pixels.
  Index read(float* out, const Progress& progress);

 private:
  StageChain chain_;
  Range rows_;
  const Queues& queues_;
  const Scratch* scratch_;
  Surveys surveys_;
  Plan plan_;
};

}  // namespace conebeam
