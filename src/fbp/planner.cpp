#include "fbp/planner.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "geometry/footprint.hpp"
#include "support/pieces.hpp"

namespace conebeam {
namespace {

Index slices_of(const Workload& work) { return std::ssize(work.slice_rows); }

Index tallest_band(const Workload& work, Index slices) {
  Index rows = 0;
  for (Index first = 0; first + slices <= slices_of(work); ++first) {
    rows = std::max(rows, band_of(work.slice_rows, {first, first + slices}).size());
  }
  return rows;
}

LanePlan make_plan(const Workload& work, const DeviceNeeds& needs, Index slices, Index batch,
                   int accumulators, int threads) {
  LanePlan plan{.capacity = {slices, tallest_band(work, slices), batch, accumulators}};
  // Two views a thread balance the reading, and keep pinned memory, which is dear, small.
  plan.chunk_views =
      needs.in_host_memory ? batch : std::min<Index>(batch, std::bit_floor(2U * unsigned(threads)));
  while (batch % plan.chunk_views != 0) --plan.chunk_views;
  // Readers that waited for a view would keep their cores from summing.
  plan.readers = work.live ? 1 : int(std::min<Index>(threads, plan.chunk_views));
  // More writers than this only queue for the bus, and keep their cores from reading.
  plan.writers = int(std::min<Index>({threads, slices, 8}));

  const Index rows = plan.capacity.band_rows;
  plan.host_bytes =
      staging_buffers * plan.chunk_views * (rows * work.row_bytes + work.table_bytes) +
      2 * rows * work.exposure_row_bytes + plan.readers * work.read_bytes +
      plan.writers * (1 + work.sink_slices) * work.slice_voxels * Index{sizeof(float)};
  (needs.in_host_memory ? plan.host_bytes : plan.device_bytes) += needs.bytes(plan.capacity);
  return plan;
}

/// Thinner slabs read and filter more rows twice. Thicker ones leave more to write at the end,
/// with nothing to overlap it.
Index preferred_slices(const Workload& work, const DeviceNeeds& needs) {
  if (work.live) return slices_of(work);  // Later slabs could only start after the last view.
  constexpr Index slabs = 6;
  constexpr Index thinnest = 192;
  const Index slices = std::max(divide_up(slices_of(work), work.reads_bands ? slabs : 2), thinnest);
  return std::min(divide_up(slices, needs.slice_multiple) * needs.slice_multiple, slices_of(work));
}

/// A rough running time, in units of one voxel update. It only has to rank plans.
double cost_of(const Workload& work, const DeviceNeeds& needs, const LanePlan& plan) {
  const double per_pixel_filtered = needs.in_host_memory ? 20 : 100;
  const double per_pixel_read = (needs.in_host_memory ? 4.0 : 2000.0) / plan.readers;
  const double per_voxel_written = (needs.in_host_memory ? 4.0 : 2000.0) / plan.writers;
  const double per_voxel_pass = double(needs.batch_views) / 16;  // Each batch visits the slab once.

  const Capacity& capacity = plan.capacity;
  const auto passes = double(divide_up(work.views, capacity.batch_views));
  const double view_columns = double(work.views) * double(work.detector.columns);
  double computing = 0;
  double reading = 0;
  for (Index first = 0; first < slices_of(work); first += capacity.slab_slices) {
    const Range slices{first, std::min(first + capacity.slab_slices, slices_of(work))};
    const auto rows = double(band_of(work.slice_rows, slices).size());
    const Index padded = divide_up(slices.size(), needs.slice_multiple) * needs.slice_multiple;
    computing +=
        double(padded * work.slice_voxels) * (double(work.views) + passes * per_voxel_pass);
    computing += rows * view_columns * per_pixel_filtered;
    reading += (work.reads_bands ? rows : 4.0 * double(work.detector.rows)) * view_columns *
               per_pixel_read;
  }
  const double writing = double(slices_of(work) * work.slice_voxels) * per_voxel_written;
  // Stages overlap, but never perfectly, and writing only if there is a second accumulator.
  const double overlapped = capacity.accumulators > 1 ? writing : 0;
  return std::max({computing, reading, overlapped}) + (writing - overlapped) +
         0.1 * (computing + reading + overlapped);
}

}  // namespace

std::optional<LanePlan> plan_lane(const Workload& work, const DeviceNeeds& needs,
                                  const Budget& budget) {
  std::optional<LanePlan> best;
  double least = std::numeric_limits<double>::infinity();
  const auto consider = [&](Index batch, int accumulators, int threads) {
    const auto plan_for = [&](Index slices) {
      return make_plan(work, needs, slices, batch, slices < slices_of(work) ? accumulators : 1,
                       threads);
    };
    const auto fits = [&](Index slices) {
      const LanePlan plan = plan_for(slices);
      return plan.host_bytes <= budget.host && plan.device_bytes <= budget.device;
    };
    Index slices = preferred_slices(work, needs);
    if (!fits(slices)) {
      Index too_many = slices;
      for (slices = 0; too_many - slices > 1;) {
        const Index middle = (slices + too_many) / 2;
        (fits(middle) ? slices : too_many) = middle;
      }
      if (slices == 0) return;
      if (slices > needs.slice_multiple) slices -= slices % needs.slice_multiple;
    }
    const LanePlan plan = plan_for(slices);
    if (const double cost = cost_of(work, needs, plan); cost < least) {
      least = cost;
      best = plan;
    }
  };
  const Index largest = std::min(needs.batch_views, Index(std::bit_ceil(std::size_t(work.views))));
  for (Index batch = largest; batch > 0; batch /= 2) {
    for (int threads = budget.threads; threads > 0; threads /= 2) {
      for (const int accumulators : {2, 1}) consider(batch, accumulators, threads);
    }
  }
  return best;
}

LanePlan smallest_plan(const Workload& work, const DeviceNeeds& needs) {
  return make_plan(work, needs, 1, 1, 1, 1);
}

}  // namespace conebeam
