// The planner and the scheduler, on simulated machines and at sizes that no test machine has.

#include <gtest/gtest.h>

#include <random>

#include "geometry/footprint.hpp"
#include "run/planner.hpp"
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

/// A back-projection of any size, which is only ever planned.
class ImaginaryTask final : public Task {
 public:
  ImaginaryTask(Dice& dice, std::vector<Range> slice_rows, Detector detector, Index slice_voxels)
      : slice_rows_(std::move(slice_rows)), views_(dice.size(3, 70000)) {
    layers = {0, std::ssize(slice_rows_)};
    sums = true;
    inputs = {{.layer_bytes = 2 * detector.pixels(),
               .row_bytes = 2 * detector.columns,
               .working_bytes = dice.size(1, 1e6),
               .reads_bands = dice.between(0, 3) > 1}};
    outputs = {{.layer_floats = slice_voxels}};
    needs_ = {.slab = dice.size(1, 400),
              .slab_multiple = dice.size(1, 40),
              .batch = dice.size(1, 300),
              .useful_spare_bytes = dice.size(1, 1e8)};
    bytes_per_row_ = 16 * detector.columns;
  }

  [[nodiscard]] Region region_of(Range slab) const override {
    return {{0, views_}, band_of(slice_rows_, slab)};
  }

  [[nodiscard]] Needs needs(const Queue& queue) const override {
    Needs all = needs_;
    all.memory = [&](const TileShape& shape) {
      return queue.use_of(shape.batch * shape.rows * bytes_per_row_);
    };
    return all;
  }

  /// What its tiles cannot do without, counted apart from the planner.
  [[nodiscard]] Index tile_bytes(const TileShape& shape) const {
    return shape.batch * shape.rows * (bytes_per_row_ + inputs[0].row_bytes) +
           4 * shape.accumulators * shape.slab * outputs[0].layer_floats + shape.spare_bytes;
  }

  [[nodiscard]] std::unique_ptr<Worker> start(const WorkerContext& /*context*/) const override {
    throw Error("it is only planned");
  }

 private:
  std::vector<Range> slice_rows_;
  Index views_;
  Needs needs_;
  Index bytes_per_row_;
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

    const ImaginaryTask task(dice, slice_rows, detector, grid.slice_voxels());
    const bool on_host = seed % 4 == 0;
    const DeviceGroup device(on_host ? "cpu" : "standin", {});
    const Queues queues = device.queues();
    const Tiler tiler(task, *queues.front(), true);
    const MemoryUse least = tiler.smallest().memory;
    EXPECT_FALSE(tiler.fastest({least.host - 1, least.device}, 8));
    const MemoryUse limit{least.host * dice.size(1, 3000), least.device * dice.size(1, 3000)};
    const std::optional<Tiling> tiling = tiler.fastest(limit, 12);
    ASSERT_TRUE(tiling);
    EXPECT_LE(tiling->memory.host, limit.host);
    EXPECT_LE(tiling->memory.device, limit.device);
    EXPECT_LE(task.tile_bytes(tiling->shape), on_host ? limit.host : limit.device);

    Scheduler scheduler({0, size[2]}, {{tiling->shape.slab, tiler.needs().slab_multiple}});
    Index next = 0;
    for (Range slab; !(slab = scheduler.claim(0, 0).layers).empty(); next = slab.end) {
      ASSERT_EQ(slab.begin, next);
      const Range band = task.region_of(slab).rows;
      ASSERT_LE(band.size(), tiling->shape.rows);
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
/// once. Like the executor's reader, a lane asks for more when its slab is nearly summed.
Outcome simulate_lanes(Index total, const std::vector<LaneSpeed>& guesses,
                       const std::vector<double>& speeds) {
  struct State {
    std::deque<Range> slabs;
    double fraction = 0;
    bool finished = false;
  };
  constexpr double tick = 1e-3;
  Scheduler scheduler({0, total}, guesses);
  std::vector<State> lanes(guesses.size());
  std::vector<int> written(total);
  Outcome outcome{0, std::vector<Index>(guesses.size())};
  const auto active = [](const State& lane) { return !lane.finished || !lane.slabs.empty(); };
  for (; std::ranges::any_of(lanes, active) && outcome.seconds < 1000; outcome.seconds += tick) {
    for (int k = 0; k < std::ssize(lanes); ++k) {
      State& lane = lanes[k];
      if (!lane.finished &&
          (lane.slabs.empty() || (lane.slabs.size() == 1 && lane.fraction > 0.9))) {
        const Scheduler::Answer answer = scheduler.claim(k, outcome.seconds);
        for (const int other : answer.dismissed) lanes[other] = {.finished = true};
        if (!answer.layers.empty()) lane.slabs.push_back(answer.layers);
        EXPECT_LE(answer.layers.size(), guesses[k].most_layers);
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
  const LaneSpeed gpu{192, 32, 150};
  const Outcome outcome = simulate_lanes(1024, {gpu, gpu, gpu, gpu}, {100, 100, 100, 100});
  EXPECT_EQ(outcome.slices, std::vector<Index>(4, 256));
}

TEST(Scheduler, AStalledDeviceLosesItsSlab) {
  const LaneSpeed gpu{192, 32, 100};
  const Outcome outcome = simulate_lanes(1024, {gpu, gpu}, {0, 100});
  EXPECT_EQ(outcome.slices, (std::vector<Index>{0, 1024}));
  EXPECT_LT(outcome.seconds, 1.01 * 10.24);
}

TEST(Scheduler, NoMixOfSpeedsIsSlowerThanItsFastestDeviceAlone) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    Dice dice(seed);
    const Index total = dice.size(200, 3000);
    std::vector<LaneSpeed> guesses;
    std::vector<double> speeds;
    for (Index lane = dice.size(2, 6); lane > 0; --lane) {
      speeds.push_back(double(dice.size(speeds.empty() ? 200 : 1, 400)));
      // The guesses are wrong by up to five times, either way.
      guesses.push_back(
          {dice.size(32, 300), dice.size(1, 33), speeds.back() * double(dice.size(2, 50)) / 10});
    }
    const double alone = double(total) / std::ranges::max(speeds);
    EXPECT_LT(simulate_lanes(total, guesses, speeds).seconds, 1.03 * alone + 0.06)
        << "seed " << seed;
  }
}

}  // namespace
}  // namespace conebeam::test
