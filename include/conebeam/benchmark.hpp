#pragma once

#include <string>
#include <vector>

#include "conebeam/fdk.hpp"

namespace conebeam {

/// The names of the standard workloads. docs/performance.md defines them.
std::vector<std::string> workload_names();

/// What a workload times.
enum class WorkloadKind {
  fdk,     ///< Filtered back-projection.
  pair,    ///< The forward projector and its adjoint, with their arrays on the device.
  solver,  ///< The default solver, from its start to its end, with its arrays on the device.
};

/// The measurements of one workload. Fields that belong to another kind of workload are 0.
struct BenchmarkResult {
  std::string workload;
  std::string device;
  std::string kernel;  ///< FDK's back-projector. It is empty for other kinds of workload.
  Precision precision = Precision::fast;

  // FDK's figures.
  /// The speed of the back-projection kernel in GUPS (10⁹ voxel updates a second), with every voxel
  /// computed. On a helix, a voxel counts only in the views that see it.
  double gups = 0;
  double rmse_hu = 0;  ///< The RMS error against FDK in double, at 65,536 random voxels.
  /// The time from a float32 array on the host to an existing output array, planning included.
  double host_to_host_s = 0;

  // The figures of the projector pair. Each error is the RMS difference from the projector in
  // double, at 4096 random rays or voxels, divided by the RMS of the values there.
  double forward_s = 0;
  double adjoint_s = 0;
  double forward_error = 0;
  double adjoint_error = 0;
  double dot_mismatch = 0;  ///< |⟨x, Aᵀy⟩ / ⟨Ax, y⟩ − 1|, over the whole arrays.

  WorkloadKind kind = WorkloadKind::fdk;
  bool reduced = false;  ///< The workload ran at the smaller size that it has for CPUs.

  // A solver's figures. Here `rmse_hu` and `fdk_rmse_hu` are errors against the phantom itself, and
  // `passes` is the number of iterations.
  double seconds = 0;
  double passes = 0;
  double fdk_s = 0;  ///< The time of FDK with a Hann window, on the same arrays.
  double fdk_rmse_hu = 0;
};

/// Simulates a workload's noisy scan once, and runs it `repeats` times with each of the `variants`.
/// Times are medians. All variants must have the same filter. If any variant runs on a CPU, all use
/// the workload's reduced size, if it has one.
std::vector<BenchmarkResult> benchmark(const std::string& workload,
                                       const std::vector<FdkOptions>& variants, int repeats = 3);

}  // namespace conebeam
