// The constructors of VolumeSource and VolumeTarget, the input and the output of an operation.

#include <algorithm>

#include "conebeam/processor.hpp"
#include "device/array_checks.hpp"

namespace conebeam {

VolumeSource::VolumeSource(std::size_t voxels, const Grid& grid, Reader reader)
    : grid_(grid), read_(std::move(reader)) {
  validate(grid);
  require_size(voxels, grid);
}

VolumeSource::VolumeSource(const ArrayRef<const float>& voxels, const Grid& grid)
    : VolumeSource(voxels.values.size(), grid,
                   [all = voxels.values](Index z, std::span<float> slice) {
                     std::ranges::copy(all.subspan(z * slice.size(), slice.size()), slice.begin());
                   }) {
  array_ = voxels;
}

VolumeSource::VolumeSource(std::shared_ptr<const ImageStack> images)
    : working_bytes(images->info().working_bytes), grid_(images->info().grid()) {
  const auto& files = images->files();
  if (!files.empty()) name = files.size() == 1 ? files.front() : files.front().parent_path();
  read_ = [stack = std::move(images)](Index z, std::span<float> slice) {
    stack->read(z, {0, stack->info().size[1]}, slice);
  };
}

VolumeTarget::VolumeTarget(const ArrayRef<float>& voxels)
    : array_(voxels),
      size_(voxels.values.size()),
      write_([all = voxels.values](Index z, std::span<const float> slice) {
        ArraySink(all).write(z, slice);
      }) {}

}  // namespace conebeam
