// The library in a program that has several threads, and runs for long.

#include <malloc.h>

#include <filesystem>
#include <future>

#include "conebeam/error.hpp"
#include "conebeam/iterate.hpp"
#include "conebeam/smoothing.hpp"
#include "device/registry.hpp"
#include "devices/every_device.hpp"

namespace conebeam::test {
namespace {

using Endurance = EveryDevice;

TEST_P(Endurance, TwoThreadsReconstructAtOnce) {
  const Geometry geometry = Geometry::circular(bench_orbit(even_angles(90)));
  const auto repeat = [&](const Phantom& phantom, Vec3 point, double value) {
    const Scan scan = simulate(phantom, geometry);
    for (int call = 0; call < 8; ++call) {
      const Volume volume = run(scan, {{9, 9, 9}, {0.5, 0.5, 0.5}, point}).volume;
      EXPECT_NEAR(blob_at(volume, point, 2).mean, value, 0.02 * value);
    }
  };
  auto other = std::async(std::launch::async, repeat, marks(), Vec3{-10, -10, 8}, 0.06);
  repeat(big_ball(), {5, 0, 0}, water);
  other.get();
}

struct Holdings {
  Index host_bytes = 0;
  Index device_bytes = 0;
  Index files = 0;
};

Holdings holdings_on(const Queue& queue) {
  const auto heap = mallinfo2();
  return {Index(heap.uordblks + heap.hblkhd),
          queue.traits().in_host_memory ? 0 : -queue.free_memory(std::numeric_limits<Index>::max()),
          std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {})};
}

TEST_P(Endurance, AThousandCallsLeakNothing) {
  const std::string device = GetParam().device;
  const auto opened = choose_devices(device, "").devices.front();
  const auto queue = opened->queue(nullptr);
  if (device != "cpu" && !opened->info().gpu)
    GTEST_SKIP() << "it would compile kernels for minutes";

  const Scan scan =
      simulate(big_ball(), Geometry::circular({even_angles(12), {16, 8}, {16, 16}, 200, 400}));
  const Grid grid{{12, 12, 6}, {8, 8, 8}};
  const auto call = [&](int count) {
    const FdkOptions options{.device = device, .force = true};
    const Volume volume = fdk(scan, grid, options);
    if (count % 10 != 0) return;
    std::vector<float> smoothed(grid.voxels());
    smooth(volume, smoothed, {.mean = Size3{3, 3, 3}}, Processor({.device = device}));
    iterate(scan, grid, {.iterations = 1}, options);
    EXPECT_THROW(fdk(scan, grid, {.device = device, .progress = [](double) { return false; }}),
                 Cancelled);
  };
  // The caches of allocators and drivers fill in the first rounds, but a leak grows in every one.
  constexpr Index jitter = 16 << 10;
  std::vector<Index> growth;
  for (int round = 0; round < 6; ++round) {
    const Holdings before = holdings_on(*queue);
    for (int count = 0; count < 1000; ++count) call(count);
    const Holdings after = holdings_on(*queue);
    growth.push_back(after.host_bytes - before.host_bytes);
    if (round == 0) continue;
    EXPECT_LE(after.device_bytes, before.device_bytes);
    EXPECT_EQ(after.files, before.files);
    if (growth.back() < jitter) return;
  }
  FAIL() << "the heap grew in each round, by " << testing::PrintToString(growth) << " bytes";
}

INSTANTIATE_TEST_SUITE_P(, Endurance, testing::ValuesIn(each_device()), label_of);

}  // namespace
}  // namespace conebeam::test
