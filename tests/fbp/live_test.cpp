#include "conebeam/live.hpp"

#include <gtest/gtest.h>

#include <future>

#include "conebeam/error.hpp"
#include "support/scenes.hpp"

namespace conebeam::test {
namespace {

class Live : public testing::Test {
 protected:
  void push(LiveFdk& live, Range views) const {
    const Index size = geometry.detector().pixels();
    for (Index k = views.begin; k < views.end; ++k)
      live.push(std::span(pixels).subspan(k * size, size));
  }

  Geometry geometry = Geometry::circular(bench_orbit(even_angles(300)));
  Grid grid{.size = {72, 60, 24}};
  std::vector<float> pixels = pixels_of(simulate(marks(), geometry));
};

TEST_F(Live, GivesTheVolumeThatTheWholeScanDoes) {
  for (const Index memory : {0, 4 << 20}) {
    const FdkOptions options{.precision = Precision::exact, .memory = memory};
    LiveFdk live(geometry, grid, options);
    push(live, {0, 299});
    EXPECT_THROW((void)live.finish(), InputError);
    push(live, {299, 300});
    EXPECT_THROW(push(live, {0, 1}), InputError);
    const Volume volume = live.finish();
    EXPECT_NEAR(blob_at(volume, {-10, -10, 8}, 2).mean, 0.06, 0.001);
    EXPECT_LT(difference(volume.voxels, fdk(pixels, geometry, grid, options).voxels).largest, 1e-6);
  }
}

TEST_F(Live, WorksBeforeTheLastViewAndCanBeAbandoned) {
  std::promise<void> halfway;
  std::once_flag once;
  LiveFdk live(geometry, grid, {.progress = [&](double done) {
                 if (done > 0.5) std::call_once(once, [&] { halfway.set_value(); });
                 return true;
               }});
  push(live, {0, 290});
  EXPECT_EQ(halfway.get_future().wait_for(std::chrono::minutes(1)), std::future_status::ready);
  EXPECT_THROW(live.push(std::vector<float>(3)), InputError);
}

}  // namespace
}  // namespace conebeam::test
