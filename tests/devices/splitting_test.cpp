// However a job is split, by budgets or among devices, the volume is the same.

#include <cstdlib>

#include "device/registry.hpp"
#include "devices/every_device.hpp"
#include "fbp/problem.hpp"
#include "support/dice.hpp"

namespace conebeam::test {
namespace {

constexpr Index mebibyte = 1 << 20;

class Splitting : public EveryDevice {
 protected:
  static Scan scan() { return simulate(marks(), Geometry::circular(bench_orbit(even_angles(60)))); }

  static FdkOptions exact() { return {.precision = Precision::exact, .device = GetParam().device}; }

  static void expect_plain(const FdkOptions& options) {
    const Volume plain = fdk(scan(), grid, exact());
    EXPECT_LT(difference(fdk(scan(), grid, options).voxels, plain.voxels).largest,
              1e-4 * peak_of(plain));
  }

  /// The number of MiB that a refusal asks for.
  static Index minimum_of(const FdkOptions& options, const Scan& of = scan(),
                          const Grid& into = large_grid) {
    try {
      const Fdk job(of, into, options);
    } catch (const InputError& error) {
      const std::string message = error.what();
      return std::stoi(message.substr(message.find("at least ") + 9));
    }
    return 0;
  }

  static inline const Grid grid{{128, 128, 125}, {0.6, 0.6, 0.24}};
  static inline const Grid large_grid{{900, 900, 2}, {0.1, 0.1, 0.1}};
};

TEST_P(Splitting, SmallBudgetsGiveTheSameVolume) {
  FdkOptions options = exact();
  options.memory = 4 * mebibyte;
  options.device_memory = 3 * mebibyte;
  options.threads = 2;  // A stand-in card takes some memory for each thread.
  const FdkPlan plan = Fdk(scan(), grid, options).plan();
  EXPECT_GT(plan.slabs, 2);
  EXPECT_LE(plan.lanes[0].host_bytes, options.memory);
  EXPECT_LE(plan.lanes[0].device_bytes, options.device_memory);
  expect_plain(options);
}

TEST_P(Splitting, ABudgetTooSmallIsRefusedWithTheMinimum) {
  for (const auto budget : {&FdkOptions::memory, &FdkOptions::device_memory}) {
    FdkOptions options = exact();
    const bool has_own_memory = Fdk(scan(), large_grid, options).plan().lanes[0].device_bytes > 0;
    if (budget == &FdkOptions::device_memory && !has_own_memory) continue;
    options.*budget = 1000;
    const Index minimum = minimum_of(options);
    options.*budget = (minimum - 1) * mebibyte;
    EXPECT_EQ(minimum_of(options), minimum);
    options.*budget = minimum * mebibyte;
    EXPECT_EQ(minimum_of(options), 0);
  }
}

TEST_P(Splitting, RandomJobsInRandomBudgetsGiveTheReferenceVolume) {
  Dice dice(11);
  int split_jobs = 0;
  for (int trial = 0; trial < 20; ++trial) {
    const Geometry geometry = dice.geometry();
    const auto pixels = dice.values(geometry.view_count() * geometry.detector().pixels(), 0, 1);
    const Scan noise{geometry, array_source(pixels, geometry.detector())};
    const Grid region = dice.grid(110);

    FdkOptions options = exact();
    options.filter = dice.one_of({Filter::ramp, Filter::cosine, Filter::hann});
    options.cutoff = dice.between(0.5, 1);
    options.force = true;
    FdkOptions reference = options;
    reference.device = "reference";
    const Volume expected = fdk(noise, region, reference);

    if (dice.one_in(4)) options.device += ",cpu";
    options.threads = int(dice.whole(0, 3));
    options.memory = options.device_memory = dice.whole(1, mebibyte);
    while (const Index minimum = minimum_of(options, noise, region)) {
      options.memory = options.device_memory = minimum * mebibyte + dice.whole(0, mebibyte / 4);
    }
    split_jobs += int(Fdk(noise, region, options).plan().slabs > 1);
    EXPECT_LE(difference(fdk(noise, region, options).voxels, expected.voxels).largest,
              2e-4 * peak_of(expected))
        << "trial " << trial;
  }
  EXPECT_GT(split_jobs, 0);
}

TEST_P(Splitting, ADeviceListedTwiceSharesTheWork) {
  FdkOptions options = exact();
  options.device += "," + options.device;
  expect_plain(options);
  EXPECT_EQ(Fdk(scan(), grid, options).plan().devices.size(), 2U);
  options.device += ",cpu,reference";
  expect_plain(options);
}

// A device can be stopped for falling behind just after one of its slabs has been counted as done.
TEST_P(Splitting, AStopSparesASlabWhoseViewsAreAllIn) {
  const FdkProblem problem = pose_problem(scan(), grid, exact());
  const auto device = choose_devices(GetParam().device, "").devices.front();
  const auto queue = device->private_queue();
  const FdkJob& job = problem.job;
  const Range views{0, 60};
  const Range rows{0, job.detector.rows};
  std::vector<float> tables(views.size() * job.table_length);
  for (Index view = 0; view < views.size(); ++view) {
    problem.fill_table(view, std::span(tables).subspan(view * job.table_length, job.table_length));
  }
  const QueueArray<float> samples_there(*queue, pixels_of(scan()));
  const QueueArray<float> tables_there(*queue, tables);

  Timeline timeline;
  const std::stop_source stop;
  const FdkContext context{job, {grid.size[2], rows.size(), 64}, timeline, stop.get_token()};
  const auto filter = queue->row_filter(context);
  const auto backprojector = queue->backprojector(context);
  const auto sums = backprojector->make_sums();
  filter->set_band({rows});
  sums->reset({0, grid.size[2]});
  const Batch batch{views, reinterpret_cast<std::byte*>(samples_there.get()), tables_there.get()};
  backprojector->add(filter->apply(batch), *sums);
  stop.request_stop();
  sums->wait();

  constexpr Index through_a_mark = 96;
  std::vector<float> slice(grid.slice_voxels());
  sums->read(through_a_mark, slice);
  const Volume plain = fdk(scan(), grid, {.device = "cpu"});
  EXPECT_LT(
      difference(slice, std::span(plain.voxels).subspan(through_a_mark * slice.size())).largest,
      1e-4 * peak_of(plain));
}

TEST_P(Splitting, APartOfTheGridLeavesTheRestAlone) {
  const Volume plain = fdk(scan(), grid, exact());
  Volume pieced{grid, std::vector<float>(grid.voxels(), -1)};
  ArraySink sink(pieced.voxels);
  FdkOptions options = exact();
  options.slices = {0, 96};  // The boundary passes through a mark.
  EXPECT_EQ(Fdk(scan(), grid, options).run(sink).devices.at(0).slices, 96);
  EXPECT_EQ(std::ranges::count(pieced.voxels, -1), 29 * grid.slice_voxels());
  options.slices = {96, 125};
  Fdk(scan(), grid, options).run(sink);
  EXPECT_LT(difference(pieced.voxels, plain.voxels).largest, 1e-4 * peak_of(plain));
}

TEST_P(Splitting, ThinJobsPassTheLimitsOfTextures) {
  const auto middle_of = [](Index views, Detector detector) {
    const double pitch = 256.0 / double(detector.columns);
    const CircularOrbit orbit{even_angles(views), detector, {pitch, pitch}, 200, 400};
    return blob_at(reconstruct(big_ball(), orbit, {{7, 7, 1}, {8, 8, 8}}), {}, 25).mean;
  };
  for (const Index views : {2049, 16385, 65537}) {
    EXPECT_NEAR(middle_of(views, {64, 2}), water, 3e-3 * water) << views;
  }
  for (const Index columns : {16385, 40000}) {
    EXPECT_NEAR(middle_of(60, {columns, 4}), water, 1e-3 * water) << columns;
  }
}

/// Keeps the last slices.
class LastSlices final : public VolumeSink {
 public:
  LastSlices(const Grid& grid, Index count)
      : voxels(count * grid.slice_voxels()), first_(grid.size[2] - count) {}

