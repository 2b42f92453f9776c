#pragma once

#include <chrono>
#include <span>
#include <vector>

#include "algorithm.hpp"
#include "data_file.hpp"

namespace conebeam::rabbitct {

using Seconds = std::chrono::duration<double>;

struct Times {
  Seconds prepare{};
  Seconds load{};
  std::vector<Seconds> views;  ///< The benchmark counts these alone.
  Seconds finish{};
};

/// Takes an algorithm through the original runner's sequence of calls, and owns what they share.
class BenchmarkRun {
 public:
  BenchmarkRun(Algorithm& algorithm, const DataFile& data, Index size);
  BenchmarkRun(const BenchmarkRun&) = delete;
  BenchmarkRun& operator=(const BenchmarkRun&) = delete;

  /// Unloads the algorithm, if a failure has prevented that.
  ~BenchmarkRun();

  /// Makes every call but unload(). With `prefetch`, the runner's own buffers hold all views at
  /// once.
  Times run(bool prefetch);

  /// Returns the volume, which is valid from run() until unload().
  [[nodiscard]] std::span<const float> volume() const;

  void unload();

 private:
  /// Allocates the arrays that the algorithm did not supply, and returns the number of views in a
  /// batch.
  Index allocate(bool prefetch);

  Algorithm& algorithm_;
  const DataFile& data_;
  Grid grid_;
  std::vector<PackedMatrix> matrices_;
  std::vector<double*> matrix_table_;
  std::vector<float> images_;
  std::vector<float*> image_table_;
  std::vector<float> volume_;
  GlobalData shared_;
  bool started_ = false;
};

}  // namespace conebeam::rabbitct
