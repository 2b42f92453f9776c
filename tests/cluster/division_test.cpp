// Whole jobs under mpirun are tested in tests/cli/test_cluster.py.

#include "run/cluster/division.hpp"

#include <gtest/gtest.h>

namespace conebeam::cluster {
namespace {

constexpr Index card_memory = 1000;

FdkOptions shared(FdkOptions options, int index, int on_host, int cards, Cards dealt = Cards::all) {
  DeviceList host;
  for (int k = 0; k < cards; ++k) {
    host.devices.push_back({"cuda:" + std::to_string(k), "", card_memory, {}, true});
  }
  if (cards > 0) host.devices.push_back({"opencl:0", "", card_memory, {}, true});
  host.devices.push_back({"cpu"});
  share_host(options, {index, on_host, on_host}, [&] { return host; }, dealt);
  return options;
}

TEST(Division, EachRankGetsGpusOfItsOwn) {
  EXPECT_EQ(shared({}, 2, 4, 4).device, "cuda:2");
  EXPECT_EQ(shared({}, 2, 4, 4).device_memory, 0);
  EXPECT_EQ(shared({}, 1, 2, 4).device, "cuda:1,cuda:3");
  EXPECT_EQ(shared({}, 1, 2, 4, Cards::one).device, "cuda:1");
  EXPECT_EQ(shared({.device = "cuda"}, 1, 2, 4).device, "cuda:1");
  EXPECT_EQ(shared({.device = "opencl"}, 1, 2, 4).device, "opencl:0");
  EXPECT_EQ(shared({}, 1, 2, 0).device, "auto");
}

TEST(Division, RanksOnOneCardShareItsMemory) {
  EXPECT_EQ(shared({}, 2, 3, 2).device, "cuda:0");
  EXPECT_EQ(shared({}, 2, 3, 2).device_memory, 400);
  EXPECT_EQ(shared({}, 1, 3, 2).device_memory, 0);
  EXPECT_EQ(shared({}, 1, 3, 2).processes, 3);
}

TEST(Division, TheUsersChoicesStand) {
  const FdkOptions options = shared({.device = "cuda:3", .threads = 7}, 1, 2, 4);
  EXPECT_EQ(options.device, "cuda:3");
  EXPECT_EQ(options.threads, 7);
  EXPECT_EQ(shared({.device_memory = 5}, 1, 2, 1).device_memory, 5);
}

}  // namespace
}  // namespace conebeam::cluster
