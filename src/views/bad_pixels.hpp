#pragma once

#include <mutex>

#include "conebeam/diagnostic.hpp"
#include "views/chain_runner.hpp"

namespace conebeam {

/// Counts the pixels that a job has mended. Thread-safe.
class BadPixelCount {
 public:
  explicit BadPixelCount(const StageChain& chain);

  /// Adds the bad pixels that one slab found in some views, for each segment of the chain. Slabs
  /// share rows and find the same pixels in them, so each row is counted only once.
  void add(Range views, std::span<const BadRows> segments);

  [[nodiscard]] Index total() const;

  /// Throws InputError if nearly all the pixels that were read were bad, which leaves nothing to
  /// mend them from.
  void require_data() const;

 private:
  struct Row {
    Index views = 0;
    Index bad = 0;
  };

  const StageChain& chain_;
  mutable std::mutex mutex_;
  std::vector<std::vector<Row>> rows_;  ///< For each segment.
};

Diagnostic bad_pixel_warning(Index count, const Corrections& corrections);

}  // namespace conebeam
