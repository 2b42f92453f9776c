// The stage that applies an estimate, with estimates that are made by hand.

#include <gmock/gmock.h>

#include "conebeam/calibration.hpp"
#include "device/device_group.hpp"
#include "devices/every_device.hpp"
#include "physics/linearisation.hpp"
#include "views/detector_rows.hpp"
#include "views/line_integrals.hpp"

namespace conebeam::physics {
namespace {

class Removal : public test::EveryDevice {
 protected:
  static constexpr Index views = 12;
  static constexpr Detector detector{24, 16};

  static Geometry orbit_with(Detector size, double pitch, double first_angle = 0) {
    return Geometry::circular({.angles = even_angles(views, 360, first_angle),
                               .detector = size,
                               .pixel = {pitch, pitch},
                               .source_axis = 500,
                               .source_detector = 800});
  }

  /// Scatter that differs from view to view, and slopes along both sides of the detector.
  static std::vector<float> sloping(Detector size, float added) {
    std::vector<float> values;
    for (Index view = 0; view < views; ++view) {
      for (Index y = 0; y < size.rows; ++y) {
        for (Index x = 0; x < size.columns; ++x) {
          values.push_back(added + 0.01F * float(1 + view) +
                           0.08F * (float(x) + 0.5F) / float(size.columns) +
                           0.03F * (float(y) + 0.5F) / float(size.rows));
        }
      }
    }
    return values;
  }

  /// An estimate of that scatter, which leaves the beam's hardening alone.
  static Corrections corrections() {
    constexpr Detector cells{6, 4};
    const ScatterEstimate estimate{orbit_with(cells, 16),
                                   {cells, sloping(cells, 0)},
                                   {{1, 1}, std::vector<float>(views)},
                                   {{1, 1}, {1}},
                                   {{1, 1}, {1}}};
    return {.auto_scatter = true, .estimates = {std::make_shared<ScatterEstimate>(estimate)}};
  }

  static std::vector<float> corrected(const Scan& scan, const Corrections& how = corrections()) {
    const Detector size = scan.geometry.detector();
    const DeviceGroup device(GetParam().device, {"views"});
    const Queues queues = device.queues();
    std::vector<float> pixels(scan.geometry.view_count() * size.pixels());
    LineIntegralReader({scan, how, nullptr}, {0, size.rows}, queues, {}, {})
        .read(pixels.data(), {});
    return pixels;
  }

  static Scan scan_of(const std::vector<float>& signals, double first_angle = 0) {
    return {orbit_with(detector, 4, first_angle), array_source(signals, detector), Exposure{{1}}};
  }
};

TEST_P(Removal, FollowsTheRaysThroughEveryChangeOfTheViews) {
  const std::vector<float> signals = sloping(detector, 0.05F);
  const Scan scan = scan_of(signals);
  const Scan part = every_nth_view(cropped(scan, {5, 23}, {1, 10}), 5);
  for (const Scan& changed : {scan, turned(scan), part, turned(binned(part, 2, 3))}) {
    EXPECT_THAT(corrected(changed), testing::Each(testing::FloatNear(-std::log(0.05F), 1e-4F)));
  }
}

TEST_P(Removal, LeavesSomeSignalWhereScatterExceedsIt) {
  std::vector<float> signals(views * detector.pixels());
  for (std::size_t k = 0; k < signals.size(); ++k) signals[k] = std::pow(0.05F, float(k % 24) - 2);
  const std::vector<float> result = corrected(scan_of(signals));
  EXPECT_THAT(result, testing::Each(testing::AllOf(testing::Gt(-7), testing::Lt(11))));
  EXPECT_TRUE(std::is_sorted(result.begin(), result.begin() + 5));
}

TEST_P(Removal, RefusesWithoutAnEstimateOfThisScan) {
  const std::vector<float> signals = sloping(detector, 0.05F);
  const auto says = [](const char* words) {
    return testing::ThrowsMessage<InputError>(testing::HasSubstr(words));
  };
  EXPECT_THAT([&] { corrected(scan_of(signals), {.auto_scatter = true}); }, says("an estimate"));
  EXPECT_THAT([&] { corrected(scan_of(signals, 7)); }, says("another geometry"));
}

INSTANTIATE_TEST_SUITE_P(Devices, Removal, testing::ValuesIn(test::each_device()), test::label_of);

TEST(Linearisation, MakesWaterAndBoneAddBehindABowtie) {
  const Spectrum spectrum({90, 2.5});
  const TargetAttenuation targets{0.02, 0.05};
  const CoarseImages tables = linearisation_tables(spectrum, true, targets);
  for (const double bowtie : {0.0, 6.0, 20.0}) {
    for (const auto& [water, bone] : {std::pair{5.0, 0.0}, {300, 0}, {20, 10}, {250, 60}}) {
      // The sums of Beer and Lambert's law, over the spectrum.
      double open = 0;
      double behind = 0;
      for (int bin = 0; bin < Spectrum::bins; ++bin) {
        const double kev = spectrum.energy(bin);
        const double signal =
            spectrum.photons(bin) * kev * std::exp(-bowtie * materials::aluminium.total(kev));
        open += signal;
        behind += signal * std::exp(-water * materials::water.total(kev) -
                                    bone * materials::bone.total(kev));
      }
      const std::array<float, 3> values{0, float(bone * targets.bone), float(open)};
      const ScatterCorrection correction{
          {&values[0], 1, 1}, {&values[1], 1, 1}, {&values[2], 1, 1}, tables.first()};
      const double expected = water * targets.water + bone * targets.bone;
      EXPECT_NEAR(correction(float(std::log(open / behind)), 0, 0.5F, 0.5F) / expected, 1, 0.003)
          << bowtie << ' ' << water << ' ' << bone;
    }
  }
}

}  // namespace
}  // namespace conebeam::physics
