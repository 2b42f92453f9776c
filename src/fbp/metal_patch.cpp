#include "fbp/metal_patch.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "geometry/voxel_frame.hpp"
#include "views/metal_estimate.hpp"
#include "views/metal_kernels.hpp"
#include "views/starved_rays.hpp"

namespace conebeam {
namespace {

/// The box of `grid`'s voxels that may lie within the `other` grid.
std::array<Range, 3> part_within(const Grid& grid, const Grid& other) {
  const VoxelFrame frame(grid);
  const Vec3 middle = frame.step(other.center - grid.origin());
  std::array<Range, 3> part{};
  for (int a = 0; a < 3; ++a) {
    double half = 0;
    for (int b = 0; b < 3; ++b) {
      half += 0.5 * double(other.size[b]) * other.voxel[b] * std::abs(frame.step(other.axes[b])[a]);
    }
    const auto inside = [&](double index) {
      return Index(std::clamp(std::ceil(index), 0.0, double(grid.size[a])));
    };
    part[a] = {inside(middle[a] - half), inside(middle[a] + half)};
  }
  return part;
}

void widen_to(Range& range, Range more) {
  if (more.empty()) return;
  range = range.empty() ? more
                        : Range{std::min(range.begin, more.begin), std::max(range.end, more.end)};
}

}  // namespace

void MetalPatch::apply(Index z, std::span<float> slice) const {
  if (slices.empty()) return;
  for (const kernels::MetalVoxel& voxel : slices[z]) voxel.put_into(slice.data());
}

void MetalPatch::apply(float* volume, Index slice_voxels, Queue& queue) const {
  if (slices.empty()) return;
  // The table is kept small enough to be left out of the memory budgets.
  constexpr Index most_voxels = Index{1} << 16;
  const QueueArray<kernels::MetalVoxel> uploaded(queue, most_voxels);
  for (Index z = 0; z < std::ssize(slices); ++z) {
    for_each_piece({0, std::ssize(slices[z])}, most_voxels, [&](Range some) {
      uploaded.write(std::span(slices[z]).subspan(some.begin, some.size()));
      queue.for_each({some.size(), 1, 1},
                     kernels::PutMetalBack{uploaded.get(), volume + z * slice_voxels});
    });
  }
  queue.finish();
}

void MetalPatchJob::for_each_voxel(Index z, const auto& visit) const {
  const auto& [around, voxels] = *estimate_->distance;
  const kernels::VoxelBox distance{voxels.data(), int(around.size[0]), int(around.size[1]),
                                   int(around.size[2])};
  const VoxelFrame frame(around);
  const Vec3 step = frame.step(grid_.voxel.x * grid_.axes[0]);
  const double steps_per_voxel = 1 / norm(step);
  for (Index y = box_[1].begin; y < box_[1].end; ++y) {
    const Vec3 start = frame.step(grid_.position({0, double(y), double(z)}) - around.origin());
    for (Index x = box_[0].begin; x < box_[0].end;) {
      const Vec3 place = start + double(x) * step;
      // The metal's surface lies at a distance of about half a voxel, and its blur ends soon after.
      const float away = distance({float(place.x), float(place.y), float(place.z)});
      if (away < 1.25F) visit(x, y, std::min(2.5F - 2 * away, 1.0F));
      x += std::max<Index>(Index((away - 2) * steps_per_voxel), 1);
    }
  }
}

MetalPatchJob::MetalPatchJob(const Scan& scan, const Grid& grid, const FdkOptions& options)
    : estimate_(options.corrections.estimates.metal), grid_(grid) {
  if (!options.corrections.metal || !estimate_ || !estimate_->puts_back) return;
  box_ = part_within(grid, estimate_->distance->grid);
  if (options.slices) box_[2] = overlap(box_[2], *options.slices);
  if (box_[2].empty()) return;

  counts_.resize(grid.size[2]);
  std::vector<std::array<Range, 2>> outlines(grid.size[2]);
  tbb::parallel_for(box_[2].begin, box_[2].end, [&](Index z) {
    Index count = 0;
    std::array<Range, 2> outline{};
    for_each_voxel(z, [&](Index x, Index y, float /*share*/) {
      ++count;
      widen_to(outline[0], {x, x + 1});
      widen_to(outline[1], {y, y + 1});
    });
    counts_[z] = count;
    outlines[z] = outline;
  });
  voxels_ = std::reduce(counts_.begin(), counts_.end());
  if (voxels_ == 0) return;
  box_ = {};
  for (Index z = 0; z < grid.size[2]; ++z) {
    widen_to(box_[0], outlines[z][0]);
    widen_to(box_[1], outlines[z][1]);
    if (counts_[z] > 0) widen_to(box_[2], {z, z + 1});
  }

  const auto middle = [&](int a) { return 0.5 * double(box_[a].begin + box_[a].end - 1); };
  Grid part = grid;
  part.size = {box_[0].size(), box_[1].size(), box_[2].size()};
  part.center = grid.position({middle(0), middle(1), middle(2)});
  FdkOptions plain = options;
  plain.corrections.metal = false;
  plain.force = plain.keep_outside = true;  // The main job handles doubts and the field of view.
  plain.slices.reset();
  plain.sink_slices = 0;
  plain.sink_bytes = std::max<Index>(options.sink_bytes, 0) + bytes() + estimate_->bytes();
  if (options.progress) plain.progress = [tell = options.progress](double) { return tell(0); };
  uncorrected_ = std::make_unique<Fdk>(with_starved_rays_darkest(scan), part, plain);
}

class MetalPatchJob::Collector final : public VolumeSink {
 public:
  Collector(const MetalPatchJob& job, MetalPatch& patch) : job_(job), patch_(patch) {}

  void write(Index z, std::span<const float> slice) override {
    const auto& [columns, rows, slices] = job_.box_;
    std::vector<kernels::MetalVoxel>& own = patch_.slices[slices.begin + z];
    own.reserve(job_.counts_[slices.begin + z]);
    job_.for_each_voxel(slices.begin + z, [&](Index x, Index y, float share) {
      own.push_back({int(y * job_.grid_.size[0] + x), share,
                     slice[(y - rows.begin) * columns.size() + x - columns.begin]});
    });
  }

 private:
  const MetalPatchJob& job_;
  MetalPatch& patch_;
};

MetalPatch MetalPatchJob::run() const {
  MetalPatch patch;
  if (empty()) return patch;
  patch.slices.resize(grid_.size[2]);
  Collector collector(*this, patch);
  uncorrected_->run(collector);
  return patch;
}

FdkOptions leaving_metal_out(FdkOptions options) {
  std::shared_ptr<const MetalEstimate>& estimate = options.corrections.estimates.metal;
  if (!estimate) return options;
  auto changed = std::make_shared<MetalEstimate>(*estimate);
  changed->puts_back = false;
  estimate = std::move(changed);
  return options;
}

}  // namespace conebeam
