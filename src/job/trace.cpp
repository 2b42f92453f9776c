#include "job/trace.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "job/report_json.hpp"
#include "job/timing.hpp"

namespace conebeam::job {
namespace {

/// The events of one process. There can be very many, so they go straight to text.
class Events {
 public:
  Events(std::vector<std::string>& out, int process, const std::string& name)
      : out_(out), process_(process) {
    add_name("process_name", 0, name);
  }

  /// Adds an event to the first free track of its group, since events on one track must not
  /// overlap. The events of a group must be added in order of their beginnings.
  void add(const std::string& group, const Activity& activity, double offset_s) {
    const auto microseconds = [&](double s) { return std::llround(1e6 * (offset_s + s)); };
    const auto begin = microseconds(activity.begin_s);
    std::vector<Track>& tracks = groups_[group];
    auto track = std::ranges::find_if(tracks, [&](const Track& t) { return t.end <= begin; });
    if (track == tracks.end()) {
      add_name("thread_name", ++last_track_,
               tracks.empty() ? group : fmt::format("{} ({})", group, tracks.size() + 1));
      track = tracks.insert(tracks.end(), {last_track_});
    }
    track->end = std::max(microseconds(activity.end_s), begin);
    out_.push_back(fmt::format(
        R"({{"ph":"X","name":"{}","pid":{},"tid":{},"ts":{},"dur":{},"args":{{"bytes":{}}}}})",
        activity.stage, process_, process_ + track->number, begin, track->end - begin,
        activity.bytes));
  }

 private:
  struct Track {
    int number = 0;
    long long end = 0;
  };

  void add_name(const char* kind, int track, const std::string& name) {
    out_.push_back(fmt::format(R"({{"ph":"M","name":"{}","pid":{},"tid":{},"args":{{"name":{}}}}})",
                               kind, process_, process_ + track, json_string(name)));
  }

  std::vector<std::string>& out_;
  int process_;
  int last_track_ = 0;
  std::map<std::string, std::vector<Track>> groups_;
};

}  // namespace

std::string trace_json(const std::vector<RankReport>& ranks) {
  // Each host has its own clock. All ranks end their first lap, the launch, together, so the
  // timelines are aligned there.
  const auto launch = [](const RankReport& rank) { return rank.steps.front().seconds; };
  const double longest_launch = launch(*std::ranges::max_element(ranks, {}, launch));
  std::vector<std::string> lines;
  for (int number = 0; number < std::ssize(ranks); ++number) {
    const RankReport& rank = ranks[number];
    // Viewers take track numbers for thread ids, which no two processes share.
    constexpr int ids_per_rank = 10000;
    Events events(lines, (number + 1) * ids_per_rank,
                  fmt::format("rank {} on {}", number, rank.host));
    double now = longest_launch - launch(rank);
    for (const auto& [name, seconds] : rank.steps) {
      events.add("command", {.stage = name, .begin_s = now, .end_s = now + seconds}, 0);
      if (name == reconstruction_lap) {
        for (const Activity& activity : rank.report.activities) {
          events.add(rank.lanes[activity.lane] + ' ' + activity.stage, activity, now);
        }
      }
      now += seconds;
    }
  }
  return fmt::format("{{\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n{}\n]}}\n",
                     fmt::join(lines, ",\n"));
}

}  // namespace conebeam::job
