#pragma once

// The two operations of a filtered back-projection, which each device implements in its own way.
// One thread calls both, from inside the oneTBB task arena that their parallel loops may use.

#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "device/fdk_job.hpp"
#include "device/timeline.hpp"

namespace conebeam {

/// A batch of filtered views. Each device derives from this type to add the pixels, in the layout
/// that its back-projector reads.
struct Filtered {
  Range views;
  Range rows;
};

/// Steps 1 and 2 of an FdkJob: the row corrections, FDK's weights and the ramp filter.
class RowFilter {
 public:
  virtual ~RowFilter() = default;

  /// Sets the band of rows that later batches hold, and restarts the count of bad pixels.
  virtual void set_band(Band band) = 0;

  /// Filters a batch, and returns once the batch's memory may be reused. The result is valid until
  /// the next call.
  virtual const Filtered& apply(const Batch& batch) = 0;

  /// The number of bad pixels in each row of the band, summed over the batches so far.
  [[nodiscard]] virtual std::vector<Index> bad_pixels() const = 0;
};

/// The accumulator for one slab of the volume, in its device's own layout. Other threads may wait
/// for one accumulator and read it while the next slab is being summed in another.
class Sums {
 public:
  virtual ~Sums() = default;

  /// Starts again from zero, for these slices of the grid.
  virtual void reset(Range slices) = 0;

  /// Blocks until every batch has been added. Returns the name of the kernel that added them.
  virtual std::string wait() = 0;

  /// Copies out one slice, counted from the slab's first, as [y][x], to the host or to the memory
  /// of the device's queue. Thread-safe.
  virtual void read(Index slice, std::span<float> out) = 0;
};

/// Step 3 of an FdkJob. A back-projector must outlive its Sums, and the filter must outlive the
/// back-projector.
class Backprojector {
 public:
  virtual ~Backprojector() = default;

  [[nodiscard]] virtual std::unique_ptr<Sums> make_sums() = 0;

  /// Adds a batch to a slab. Both must come from this device, and batches must come in the order of
  /// their views. The call may return while the work is still under way.
  virtual void add(const Filtered& views, Sums& sums) = 0;
};

/// What a filter and a back-projector are given. Everything that it refers to outlives them.
struct FdkContext {
  const FdkJob& job;
  Capacity capacity;
  Timeline& timeline;  ///< They record the times of their steps here.
  /// Once a stop is requested, calls should return early. A slab whose last add() has already
  /// returned must still be completed.
  std::stop_token stop;
};

/// What the planner has to know of a device's filter and back-projector, for one job.
struct FdkNeeds {
  bool in_host_memory = true;  ///< The bytes below count against the host's budget, not the card's.
  Index batch_views = 1;       ///< The device's best batch size, which is also its largest.
  Index slice_multiple = 1;    ///< Slabs waste nothing if their slices are a multiple of this.

  double updates_per_s = 1e9;  ///< An estimate of the speed, for sharing out the first slabs.

  Index fixed_bytes = 0;
  Index bytes_per_band_row = 0;
  Index bytes_per_batch_row = 0;  ///< For each row of each view, with a border row on either side.
  Index bytes_per_batch_view = 0;
  Index bytes_per_slice = 0;  ///< For each slice of each Sums.

  /// An upper bound on the bytes that the filter, the back-projector and `sums` accumulators
  /// allocate.
  [[nodiscard]] Index bytes(const Capacity& capacity, int sums) const {
    return fixed_bytes + bytes_per_band_row * capacity.band_rows +
           bytes_per_batch_row * capacity.batch_views * (capacity.band_rows + 2) +
           bytes_per_batch_view * capacity.batch_views +
           bytes_per_slice * capacity.slab_slices * sums;
  }
};

}  // namespace conebeam
