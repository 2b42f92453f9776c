// The planner and the scheduler, on simulated machines and at sizes that no test machine has.

#include <gtest/gtest.h>

#include <map>
#include <random>

#include "fbp/planner.hpp"
#include "fbp/scheduler.hpp"
#include "fbp/timing.hpp"
#include "geometry/footprint.hpp"
#include "support/scenes.hpp"

namespace conebeam::test {
namespace {

class Dice {
 public:
  explicit Dice(unsigned seed) : random_(seed) {}
  double between(double low, double high) {
    return low + (high - low) * double(random_()) * 0x1p-32;
  }
  Index size(double low, double high) {
    return Index(std::exp(between(std::log(low), std::log(high))));
  }

 private:
  std::mt19937 random_;
};

TEST(Planner, EveryPlanFitsItsBudgetAndReadsEveryNeededRow) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const Detector detector{dice.size(8, 8000), dice.size(1, 8000)};
    const Geometry geometry =
        tilted(Geometry::circular(
                   {.angles = even_angles(12, 360, dice.between(0, 30)),
                    .detector = detector,
                    .pixel = {200.0 / double(detector.columns), 200.0 / double(detector.rows)},
                    .source_axis = dice.between(200, 900),
                    .source_detector = 1000,
                    .parallel = seed % 7 == 0,
                    .axis_tilt = dice.between(-5, 5) + (seed % 2 == 0 ? 0 : 180)}),
               dice.between(-9, 9));
    const Size3 size{dice.size(1, 6000), dice.size(1, 6000), dice.size(1, 2000)};
    const Grid grid{size,
                    {100.0 / double(size[0]), 100.0 / double(size[1]), 150.0 / double(size[2])},
                    {0, 0, dice.between(-40, 40)}};
    std::vector<ProjectionMatrix> matrices;
    for (const View& view : geometry.views()) matrices.push_back(in_voxels(view.matrix(), grid));
    const std::vector<Range> slice_rows = rows_of_slices(matrices, size, detector.rows);

    const Workload work{.slice_rows = slice_rows,
                        .views = dice.size(3, 70000),
                        .detector = detector,
                        .slice_voxels = grid.slice_voxels(),
                        .row_bytes = 2 * detector.columns,
                        .table_bytes = 4 * detector.columns,
                        .read_bytes = dice.size(1, 1e6),
                        .reads_bands = seed % 3 != 0};
    const DeviceNeeds needs{.in_host_memory = seed % 4 == 0,
                            .batch_views = dice.size(1, 300),
                            .slice_multiple = dice.size(1, 40),
                            .fixed_bytes = dice.size(1, 1e7),
                            .bytes_per_batch_row = 16 * detector.columns,
                            .bytes_per_slice = 4 * grid.slice_voxels()};
    const LanePlan least = smallest_plan(work, needs);
    EXPECT_FALSE(plan_lane(work, needs, {least.host_bytes - 1, least.device_bytes, 8}));
    const Budget budget{least.host_bytes * dice.size(1, 3000),
                        least.device_bytes * dice.size(1, 3000), 12};
    const std::optional<LanePlan> plan = plan_lane(work, needs, budget);
    ASSERT_TRUE(plan);
    EXPECT_LE(plan->host_bytes, budget.host);
    EXPECT_LE(needs.bytes(plan->capacity), needs.in_host_memory ? budget.host : budget.device);
    EXPECT_EQ(plan->capacity.batch_views % plan->chunk_views, 0);

    Scheduler scheduler({0, size[2]}, {{plan->capacity.slab_slices, needs.slice_multiple}});
    Index next = 0;
    for (Range slab; !(slab = scheduler.claim(0, 0).slices).empty(); next = slab.end) {
      ASSERT_EQ(slab.begin, next);
      const Range band = band_of(slice_rows, slab);
      ASSERT_LE(band.size(), plan->capacity.band_rows);
      for (int probe = 0; probe < 40; ++probe) {
        // Corners and edges of the slab as often as its inside, projected in mm.
        const auto index = [&](Index first, Index end) {
          return std::round(std::clamp(dice.between(-0.5, 1.5), 0.0, 1.0) *
                            double(end - 1 - first)) +
                 double(first);
        };
        const Vec3 point =
            grid.position({index(0, size[0]), index(0, size[1]), index(slab.begin, slab.end)});
        const ProjectionMatrix matrix = geometry.views()[probe % 12].matrix();
        const auto upper = Index(std::floor(matrix.row(point) / matrix.depth(point)));
        for (const Index row : {upper, upper + 1}) {
          ASSERT_TRUE(row < 0 || row >= detector.rows || (row >= band.begin && row < band.end));
        }
      }
    }
    EXPECT_EQ(next, size[2]);
  }
}

