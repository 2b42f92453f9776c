#pragma once

#include <string>
#include <vector>

#include "conebeam/benchmark.hpp"
#include "conebeam/statistics.hpp"
#include "conebeam/stitch.hpp"
#include "conebeam/tools.hpp"

// What `stats --json`, `stitch --json` and `bench --json` print. Scripts rely on the keys.

namespace conebeam::cli {

/// One row gives an object, and several give a list of them.
std::string stats_json(const std::vector<StatsRow>& rows, const std::vector<double>& percents);
std::string stitch_json(const StitchJob& job, const StitchOutcome& outcome);
std::string bench_json(const std::vector<BenchmarkResult>& results);

}  // namespace conebeam::cli
