// What FDK does above the devices: the filter's windows, refusals, progress and failures.

#include <gmock/gmock.h>

#include <atomic>

#include "conebeam/error.hpp"
#include "support/scenes.hpp"

namespace conebeam::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

Scan small_scan() { return simulate(big_ball(), Geometry::circular(bench_orbit(even_angles(90)))); }

const Grid small_grid{{16, 16, 300}, {2, 2, 0.1}};

// Views that all hold cos(2π f u) give π · f · window(f) on the axis.
TEST(Fdk, EachWindowHasItsGain) {
  using std::numbers::pi;
  constexpr double frequency = 0.15;
  const Geometry geometry =
      Geometry::circular({.angles = even_angles(8, 180), .detector = {1001, 1}, .parallel = true});
  std::vector<float> pixels;
  for (int k = 0; k < 8 * 1001; ++k) {
    const int u = k % 1001 - 500;
    pixels.push_back(float(std::cos(2 * pi * frequency * u) * std::exp(-u * u / 2e4)));
  }
  const auto gain = [&](Filter filter, double cutoff) {
    return fdk(pixels, geometry, {.size = {1, 1, 1}}, {filter, cutoff}).voxels[0] /
           (pi * frequency);
  };
  // With the cutoff at 0.6 of Nyquist, this frequency is half way to it.
  EXPECT_NEAR(gain(Filter::ramp, 0.6), 1, 1e-3);
  EXPECT_NEAR(gain(Filter::shepp_logan, 0.6), 0.9003, 1e-3);
  EXPECT_NEAR(gain(Filter::cosine, 0.6), 0.7071, 1e-3);
  EXPECT_NEAR(gain(Filter::hamming, 0.6), 0.54, 1e-3);
  EXPECT_NEAR(gain(Filter::hann, 0.6), 0.5, 1e-3);
  EXPECT_NEAR(gain(Filter::ramp, 0.25), 0, 1e-3);
}

TEST(Fdk, RefusesWhatItCannotServeByName) {
  const auto refusal = [](const Scan& scan, const Grid& grid, const FdkOptions& options) {
    try {
      const Fdk job(scan, grid, options);
    } catch (const InputError& error) {
      return std::string(error.what());
    }
    return std::string();
  };
  const Scan scan = small_scan();
  EXPECT_THAT(refusal(scan, {.size = {400, 400, 1}}, {}), HasSubstr("reaches the source"));
  EXPECT_THAT(refusal(scan, small_grid, {.cutoff = 0}), HasSubstr("cutoff"));
  EXPECT_THAT(refusal(scan, small_grid, {.device = "tpu"}), HasSubstr("no device 'tpu'"));
  EXPECT_THAT(refusal(scan, small_grid, {.device = "cuda:99"}), HasSubstr("not available"));
  EXPECT_THAT(refusal(scan, small_grid, {.kernel = "magic"}), HasSubstr("no kernel 'magic'"));
  EXPECT_THAT(refusal({Geometry::circular(bench_orbit()), scan.projections}, small_grid, {}),
              HasSubstr("90 views of 256 x 64 pixels, but the geometry has 360"));
  EXPECT_THAT(refusal({scan.geometry, scan.projections, Exposure{{50}, {100}}}, small_grid, {}),
              HasSubstr("nowhere brighter"));
}

TEST(Fdk, AScanOfBadPixelsIsAnErrorAndNotAnEmptyVolume) {
  for (const double roll : {0, 30}) {
    CircularOrbit orbit = bench_orbit(even_angles(12));
    orbit.axis_tilt = roll;
    const std::vector<float> pixels(12 * orbit.detector.pixels(), NAN);
    EXPECT_THAT([&] { fdk(pixels, Geometry::circular(orbit), small_grid); },
                ThrowsMessage<InputError>(HasSubstr("100% of the projections' pixels")));
  }
}

TEST(Fdk, RefusesAGridOutsideTheField) {
  const Grid above{.size = {4, 4, 4}, .center = {0, 0, 90}};
  EXPECT_THAT([&] { fdk(small_scan(), above); },
              ThrowsMessage<InputError>(HasSubstr("outside the field")));
  EXPECT_THAT(texts_of(Fdk(small_scan(), above, {.force = true}).plan().warnings),
              testing::ElementsAre(HasSubstr("outside the field")));
}

TEST(Fdk, ProgressRisesToOneAndCanCancel) {
  std::vector<double> seen;
  fdk(small_scan(), small_grid, {.progress = [&](double fraction) {
        seen.push_back(fraction);
        return true;
      }});
  EXPECT_EQ(seen.front(), 0);
  EXPECT_EQ(seen.back(), 1);
  EXPECT_TRUE(std::ranges::is_sorted(seen));
  int calls = 0;
  EXPECT_THROW(fdk(small_scan(), small_grid, {.progress = [&](double) { return ++calls < 2; }}),
               Cancelled);
}

class FailingSource final : public ProjectionSource {
 public:
  [[nodiscard]] SourceLayout layout() const override { return inner_->layout(); }
  void read(Index view, Range rows, std::span<std::byte> out) const override {
    if (view == 70) throw InputError("view 70 is damaged");
    inner_->read(view, rows, out);
  }

 private:
  std::shared_ptr<const ProjectionSource> inner_ = small_scan().projections;
};

class FailingSink final : public VolumeSink {
 public:
  void write(Index /*z*/, std::span<const float> /*slice*/) override {
    if (++written > 5) throw Error("the disk is full");
  }
  std::atomic<int> written = 0;
};

TEST(Fdk, AFailureInAnyStageStopsTheRest) {
  FailingSink sink;
  const Fdk bad_read({small_scan().geometry, std::make_shared<FailingSource>()}, small_grid);
  EXPECT_THAT([&] { bad_read.run(sink); }, ThrowsMessage<InputError>("view 70 is damaged"));
  EXPECT_EQ(sink.written, 0);
  EXPECT_THAT([&] { Fdk(small_scan(), small_grid).run(sink); },
              ThrowsMessage<Error>("the disk is full"));
  EXPECT_LT(sink.written, 30);
}

TEST(Sources, TurnCounterClockwise) {
  const std::vector<float> image{1, 2, 3,  //
                                 4, 5, 6};
  using testing::ElementsAre;
  EXPECT_THAT(turned_image(image, {3, 2}, 1), ElementsAre(3, 6, 2, 5, 1, 4));
  EXPECT_THAT(turned_image(image, {3, 2}, -1), ElementsAre(4, 1, 5, 2, 6, 3));
  const auto second_row = [&](int turns) {
    const auto source = turned_source(array_source(image, {3, 2}), turns);
    std::vector<float> row(source->layout().detector.columns);
    source->read(0, {1, 2}, std::as_writable_bytes(std::span(row)));
    return row;
  };
  EXPECT_THAT(second_row(1), ElementsAre(2, 5));
  EXPECT_THAT(second_row(2), ElementsAre(3, 2, 1));
  EXPECT_THAT(second_row(3), ElementsAre(5, 2));
}

}  // namespace
}  // namespace conebeam::test
