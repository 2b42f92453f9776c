#include "viewer/inputs.hpp"

#include "io/images/whole_volume.hpp"
#include "io/scanners/image_source.hpp"
#include "io/scanners/stored_images.hpp"
#include "scan/row_cache.hpp"

namespace conebeam::viewer {

OpenedVolume open_volume(const std::filesystem::path& path, const ScanOptions& options,
                         Index memory) {
  const auto stack = scanners::open_stored_entry(
      path, {.raw = options.raw_layout(), .phases = true}, options.entry);
  const ImageInfo& info = stack->info();
  OpenedVolume volume{path.string(),
                      info,
                      info.spacing.has_value(),
                      stack->notes(),
                      {info.grid(), scanners::stack_source(stack), info.phases}};
  if (!info.reads_bands) volume.images.source = with_row_cache(volume.images.source, memory);
  if (!info.spacing) {
    volume.notes.emplace_back("the file states no voxel size, so lengths are in voxels");
  } else if (images::lacks_slice_spacing(*stack)) {
    volume.notes.emplace_back(
        "the file states no distance between its slices, so lengths are in voxels");
    volume.has_spacing = false;
  }
  if (!volume.has_spacing) {
    volume.images.grid = ImageInfo{.size = info.size, .phases = info.phases}.grid();
  }
  return volume;
}

}  // namespace conebeam::viewer
