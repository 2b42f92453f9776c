#include "fbp/timing.hpp"

#include <gtest/gtest.h>

#include <map>

namespace conebeam::test {
namespace {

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
