// Times the projector pair. The adjoint is given a noisy scan y, and the forward projector is given
// the volume x that FDK makes of y. No workload has voxels finer than its pixels, so each pixel has
// one ray.

#include <tbb/blocked_range.h>
#include <tbb/parallel_for.h>
#include <tbb/parallel_reduce.h>

#include <algorithm>
#include <cmath>

#include "bench/workload.hpp"
#include "conebeam/projector.hpp"
#include "device/device_group.hpp"
#include "device/reference/reference_queue.hpp"
#include "solve/supersampling.hpp"

namespace conebeam::bench {
namespace {

/// One element of A x, in double.
double forward_at(const Projection& whole, std::span<const float> x, Index ray) {
  double sum = 0;
  reference::walk_ray(whole, ray, [&](Index voxel, double weight) { sum += weight * x[voxel]; });
  return sum;
}

/// One element of Aᵀ y, in double. It uses a grid of that one voxel, in which the voxel has the
/// same weights as in the whole grid.
double adjoint_at(const Projection& whole, std::span<const float> y, Index voxel) {
  const auto [line, i] = std::div(voxel, whole.grid.size[0]);
  const auto [k, j] = std::div(line, whole.grid.size[1]);
  Projection alone = whole;
  alone.grid.center = whole.grid.position({double(i), double(j), double(k)});
  alone.grid.size = {1, 1, 1};

  const auto pixels_in = [](ValueRange shadow, Index pixels) {
    return overlap({Index(std::ceil(shadow.low)), Index(std::ceil(shadow.high))}, {0, pixels});
  };
  const Detector detector = whole.detector;
  double sum = 0;
  for (Index view = 0; view < std::ssize(whole.views); ++view) {
    const auto shadow = shadow_of(alone.grid, whole.views[view]);
    const Range columns = pixels_in(shadow[0], detector.columns);
    const Range rows = pixels_in(shadow[1], detector.rows);
    for (Index row = rows.begin; row < rows.end; ++row) {
      for (Index column = columns.begin; column < columns.end; ++column) {
        const Index ray = (view * detector.rows + row) * detector.columns + column;
        reference::walk_ray(alone, ray, [&](Index, double weight) { sum += weight * y[ray]; });
      }
    }
  }
  return sum;
}

/// The correct values of some random elements of an array.
class ReferenceValues {
 public:
  ReferenceValues(Index size, const auto& value_at)
      : probes_(choose_probes(4096, size)), values_(probes_.size()) {
    tbb::parallel_for(std::size_t{0}, probes_.size(),
                      [&](std::size_t k) { values_[k] = value_at(probes_[k]); });
  }

  [[nodiscard]] double relative_error(std::span<const float> array) const {
    double error = 0;
    double norm = 0;
    for (std::size_t k = 0; k < probes_.size(); ++k) {
      error += std::pow(array[probes_[k]] - values_[k], 2);
      norm += std::pow(values_[k], 2);
    }
    return std::sqrt(error / norm);
  }

 private:
  std::vector<Index> probes_;
  std::vector<double> values_;
};

double dot_product(std::span<const float> a, std::span<const float> b) {
  const auto add = [&](const tbb::blocked_range<std::size_t>& some, double sum) {
    for (std::size_t k = some.begin(); k < some.end(); ++k) sum += double(a[k]) * b[k];
    return sum;
  };
  return tbb::parallel_reduce(tbb::blocked_range<std::size_t>(0, a.size()), 0.0, add, std::plus{});
}

}  // namespace

std::vector<BenchmarkResult> time_pair(const Workload& workload,
                                       std::span<const FdkOptions> variants, int repeats) {
  refuse_kernels(variants, "the projectors");
  const Grid grid = workload.grid();
  Scan scan = workload.scan();
  const HostArray y(scan);
  const HostArray x(grid.size[2], grid.slice_voxels());
  ArraySink sink(x.values());
  Fdk(scan, grid, plain_fdk(variants.front())).run(sink);

  const Projection whole{grid, workload.detector, scan.geometry.views()};
  const ReferenceValues rays(std::ssize(y.values()),
                             [&](Index ray) { return forward_at(whole, x.values(), ray); });
  const ReferenceValues voxels(grid.voxels(),
                               [&](Index voxel) { return adjoint_at(whole, y.values(), voxel); });
  const HostArray forward(workload.views, workload.detector.pixels());
  const HostArray adjoint(grid.size[2], grid.slice_voxels());

  std::vector<BenchmarkResult> results(variants.size());
  for (std::size_t k = 0; k < variants.size(); ++k) {
    const FdkOptions& options = variants[k];
    const DeviceGroup device(options.device, {.name = "projectors"});
    const Queues queues = device.queues();
    Queue& queue = *queues.front();
    const Projector projector(scan.geometry, grid,
                              {.device = device.name,
                               .threads = options.threads,
                               .device_memory = options.device_memory,
                               .memory = options.memory,
                               .precision = options.precision});
    BenchmarkResult& result = results[k];
    result.device = projector.device();
    result.forward_s =
        time_on_device(queue, repeats, x.values(), forward.values(),
                       [&](const auto& in, const auto& out) { projector.forward(in, out); });
    result.adjoint_s =
        time_on_device(queue, repeats, y.values(), adjoint.values(),
                       [&](const auto& in, const auto& out) { projector.adjoint(in, out); });
    result.forward_error = rays.relative_error(forward.values());
    result.adjoint_error = voxels.relative_error(adjoint.values());
    result.dot_mismatch = std::abs(
        dot_product(x.values(), adjoint.values()) / dot_product(forward.values(), y.values()) - 1);
  }
  return results;
}

}  // namespace conebeam::bench