  void write(Index z, std::span<const float> slice) override {
    if (z >= first_) ArraySink(voxels).write(z - first_, slice);
  }

  std::vector<float> voxels;

 private:
  Index first_;
};

TEST_P(Splitting, GridsPassThirtyTwoBits) {
  if (std::getenv("CONEBEAM_LARGE_TESTS") == nullptr) GTEST_SKIP() << "set CONEBEAM_LARGE_TESTS";
  const Geometry geometry = Geometry::circular({even_angles(8), {512, 512}, {1, 1}, 1000, 1500});
  const Scan ball_scan = simulate({{ball({10, -20, 99}, 30, water)}}, geometry);
  // The last two have more than 2³¹ and 2³² voxels in a single slab.
  for (const Size3 size :
       {Size3{1300, 1300, 1300}, {1626, 1626, 1626}, {4200, 4200, 128}, {5900, 5900, 128}}) {
    const Grid whole{size,
                     {200.0 / double(size[0]), 200.0 / double(size[1]), 200.0 / double(size[2])}};
    const Grid top{{size[0], size[1], 2}, whole.voxel, {0, 0, 100 - whole.voxel.z}};
    LastSlices last(whole, 2);
    Fdk(ball_scan, whole, plain_fdk(exact())).run(last);
    const Volume region = fdk(ball_scan, top, plain_fdk(exact()));
    EXPECT_GT(peak_of(region), 0.5 * water);
    EXPECT_LT(difference(last.voxels, region.voxels).largest, 1e-4 * peak_of(region)) << size[0];
  }
}

INSTANTIATE_TEST_SUITE_P(, Splitting, testing::ValuesIn(each_device()), label_of);

}  // namespace
}  // namespace conebeam::test
