#include "job/timing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace conebeam::job {
namespace {

void add_rank(Report& all, const Report& one) {
  all.backproject_s = std::max(all.backproject_s, one.backproject_s);
  all.bad_pixels += one.bad_pixels;
  all.devices.insert(all.devices.end(), one.devices.begin(), one.devices.end());
  all.stages.resize(std::max(all.stages.size(), one.stages.size()));
  for (std::size_t k = 0; k < one.stages.size(); ++k) {
    StageReport& stage = all.stages[k];
    stage = {one.stages[k].name, std::max(stage.busy_s, one.stages[k].busy_s),
             stage.bytes + one.stages[k].bytes};
  }
}

/// Collects the warnings of all ranks. Each rank counts the bad pixels of its own rows, and
/// neighbouring ranks share rows, so the total is only an upper bound.
std::vector<Diagnostic> warnings_of(const std::vector<RankReport>& ranks, Index bad_pixels) {
  std::vector<Diagnostic> warnings;
  for (const RankReport& rank : ranks) {
    const std::string count = std::to_string(rank.report.bad_pixels);
    for (Diagnostic warning : rank.report.warnings) {
      if (ranks.size() > 1 && warning.cause.starts_with(count + " bad pixels")) {
        warning.cause.replace(0, count.size(), fmt::format("up to {}", bad_pixels));
      }
      warnings.push_back(std::move(warning));
    }
  }
  return warnings;
}

/// Returns the bottleneck of the slowest rank, unless a step before or after the reconstruction
/// took longer than any stage of it.
std::string bottleneck_of(const std::vector<RankReport>& ranks, const Report& all) {
  const std::map<std::string, const char*> around{{"launching", "starting MPI"},
                                                  {"opening", "opening the scan"},
                                                  {"planning", "planning and device start-up"},
                                                  {"breathing", "finding the breathing motion"},
                                                  {"committing", "committing the output"}};
  const auto slowest =
      std::ranges::max_element(ranks, {}, [](const RankReport& r) { return r.report.wall_s; });
  std::string sentence = slowest->report.bottleneck;
  if (ranks.size() > 1) sentence += fmt::format(" Rank {} took longest.", slowest - ranks.begin());

  double longest =
      std::max(std::ranges::max(all.stages, {}, &StageReport::busy_s).busy_s,
               std::ranges::max(slowest->report.parts, {}, &TimePart::seconds).seconds);
  for (const auto& [name, seconds] : ranks.front().steps) {
    if (!around.contains(name) || seconds <= longest) continue;
    longest = seconds;
    sentence = fmt::format("The bottleneck is {}, which took {:.0f}% of the wall clock.",
                           around.at(name), 100 * seconds / all.wall_s);
  }
  return sentence;
}

}  // namespace

void Stopwatch::lap(std::string name, std::optional<double> seconds) {
  const double now = std::chrono::duration<double>(Clock::now() - start_).count();
  laps_.push_back({std::move(name), seconds.value_or(now - counted_)});
  counted_ += laps_.back().seconds;
}

Report combine(const std::vector<RankReport>& ranks) {
  Report all;
  for (const RankReport& rank : ranks) add_rank(all, rank.report);
  const RankReport& root = ranks.front();
  for (const TimePart& lap : root.steps) {
    all.wall_s += lap.seconds;
    const auto parts = lap.name == reconstruction_lap ? root.report.parts : std::vector{lap};
    all.parts.insert(all.parts.end(), parts.begin(), parts.end());
  }
  for (const RankReport& rank : ranks) {
    all.gups += rank.report.gups * rank.report.backproject_s / all.backproject_s;
  }
  all.warnings = warnings_of(ranks, all.bad_pixels);
  all.bottleneck = bottleneck_of(ranks, all);
  return all;
}

}  // namespace conebeam::job
