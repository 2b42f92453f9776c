#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "conebeam/job.hpp"

// Where the time of a whole job went.

namespace conebeam::job {

/// Splits the time since a start into named parts, with no gaps.
class Stopwatch {
 public:
  using Clock = std::chrono::steady_clock;

  explicit Stopwatch(Clock::time_point start) : start_(start) {}

  /// Ends a part now or, if `seconds` is given, that long after the end of the part before.
  void lap(std::string name, std::optional<double> seconds = {});

  /// The time from the start to the end of the last part.
  [[nodiscard]] double seconds() const { return counted_; }

  [[nodiscard]] const std::vector<TimePart>& laps() const { return laps_; }

 private:
  Clock::time_point start_;
  double counted_ = 0;
  std::vector<TimePart> laps_;
};

/// The name of the lap in which FDK runs. combine() replaces it with the parts of FDK's own report.
inline constexpr const char* reconstruction_lap = "reconstructing";

/// Combines the reports of all ranks. The wall clock and its parts are those of rank 0. Each stage
/// gets the bytes of all ranks, and the longest time that any rank took.
Report combine(const std::vector<RankReport>& ranks);

}  // namespace conebeam::job
