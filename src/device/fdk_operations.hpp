#pragma once

// The two operations of a filtered back-projection, which each device implements in its own way.
// One thread drives both, inside the task arena that they may use.

#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "device/fdk_job.hpp"
#include "device/timeline.hpp"

namespace conebeam {

/// A batch of filtered views, in whatever form its device's back-projector takes.
struct Filtered {
  Range views;
  Range rows;
};

/// Steps 1 and 2 of an FdkJob: the fused corrections, the weights and the ramp.
class RowFilter {
 public:
  virtual ~RowFilter() = default;

  /// Batches from now on hold this band. It also restarts the count of bad pixels.
  virtual void set_band(Band band) = 0;

  /// Returns once the batch's memory may be reused. The result lasts until the next call.
  virtual const Filtered& apply(const Batch& batch) = 0;

  /// For each row of the band, summed over the batches so far.
  [[nodiscard]] virtual std::vector<Index> bad_pixels() const = 0;
};

/// A slab of the volume, in whatever form its device sums it. Other threads may wait for one and
/// read it while the next is being summed.
class Sums {
 public:
  virtual ~Sums() = default;

  /// Starts again from zero, for these slices of the grid.
  virtual void reset(Range slices) = 0;

  /// Blocks until all that was added is in. Returns the name of the kernel that did it.
  virtual std::string wait() = 0;

  /// Copies out one slice, counted from the slab's first, as [y][x], to the host or to the memory
  /// of the device's queue. Thread-safe.
  virtual void read(Index slice, std::span<float> out) = 0;
};

/// Step 3 of an FdkJob. It must outlive its Sums, and the filter must outlive it.
class Backprojector {
 public:
  virtual ~Backprojector() = default;

  [[nodiscard]] virtual std::unique_ptr<Sums> make_sums() = 0;

  /// Both must come from this device, and batches in the order of their views. It may return
  /// while the work is still under way.
  virtual void add(const Filtered& views, Sums& sums) = 0;
};

/// What a filter and a back-projector work with. All of it outlives them.
struct FdkContext {
  const FdkJob& job;
  Capacity capacity;
  Timeline& timeline;  ///< They record their own work in it.
  /// Once requested, return early. A slab whose last add() has returned must still come out whole.
  std::stop_token stop;
};

/// What the planner has to know of a device's filter and back-projector, for one job.
struct FdkNeeds {
  bool in_host_memory = true;  ///< Which budget pays for the bytes below.
  Index batch_views = 1;       ///< The batch that it works best with, and the most it takes.
  Index slice_multiple = 1;    ///< Slabs waste nothing if their slices are a multiple of this.

  double updates_per_s = 1e9;  ///< A guess at its speed, to share out the first slabs.

  Index fixed_bytes = 0;
  Index bytes_per_band_row = 0;
  Index bytes_per_batch_row = 0;  ///< For each row of each view, with a border row on either side.
  Index bytes_per_batch_view = 0;
  Index bytes_per_slice = 0;  ///< For each slice of each Sums.

  /// An upper bound on what they allocate, with so many Sums.
  [[nodiscard]] Index bytes(const Capacity& capacity, int sums) const {
    return fixed_bytes + bytes_per_band_row * capacity.band_rows +
           bytes_per_batch_row * capacity.batch_views * (capacity.band_rows + 2) +
           bytes_per_batch_view * capacity.batch_views +
           bytes_per_slice * capacity.slab_slices * sums;
  }
};

}  // namespace conebeam
