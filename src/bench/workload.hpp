#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "conebeam/benchmark.hpp"
#include "device/device_group.hpp"

namespace conebeam::bench {

inline constexpr double hounsfield_unit = 0.02 / 1000;  ///< In 1/mm.

/// A scan, and the grid that it is reconstructed on.
struct Workload {
  Index views;
  Detector detector;
  double pitch;
  Size3 size;
  double voxel;
  double roll = 0;        ///< The detector's turn within its plane, in degrees.
  double lean = 0;        ///< Its turn about its middle row, in degrees.
  bool parallel = false;  ///< A parallel beam, and not a cone.
  double arc = parallel ? 180 : 360;
  double feed = 0;  ///< This member and the next five are as in CircularOrbit.
  double laminography = 0;
  double source_axis = 1000;
  double source_detector = 1500;
  double detector_radius = 0;
  double row_pitch = pitch;
  double slice = voxel;  ///< The height of a voxel.

  [[nodiscard]] Grid grid() const { return {size, {voxel, voxel, slice}}; }

  [[nodiscard]] Geometry geometry() const;

  /// Noisy views of a Shepp-Logan head, which are computed as they are read.
  [[nodiscard]] Scan scan() const;
};

/// A stack of views or slices on the host. All threads share in touching its pages first, since one
/// thread would take seconds.
class HostArray {
 public:
  HostArray(Index layers, Index layer_floats);

  /// Reads all the views of a scan, and makes the scan read from this array afterwards.
  explicit HostArray(Scan& scan);

  [[nodiscard]] std::span<float> values() const { return {values_.get(), size_}; }

 private:
  std::size_t size_;
  std::unique_ptr<float[]> values_;
};

/// Some random indices below `end`, in rising order. They are the same in every run.
std::vector<Index> choose_probes(Index count, Index end);

double median_of(std::vector<double> values);

/// The median time of some runs of `work`, in seconds.
double median_seconds(int repeats, const auto& work) {
  std::vector<double> times(repeats);
  for (double& time : times) {
    const auto begin = std::chrono::steady_clock::now();
    work();
    time = std::chrono::duration<double>(std::chrono::steady_clock::now() - begin).count();
  }
  return median_of(std::move(times));
}

/// Times apply(in, out) on copies of the two arrays in the queue's memory, and copies `out` back.
/// Returns the median time in seconds.
double time_on_device(Queue& queue, int repeats, std::span<const float> in, std::span<float> out,
                      const auto& apply) {
  const Place place{queue.traits().in_host_memory ? "" : queue.device()};
  const QueueArray<float> from(queue, in);
  std::ranges::fill(out, std::nanf(""));  // A NaN shows any element that is never written.
  const QueueArray<float> to(queue, out);
  const double seconds = median_seconds(repeats, [&] {
    apply(ArrayRef<const float>({from.get(), in.size()}, place),
          ArrayRef<float>({to.get(), out.size()}, place));
    wait(place);
  });
  queue.copy(to.get(), std::ssize(out), out.data());
  return seconds;
}

/// Throws InputError if a variant forces one of FDK's kernels on other work.
void refuse_kernels(std::span<const FdkOptions> variants, std::string_view work);

// One function for each WorkloadKind. Each gives the device and the figures of every variant.

std::vector<BenchmarkResult> time_fdk(const Workload& workload,
                                      std::span<const FdkOptions> variants, int repeats);
std::vector<BenchmarkResult> time_pair(const Workload& workload,
                                       std::span<const FdkOptions> variants, int repeats);
std::vector<BenchmarkResult> time_solver(const Workload& workload,
                                         std::span<const FdkOptions> variants, int repeats);

}  // namespace conebeam::bench
