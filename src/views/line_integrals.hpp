#pragma once

#include "device/scratch.hpp"
#include "views/survey.hpp"

namespace conebeam {

/// Reads some rows of every view as mended and corrected line integrals, which is how FDK has them
/// before it extends and weights them. It works for any orbit.
class LineIntegralReader {
 public:
  /// Plans the work without reading pixels. `resident` is the memory that the caller holds
  /// meanwhile, including the result unless that is in `scratch`. Throws InputError if a correction
  /// cannot be applied or a budget is too small.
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
