#include <algorithm>

#include "conebeam/error.hpp"
#include "conebeam/stitch.hpp"
#include "device/array_checks.hpp"
#include "stitch/layout.hpp"
#include "support/host.hpp"
#include "volume/operation.hpp"

namespace conebeam {

/// Divides a memory budget among lanes and their caches. Each lane works on whole slices, and all
/// lanes share the blocks of the fit.
struct StitchMemory {
  int lanes = 1;
  int cached_slices = 1;

  StitchMemory(const std::vector<VolumeSource>& volumes, const Budgets& budgets) {
    constexpr Index most_for_blocks = Index{8} << 20;
    Index shared = 0;
    Index slice = 0;
    Index reading = 0;
    Index voxels = 0;
    for (const VolumeSource& volume : volumes) {
      shared += volume.grid().slice_voxels() * stitching::Part::bytes_per_column;
      slice = std::max(slice, volume.grid().slice_voxels() * Index{sizeof(float)});
      reading = std::max(reading, volume.working_bytes);
      voxels = std::max(voxels, volume.grid().voxels());
    }
    shared += std::min(most_for_blocks, 8 * voxels * Index{sizeof(float)});
    // The output's format needs one more slice, for its conversion.
    const Index scratch = (stitching::blend_scratch_slices + 1) * slice + reading;
    const Index room = budgets.host_limit(shared + scratch + slice) - shared;
    cached_slices = int(std::min<Index>((room - scratch) / slice, stitching::ample_cached_slices));
    lanes = int(
        std::min<Index>(room / (scratch + cached_slices * slice), thread_count(budgets.threads)));
  }
};

namespace {

constexpr WorkKind stitching_work{"stitching"};

void require_on_host(const Place& place, const std::string& name) {
  if (!place.device.empty()) {
    throw InputError(name + " is on " + place.device + ", but stitching needs it on the host");
  }
}

}  // namespace

struct Stitcher::State {
  Processor processor;
  StitchMemory memory;
  stitching::Layout layout;
};

// Finding the layout counts as the first half of the progress, and writing as the second.

Stitcher::Stitcher(std::vector<VolumeSource> volumes, const Processor& processor) {
  if (volumes.size() < 2) throw InputError("stitching takes two or more volumes");
  for (const VolumeSource& volume : volumes) {
    if (volume.array()) require_on_host(volume.array()->place, volume.name);
  }
  stitching::check_grids(volumes);
  const VolumeOperation operation(processor, {.work = stitching_work, .light = true});
  const auto state = std::make_shared<State>(State{processor, {volumes, operation.budgets()}});
  operation.run([&] {
    std::vector<stitching::Part> parts;
    const auto count = double(volumes.size());
    const auto reading = [&](double done) {
      operation.report(0.4 * (double(parts.size()) + done) / count);
    };
    for (VolumeSource& volume : volumes) {
      parts.push_back({std::move(volume), {state->memory.lanes, reading}});
    }
    state->layout = stitching::lay_out(
        std::move(parts), {state->memory.lanes, [&](double) { operation.report(0.4); }},
        [&](const Diagnostic& doubt) { operation.warn(doubt); });
  });
  state_ = state;
}

const Grid& Stitcher::grid() const { return state_->layout.grid; }

const std::vector<Placement>& Stitcher::placements() const { return state_->layout.placements; }

const std::vector<std::string>& Stitcher::notes() const { return state_->layout.notes; }

Interval Stitcher::range() const {
  Interval all = state_->layout.parts.front().part.range();
  for (const stitching::PlacedPart& placed : state_->layout.parts) {
    const auto [low, high] = placed.part.range();
    all = {std::min(all.low, placed.gain * low + placed.offset),
           std::max(all.high, placed.gain * high + placed.offset)};
  }
  return all;
}

void Stitcher::write(const VolumeTarget& out) const {
  if (out.array()) require_on_host(out.array()->place, "the output");
  if (out.size()) require_size(*out.size(), grid());
  const VolumeOperation operation(state_->processor, {.work = stitching_work, .light = true});
  operation.run([&] {
    stitching::blend(
        state_->layout.parts, grid().size, out, state_->memory.cached_slices,
        {state_->memory.lanes, [&](double done) { operation.report(0.5 + done / 2); }});
  });
  operation.report(1);
}

Volume stitch(std::vector<VolumeSource> volumes, const Processor& processor) {
  const Stitcher stitcher(std::move(volumes), processor);
  Volume joined{stitcher.grid(), std::vector<float>(stitcher.grid().voxels())};
  stitcher.write(joined.voxels);
  return joined;
}

}  // namespace conebeam
