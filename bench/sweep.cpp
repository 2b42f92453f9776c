// Times a GPU's own choice of kernel beside its texture kernel, over voxel sizes and detector
// tilts. Errors are against the direct kernel, which is within 0.002 HU of the reference device.
// The detector leans by the tilt, and rolls by up to 4° of it: no kernel meets a roll past 5°.
//
//     sweep [DEVICE]      default: cuda

#include <fmt/format.h>
#include <tbb/parallel_for.h>

#include <algorithm>
#include <cstdio>
#include <string>
#include <vector>

#include "support/scenes.hpp"

namespace {

using namespace conebeam;

constexpr Detector detector{1024, 1024};
constexpr Index views = 360;
constexpr double pitch = 0.4;
constexpr double magnification = 1.5;

struct Run {
  Volume volume;
  Report report;
};

/// The faster of two, since the first may load code.
Run run(const Scan& scan, const Grid& grid, const FdkOptions& options) {
  Run result{{grid, std::vector<float>(grid.voxels())}, {}};
  ArraySink sink(result.volume.voxels);
  const Fdk fdk(scan, grid, plain_fdk(options));
  result.report = std::ranges::max({fdk.run(sink), fdk.run(sink)}, {}, &Report::gups);
  return result;
}

}  // namespace

int main(int argc, char** argv) {
  const std::string device = argc > 1 ? argv[1] : "cuda";
  std::vector<float> pixels(views * detector.pixels());
  fmt::print("{:>5} {:>6} {:>5}  {:<12} {:>6} {:>8} {:>7}\n", "tilt", "px/vox", "side", "kernel",
             "GUPS", "texture", "RMSE/HU");
  for (const double tilt : {0.0, 0.86, 4.0, 15.0, 30.0}) {
    const Geometry geometry =
        test::tilted(Geometry::circular({.angles = even_angles(views),
                                         .detector = detector,
                                         .pixel = {pitch, pitch},
                                         .source_axis = 1000,
                                         .source_detector = 1000 * magnification,
                                         .axis_tilt = std::min(tilt, 4.0)}),
                     tilt);
    const Scan simulated = simulate(Phantom::shepp_logan(110), geometry, {1e6, 1});
    tbb::parallel_for(Index{0}, views, [&](Index view) {
      const auto image = std::span(pixels).subspan(view * detector.pixels(), detector.pixels());
      simulated.projections->read(view, {0, detector.rows}, std::as_writable_bytes(image));
    });
    const Scan scan{geometry, array_source(pixels, detector)};

    for (const double ratio : {0.3, 0.6, 1.0, 1.4, 2.0, 2.5, 3.0, 4.0, 6.0}) {
      const double voxel = ratio * pitch / magnification;
      const Index side = std::min<Index>(Index(960 / ratio) / 32 * 32, 384);
      const Grid grid{{side, side, 128}, {voxel, voxel, voxel}};
      const Run chosen = run(scan, grid, {.device = device});
      const Run texture = run(scan, grid, {.device = device, .kernel = "texture"});
      const Volume exact = fdk(scan, grid, plain_fdk({.device = device, .kernel = "direct"}));
      fmt::print("{:>5} {:>6} {:>5}  {:<12} {:>6.0f} {:>8.0f} {:>7.3f}\n", tilt, ratio, side,
                 chosen.report.devices.front().kernel, chosen.report.gups, texture.report.gups,
                 test::difference(chosen.volume.voxels, exact.voxels).rms / test::hounsfield_unit);
      std::fflush(stdout);
    }
  }
}
