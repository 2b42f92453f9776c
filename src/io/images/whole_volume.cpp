#include "io/images/whole_volume.hpp"

#include <tbb/parallel_for.h>

#include "io/images/file.hpp"
#include "support/cancel.hpp"
#include "support/host.hpp"

namespace conebeam {

void write_volume(const std::filesystem::path& path, const Volume& volume,
                  const VolumeOptions& options) {
  write_volume(path, volume.voxels, volume.grid, options);
}

void write_volume(const std::filesystem::path& path, std::span<const float> voxels,
                  const Grid& grid, const VolumeOptions& options) {
  const auto file = create_volume(path, grid, options);
  if (std::ssize(voxels) != grid.voxels()) {
    images::refuse(path, "the volume has {} voxels, but its grid has {}", voxels.size(),
                   grid.voxels());
  }
  tbb::parallel_for(Index{0}, grid.size[2], [&](Index z) {
    if (options.cancelled && options.cancelled()) throw Cancelled();
    file->write(z, voxels.subspan(z * grid.slice_voxels(), grid.slice_voxels()));
  });
  file->commit();
}

void write_field(VolumeFile& file, const Grid& grid, std::span<const float> field) {
  if (std::ssize(field) != 3 * grid.voxels()) throw InputError("a field has three values a voxel");
  const Index voxels = grid.slice_voxels();
  tbb::parallel_for(Index{0}, grid.size[2], [&](Index z) {
    std::vector<float> slice(3 * voxels);
    for (Index c = 0; c < 3; ++c)
      std::copy_n(&field[(c * grid.size[2] + z) * voxels], voxels, &slice[c * voxels]);
    file.write(z, slice);
  });
}

void images::require_slice_spacing(const ImageStack& stack, const std::string& name) {
  if (!lacks_slice_spacing(stack)) return;
  refuse(name,
         "states pixels of {:.6g} mm, but no distance between its slices; save it as a stack with "
         "a voxel depth (Image > Properties in ImageJ) or with OME's PhysicalSizeZ, or as one "
         "MetaImage, NRRD or NIfTI file with three spacings",
         stack.info().spacing->x);
}

bool images::states_spacing(const ImageStack& stack) {
  return stack.info().spacing && !lacks_slice_spacing(stack);
}

void images::require_spacing(const ImageStack& stack, const std::string& name,
                             std::string_view cure) {
  if (states_spacing(stack)) return;
  refuse(name, "states no {}; {}",
         stack.info().spacing ? "distance between its slices" : "voxel size", cure);
}

Volume images::read_whole(const ImageStack& stack) {
  const Grid grid = stack.info().grid();
  constexpr Index per_mib = (Index{1} << 20) / Index{sizeof(float)};
  if (const Index free = free_host_memory() >> 20; grid.voxels() / per_mib > free) {
    refuse(stack.files().front(), "its {} x {} x {} voxels take {} MiB, but only {} MiB are free",
           grid.size[0], grid.size[1], grid.size[2], grid.voxels() / per_mib, free);
  }
  prepare_to_read(stack);
  // The system takes up to a second to map each gigabyte, so the array grows in cancellable steps.
  std::vector<float> voxels;
  voxels.reserve(grid.voxels());
  while (std::ssize(voxels) < grid.voxels()) {
    check_cancelled();
    voxels.resize(std::min(std::ssize(voxels) + 16 * per_mib, grid.voxels()));
  }
  tbb::parallel_for(Index{0}, grid.size[2], [&](Index z) {
    stack.read(z, {0, grid.size[1]},
               std::span(voxels).subspan(z * grid.slice_voxels(), grid.slice_voxels()));
  });
  return {grid, std::move(voxels)};
}

Volume read_volume(const std::filesystem::path& path) {
  const auto stack = open_images(path);
  images::require_slice_spacing(*stack, path);
  return images::read_whole(*stack);
}

}  // namespace conebeam
