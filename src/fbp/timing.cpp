#include "fbp/timing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>

#include "device/timeline.hpp"

namespace conebeam {
namespace {

/// The time during which any activity of some stages is under way.
double busy_time(const Report& report, std::span<const Step> stages) {
  double busy = 0;
  double counted = 0;
  for (const Activity& activity : report.activities) {
    if (std::ranges::find(stages, activity.stage, name_of) == stages.end()) continue;
    const double end = std::clamp(activity.end_s, counted, report.wall_s);
    busy += std::max(end - std::max(activity.begin_s, counted), 0.0);
    counted = end;
  }
  return busy;
}

std::vector<StageReport> stages_of(const Report& report) {
  std::vector<StageReport> stages;
  for (const Step stage : all_steps) {
    StageReport& entry =
        stages.emplace_back(StageReport{name_of(stage), busy_time(report, {&stage, 1})});
    for (const Activity& activity : report.activities) {
      if (activity.stage == entry.name) entry.bytes += activity.bytes;
    }
  }
  return stages;
}

/// Divides the wall time among the stages. Each moment goes to the first stage in `order` that is
/// active in it. A stage's part is thus the time that no stage earlier in `order` overlapped.
std::vector<TimePart> parts_of(const Report& report) {
  constexpr std::array order{Step::backproject, Step::filter, Step::read,
                             Step::write,       Step::upload, Step::download};
  std::vector<TimePart> parts;
  double covered = 0;
  for (std::size_t k = 0; k < order.size(); ++k) {
    const double busy = busy_time(report, std::span(order).first(k + 1));
    parts.push_back({name_of(order[k]), busy - covered});
    covered = busy;
  }
  parts.push_back({"buffers", report.wall_s - covered});
  return parts;
}

std::string bottleneck_of(const Report& report) {
  struct Bottleneck {
    const char* words;
    double busy_s;
    Index bytes;
  };
  const auto moving = [&](const char* words, Step stage) {
    const StageReport& entry = report.stages[std::size_t(stage)];
    return Bottleneck{words, entry.busy_s, entry.bytes};
  };
  const Bottleneck worst = std::ranges::max(
      {Bottleneck{"filtering and back-projection",
                  busy_time(report, std::array{Step::filter, Step::backproject}), 0},
       moving("reading the projections", Step::read), moving("writing the volume", Step::write),
       moving("copying to the device", Step::upload),
       moving("copying from the device", Step::download),
       Bottleneck{"making and freeing buffers", report.parts.back().seconds, 0}},
      {}, &Bottleneck::busy_s);
  return fmt::format("The bottleneck is {}, busy for {:.0f}% of the reconstruction{}.", worst.words,
                     100 * worst.busy_s / report.wall_s,
                     worst.bytes > 0
                         ? fmt::format(" at {:.3g} GB/s", 1e-9 * double(worst.bytes) / worst.busy_s)
                         : "");
}

}  // namespace

void account_for_time(Report& report) {
  std::ranges::sort(report.activities, {}, &Activity::begin_s);
  report.stages = stages_of(report);
  report.parts = parts_of(report);
  report.bottleneck = bottleneck_of(report);
}

}  // namespace conebeam
