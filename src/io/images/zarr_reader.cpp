// Reads back the whole-size level of an OME-Zarr that this library wrote.

#include <blosc.h>
#include <sys/mman.h>

#include <algorithm>

#include "io/images/format.hpp"
#include "io/images/stamp.hpp"
#include "io/images/zarr.hpp"

namespace conebeam::images {
namespace {

/// Unpacks some voxels of a chunk. The file is mapped, so only the blocks that hold them are read.
void unpack(const File& file, Index chunk_bytes, Index voxel_bytes, Index first,
            std::span<std::byte> out) {
  file.require(0, BLOSC_MIN_HEADER_LENGTH);
  void* packed = ::mmap(nullptr, file.size(), PROT_READ, MAP_PRIVATE, file.descriptor(), 0);
  if (packed == MAP_FAILED) refuse(file.path(), "cannot be read");
  std::size_t bytes = 0;
  std::size_t item_bytes = 0;
  int flags = 0;
  blosc_cbuffer_metainfo(packed, &item_bytes, &flags);
  const bool sound = blosc_cbuffer_validate(packed, file.size(), &bytes) == 0 &&
                     Index(bytes) == chunk_bytes && Index(item_bytes) == voxel_bytes &&
                     blosc_getitem(packed, int(first), int(std::ssize(out) / voxel_bytes),
                                   out.data()) == std::ssize(out);
  ::munmap(packed, file.size());
  if (!sound) refuse(file.path(), "is cut off or damaged");
}

class ZarrFile final : public ImageFile {
 public:
  explicit ZarrFile(const Path& folder) : folder_(folder), found_(zarr::read_metadata(folder)) {
    info = found_.info;
    info.type = found_.encoding.decoded_type();
    // Stopping at a missing chunk keeps this short, whatever size the metadata claims.
    const zarr::Level& level = found_.level;
    for (Index k = 0; k < level.chunk_count(); ++k) {
      if (!stamps_.emplace_back(folder_ / level.file(level.place(k))).is_file()) break;
    }
  }

  void read(Index image, Range rows, Pixels out) const override {
    const zarr::Level& level = found_.level;
    const auto [width, height, depth] = level.chunk;
    const Index voxel_bytes = bytes_of(found_.encoding.type);
    std::vector<std::byte> plane(level.plane_voxels() * voxel_bytes);
    for (Index down = rows.begin / height; down * height < rows.end; ++down) {
      for (Index across = 0; across < level.chunks(0); ++across) {
        const Size3 place{across, down, image / depth};
        const File file(folder_ / level.file(place));
        const Index first = image % depth * level.plane_voxels();
        found_.compressed ? unpack(file, depth * std::ssize(plane), voxel_bytes, first, plane)
                          : file.read(first * voxel_bytes, plane);
        const Index chunk = (place[2] * level.chunks(1) + down) * level.chunks(0) + across;
        if (chunk < std::ssize(stamps_)) stamps_[chunk].check(file.path());
        const Index end = std::min(rows.end, (down + 1) * height);
        for (Index y = std::max(rows.begin, down * height); y < end; ++y) {
          decode(&plane[y % height * width * voxel_bytes], found_.encoding,
                 subspan(out, (y - rows.begin) * level.size[0] + across * width,
                         level.extent(place, 0)));
        }
      }
    }
  }

 private:
  Path folder_;
  zarr::Metadata found_;
  std::vector<FileStamp> stamps_;  ///< One stamp for each chunk file.
};

}  // namespace

std::unique_ptr<ImageFile> open_zarr(const Path& path, const ImageOptions& /*options*/) {
  return std::make_unique<ZarrFile>(path);
}

}  // namespace conebeam::images
