#pragma once

// Fits a job into memory. Pure arithmetic, so it is tested at sizes that no machine has.

#include <optional>
#include <span>

#include "device/device.hpp"

namespace conebeam {

/// Chunks that can be in flight between reading and the device.
inline constexpr int staging_buffers = 3;

/// The sizes of a job.
struct Workload {
  std::span<const Range> slice_rows;  ///< The detector rows that each slice needs.
  Index views = 0;
  Detector detector;
  Index slice_voxels = 0;
  Index row_bytes = 0;           ///< Of one row of samples.
  Index table_bytes = 0;         ///< Of one view's weights.
  Index exposure_row_bytes = 0;  ///< Of one row of BandExposure.
  Index read_bytes = 0;          ///< The working memory of one thread that reads.
  bool reads_bands = true;
  bool live = false;    ///< As in SourceLayout.
  int sink_slices = 0;  ///< As in FdkOptions.
};

struct Budget {
  Index host = 0;
  Index device = 0;  ///< Not used for a device that works in host memory.
  int threads = 1;
};

/// How one device works through its slabs. It serves any run of up to `capacity.slab_slices`.
struct LanePlan {
  Capacity capacity;
  Index chunk_views = 0;  ///< Views read together. It divides the batch.
  int readers = 1;        ///< Threads.
  int writers = 1;        ///< Threads, each with a buffer of one slice.
  Index host_bytes = 0;
  Index device_bytes = 0;
};

/// The fastest plan within the budget, if any is.
std::optional<LanePlan> plan_lane(const Workload& work, const DeviceNeeds& needs,
                                  const Budget& budget);

/// The plan that needs the least memory: one slice, one view and one thread at a time.
LanePlan smallest_plan(const Workload& work, const DeviceNeeds& needs);

}  // namespace conebeam
