// Times the default solver on a ball of water with twenty small balls in it, scanned at a low dose.
// The solver is given the line integrals and nothing else.

#include <tbb/blocked_range.h>
#include <tbb/parallel_reduce.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <random>

#include "bench/workload.hpp"
#include "conebeam/iterate.hpp"
#include "conebeam/phantom.hpp"
#include "device/device_group.hpp"

namespace conebeam::bench {
namespace {

constexpr double open_beam_photons = 1e4;
constexpr double scored_radius = 95;  ///< The error is measured within this radius, in mm.

/// bench/compare_gpu_peers.py draws the same balls, so the random generator is a simple one.
Phantom balls_in_water() {
  std::minstd_rand random(2024);
  const auto coordinate = [&] { return 100 * double(random()) / std::minstd_rand::modulus - 50; };
  Phantom phantom{{ball({}, 105, 0.02)}};
  for (const double radius : {1.5, 3.0, 6.0, 12.0}) {
    for (const double contrast : {-0.01, -0.002, 0.002, 0.004, 0.02}) {
      const Vec3 center{coordinate(), coordinate(), coordinate()};
      phantom.ellipsoids.push_back(ball(center, radius, contrast));
    }
  }
  return phantom;
}

/// The fraction of a cubic voxel that lies in a ball. Where the surface may cross the voxel, 8³
/// points are sampled.
double share_in(const Ellipsoid& ball, Vec3 middle, double side) {
  const Vec3 offset = middle - ball.center;
  const double radius = ball.radii.x;
  if (const double depth = radius - norm(offset); std::abs(depth) > side) return depth > 0 ? 1 : 0;
  constexpr int n = 8;
  const auto place = [](int k) { return (k % n + 0.5) / n - 0.5; };
  int inside = 0;
  for (int k = 0; k < n * n * n; ++k) {
    const Vec3 point = offset + side * Vec3{place(k), place(k / n), place(k / (n * n))};
    inside += int{dot(point, point) < radius * radius};
  }
  return double(inside) / (n * n * n);
}

/// The RMS difference in HU from each voxel's true mean, within `scored_radius` of the middle.
double rmse_against(const Phantom& balls, const Grid& grid, std::span<const float> volume) {
  struct Sums {
    double squares = 0;
    double count = 0;
    Sums operator+(Sums other) const { return {squares + other.squares, count + other.count}; }
  };
  const double side = grid.voxel.x;
  const auto add_lines = [&](const tbb::blocked_range<Index>& lines, Sums sums) {
    std::vector<Ellipsoid> crossed;
    for (Index line = lines.begin(); line < lines.end(); ++line) {
      const auto [z, y] = std::div(line, grid.size[1]);
      const Vec3 first = grid.position({0, double(y), double(z)});
      crossed.clear();
      std::ranges::copy_if(balls.ellipsoids, std::back_inserter(crossed),
                           [&](const Ellipsoid& ball) {
                             return std::hypot(first.y - ball.center.y, first.z - ball.center.z) <
                                    ball.radii.x + side;
                           });
      for (Index x = 0; x < grid.size[0]; ++x) {
        const Vec3 middle = first + Vec3{double(x) * side, 0, 0};
        if (norm(middle) >= scored_radius) continue;
        double error = volume[line * grid.size[0] + x];
        for (const Ellipsoid& ball : crossed)
          error -= ball.attenuation * share_in(ball, middle, side);
        sums = sums + Sums{error * error, 1};
      }
    }
    return sums;
  };
  const Sums all = tbb::parallel_reduce(tbb::blocked_range<Index>(0, grid.size[1] * grid.size[2]),
                                        Sums{}, add_lines, std::plus{});
  return std::sqrt(all.squares / all.count) / hounsfield_unit;
}

}  // namespace

std::vector<BenchmarkResult> time_solver(const Workload& workload,
                                         std::span<const FdkOptions> variants, int repeats) {
  refuse_kernels(variants, "a solver");
  const Grid grid = workload.grid();
  const Phantom phantom = balls_in_water();
  Scan scan = simulate(phantom, workload.geometry(), {.photons = open_beam_photons, .seed = 1});
  const Geometry& geometry = scan.geometry;
  const HostArray views(scan);
  const HostArray volume(grid.size[2], grid.slice_voxels());

  std::vector<BenchmarkResult> results;
  for (FdkOptions options : variants) {
    const DeviceGroup device(options.device, {.name = "projectors"});
    const Queues queues = device.queues();
    options.device = device.name;
    BenchmarkResult& result = results.emplace_back();
    result.device = device.name;

    FdkOptions hann = plain_fdk(options);
    hann.filter = Filter::hann;
    result.fdk_s =
        time_on_device(*queues.front(), repeats, views.values(), volume.values(),
                       [&](const auto& y, const auto& x) {
                         Fdk({geometry, source_over(y, geometry.detector())}, grid, hann).run(x);
                       });
    result.fdk_rmse_hu = rmse_against(phantom, grid, volume.values());

    result.seconds = time_on_device(
        *queues.front(), repeats, views.values(), volume.values(),
        [&](const auto& y, const auto& x) {
          result.passes = double(iterate(y, geometry, grid, x, {}, options).residuals.size());
        });
    result.rmse_hu = rmse_against(phantom, grid, volume.values());
  }
  return results;
}

}  // namespace conebeam::bench