struct Outcome {
  double seconds = 0;
  std::vector<Index> slices;  ///< That each lane wrote.
};

/// Runs lanes whose true speeds may differ from the guesses, and checks that each slice is written
/// once. Like the pipeline's reader, a lane asks for more when its slab is nearly summed.
Outcome simulate_lanes(Index total, const std::vector<LaneTraits>& traits,
                       const std::vector<double>& speeds) {
  struct State {
    std::deque<Range> slabs;
    double fraction = 0;
    bool finished = false;
  };
  constexpr double tick = 1e-3;
  Scheduler scheduler({0, total}, traits);
  std::vector<State> lanes(traits.size());
  std::vector<int> written(total);
  Outcome outcome{0, std::vector<Index>(traits.size())};
  const auto active = [](const State& lane) { return !lane.finished || !lane.slabs.empty(); };
  for (; std::ranges::any_of(lanes, active) && outcome.seconds < 1000; outcome.seconds += tick) {
    for (int k = 0; k < std::ssize(lanes); ++k) {
      State& lane = lanes[k];
      if (!lane.finished &&
          (lane.slabs.empty() || (lane.slabs.size() == 1 && lane.fraction > 0.9))) {
        const Scheduler::Answer answer = scheduler.claim(k, outcome.seconds);
        for (const int other : answer.dismissed) lanes[other] = {.finished = true};
        if (!answer.slices.empty()) lane.slabs.push_back(answer.slices);
        EXPECT_LE(answer.slices.size(), traits[k].most_slices);
        lane.finished = answer.finished;
      }
      if (lane.slabs.empty()) continue;
      const Range slab = lane.slabs.front();
      lane.fraction += tick * speeds[k] / double(slab.size());
      if (lane.fraction < 1) {
        scheduler.advance(k, lane.fraction, outcome.seconds);
      } else if (scheduler.complete(k, outcome.seconds)) {
        for (Index z = slab.begin; z < slab.end; ++z) ++written[z];
        outcome.slices[k] += slab.size();
        lane.slabs.pop_front();
        lane.fraction = 0;
      }
    }
  }
  EXPECT_EQ(std::ranges::count(written, 1), total);
  return outcome;
}

TEST(Scheduler, EqualDevicesShareEqually) {
  const LaneTraits gpu{192, 32, 150};
  const Outcome outcome = simulate_lanes(1024, {gpu, gpu, gpu, gpu}, {100, 100, 100, 100});
  EXPECT_EQ(outcome.slices, std::vector<Index>(4, 256));
}

TEST(Scheduler, AStalledDeviceLosesItsSlab) {
  const LaneTraits gpu{192, 32, 100};
  const Outcome outcome = simulate_lanes(1024, {gpu, gpu}, {0, 100});
  EXPECT_EQ(outcome.slices, (std::vector<Index>{0, 1024}));
  EXPECT_LT(outcome.seconds, 1.01 * 10.24);
}

TEST(Scheduler, NoMixOfSpeedsIsSlowerThanItsFastestDeviceAlone) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    Dice dice(seed);
    const Index total = dice.size(200, 3000);
    std::vector<LaneTraits> traits;
    std::vector<double> speeds;
    for (Index lane = dice.size(2, 6); lane > 0; --lane) {
      speeds.push_back(double(dice.size(speeds.empty() ? 200 : 1, 400)));
      // The guesses are wrong by up to five times, either way.
      traits.push_back(
          {dice.size(32, 300), dice.size(1, 33), speeds.back() * double(dice.size(2, 50)) / 10});
    }
    const double alone = double(total) / std::ranges::max(speeds);
    EXPECT_LT(simulate_lanes(total, traits, speeds).seconds, 1.03 * alone + 0.06)
        << "seed " << seed;
  }
}

TEST(Timing, PartsAreWhatEachStageAddsAndSumToTheWallClock) {
  Report report{.wall_s = 10,
                .activities = {{"write", 0, 5, 9.5, 9'000'000'000},
                               {"read", 0, 1, 3, 100},
                               {"write", 0, 4, 6, 2'000'000'000},
                               {"backproject", 0, 2, 5, 0}}};
  account_for_time(report);
  std::map<std::string, double> parts;
  for (const TimePart& part : report.parts) {
    if (part.seconds != 0) parts[part.name] = part.seconds;
  }
  EXPECT_EQ(parts, (std::map<std::string, double>{
                       {"backproject", 3}, {"read", 1}, {"write", 4.5}, {"buffers", 1.5}}));
  EXPECT_EQ(report.bottleneck,
            "The bottleneck is writing the volume, busy for 55% of the reconstruction at 2 GB/s.");
}

}  // namespace
}  // namespace conebeam::test
