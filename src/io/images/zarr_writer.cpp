// Writes OME-Zarr. Slices arrive in any order and from several processes, and there is no memory to
// collect them. Each slice therefore goes straight into uncompressed chunk files. The pyramid and
// the compression follow at the end, chunk by chunk.

#include <blosc.h>

#include <algorithm>
#include <charconv>

#include "io/images/format.hpp"
#include "io/images/zarr.hpp"

namespace conebeam::images {
namespace {

using zarr::Level;

/// Whether a path is LEVEL/.zarray, a chunk LEVEL/Z/Y/X of these levels, or a folder above one.
bool is_in_pyramid(const std::vector<Level>& levels, const Path& name, bool is_folder) {
  const bool is_metadata = name.filename() == ".zarray";
  std::vector<Index> numbers;
  for (const Path& part : is_metadata ? name.parent_path() : name) {
    const std::string& text = part.native();
    Index number = -1;
    std::from_chars(text.data(), text.data() + text.size(), number);
    if (number < 0 || std::to_string(number) != text || numbers.size() == 4) return false;
    const Index count =
        numbers.empty() ? std::ssize(levels) : levels[numbers[0]].chunks(3 - int(numbers.size()));
    if (number >= count) return false;
    numbers.push_back(number);
  }
  if (is_metadata) return !is_folder && numbers.size() == 1;
  return is_folder == (numbers.size() < 4);
}

StagedFolder::IsOurs recognise_store(const Path& folder) {
  std::vector<Level> levels;
  try {
    levels = zarr::pyramid(zarr::read_metadata(folder).info.size);
  } catch (const InputError&) {
    return [](const Path&, bool) { return false; };
  }
  return [levels](const Path& name, bool is_folder) {
    return name == ".zattrs" || name == ".zgroup" || is_in_pyramid(levels, name, is_folder);
  };
}

/// Writes the means of a chunk's 2 × 2 × 2 blocks to `out`, which points into a chunk of the next
/// level. At an odd edge, the mean is over the voxels that exist.
template <class T>
void halve(const T* chunk, const Level& level, const Size3& place, T* out, const Level& next) {
  const Size3 extent{level.extent(place, 0), level.extent(place, 1), level.extent(place, 2)};
  const auto row = [&](Index y, Index z) {
    return chunk + (std::min(z, extent[2] - 1) * level.chunk[1] + std::min(y, extent[1] - 1)) *
                       level.chunk[0];
  };
  for (Index z = 0; z < extent[2]; z += 2) {
    for (Index y = 0; y < extent[1]; y += 2) {
      const std::array rows{row(y, z), row(y + 1, z), row(y, z + 1), row(y + 1, z + 1)};
      const auto mean = [&](Index left, Index right) {
        float sum = 0;
        for (const T* values : rows) sum += float(values[left]) + float(values[right]);
        return T(std::is_integral_v<T> ? std::floor(sum / 8 + 0.5F) : sum / 8);
      };
      T* means = out + (z / 2 * next.chunk[1] + y / 2) * next.chunk[0];
      for (Index x = 0; x < extent[0] / 2; ++x) means[x] = mean(2 * x, 2 * x + 1);
      if (extent[0] % 2 != 0) means[extent[0] / 2] = mean(extent[0] - 1, extent[0] - 1);
    }
  }
}

class ZarrWriter final : public SliceWriter {
 public:
  explicit ZarrWriter(const Destination& to)
      : SliceWriter(to),
        folder_(to.path, to.ticket, recognise_store),
        levels_(zarr::pyramid(to.grid.size)),
        voxel_bytes_(bytes_of(to.encoding.type)) {
    if (to.ticket.guest) return;
    // Check the space before making what could be thousands of folders.
    require_space(to.path, disk_bytes());
    for (const Level& level : levels_) make_folders(level);
  }

  [[nodiscard]] Index disk_bytes() const override {
    Index bytes = 0;
    for (const Level& level : levels_) {
      bytes += level.chunk_count() * (level.chunk_voxels() * voxel_bytes_ + 2 * disk_block);
    }
    return bytes;
  }

 private:
  void store(Index z, std::span<const float> slice) override {
    const Level& level = levels_.front();
    std::vector<std::byte> plane(level.plane_voxels() * voxel_bytes_);
    const Index count = level.chunks(0) * level.chunks(1);
    for (Index i = 0; i < count; ++i) {
      const Size3 place = level.place(z / level.chunk[2] * count + i);
      const Index columns = level.extent(place, 0);
      const Index rows = level.extent(place, 1);
      if (columns * rows < level.plane_voxels()) std::ranges::fill(plane, std::byte{});
      for (Index y = 0; y < rows; ++y) {
        const Index start =
            (place[1] * level.chunk[1] + y) * level.size[0] + place[0] * level.chunk[0];
        encode(slice.subspan(start, columns), to().encoding,
               &plane[y * level.chunk[0] * voxel_bytes_]);
      }
      File file = folder_.open(level.file(place));
      file.write(z % level.chunk[2] * std::ssize(plane), plane);
      if (z == level.size[2] - 1) file.resize(level.chunk[2] * std::ssize(plane));
      file.close();
    }
  }

  void make_folders(const Level& level) const {
    folder_.make_folder(std::to_string(level.number));
    for (Index z = 0; z < level.chunks(2); ++z) {
      folder_.make_folder(fmt::format("{}/{}", level.number, z));
      for (Index y = 0; y < level.chunks(1); ++y) {
        folder_.make_folder(level.file({0, y, z}).parent_path());
      }
    }
  }

  /// Replaces the contents of a file.
  void put(const Path& name, std::span<const std::byte> bytes) const {
    File file = folder_.open(name);
    file.write(0, bytes);
    file.resize(std::ssize(bytes));
    file.close();
  }

  void put(const Path& name, const std::string& text) const {
    put(name, std::as_bytes(std::span(text)));
  }

  /// Stores a chunk in its final form. Each plane is a block, which a reader can unpack alone.
  void put_compressed(const Level& level, const Size3& place, std::span<const std::byte> plain,
                      std::span<std::byte> room) const {
    const int bytes = blosc_compress_ctx(zarr::effort, BLOSC_SHUFFLE, voxel_bytes_, plain.size(),
                                         plain.data(), room.data(), room.size(), zarr::codec,
                                         level.plane_voxels() * voxel_bytes_, 1);
    if (bytes <= 0) throw Error(fmt::format("{}: compression failed", to().path.string()));
    put(level.file(place), room.first(bytes));
  }

  /// Makes each chunk of the next level from up to eight of this level, and compresses those if
  /// asked.
  template <class T>
  void build_next_level(const Level& level, const Level& next) const {
    const Index bytes = level.chunk_voxels() * Index{sizeof(T)};
    const Index floats = (bytes + BLOSC_MAX_OVERHEAD) / Index{sizeof(float)} + 1;
    const bool compress = to().options.compress;
    to().for_each_in_parallel(next.chunk_count(), (compress ? 3 : 2) * floats,
                              [&](Index i, auto buffer) {
                                const auto part = [&](Index n) {
                                  return std::as_writable_bytes(buffer.subspan(n * floats, floats));
                                };
                                const auto source = part(0).first(bytes);
                                const auto result = part(1).first(next.chunk_voxels() * sizeof(T));
                                std::ranges::fill(result, std::byte{});
                                const Size3 parent = next.place(i);
                                for (int octant = 0; octant < 8; ++octant) {
                                  Size3 place{};
                                  Index offset = 0;
                                  bool exists = true;
                                  for (int a = 2; a >= 0; --a) {
                                    const Index upper = octant >> a & 1;
                                    place[a] = 2 * parent[a] + upper;
                                    offset = offset * next.chunk[a] + upper * level.chunk[a] / 2;
                                    exists = exists && place[a] < level.chunks(a);
                                  }
                                  if (!exists) continue;
                                  folder_.open(level.file(place)).read(0, source);
                                  halve(reinterpret_cast<const T*>(source.data()), level, place,
                                        reinterpret_cast<T*>(result.data()) + offset, next);
                                  if (compress) put_compressed(level, place, source, part(2));
                                }
                                if (compress && &next == &levels_.back())
                                  return put_compressed(next, parent, result, part(2));
                                put(next.file(parent), result);
                              });
  }

  void complete() override {
    const PixelType type = to().encoding.type;
    for (std::size_t i = 1; i < levels_.size(); ++i) {
      with_type(type, [&]<class T>(T) { build_next_level<T>(levels_[i - 1], levels_[i]); });
    }
    // The metadata comes last, so that a killed process leaves no valid Zarr store.
    for (const Level& level : levels_) {
      put(fmt::format("{}/.zarray", level.number),
          zarr::array_metadata(level, type, to().options.compress));
    }
    put(".zattrs", zarr::group_attributes(grid(), levels_, to().encoding));
    put(".zgroup", "{\"zarr_format\": 2}\n");
  }

  void publish() override { folder_.commit(); }

  StagedFolder folder_;
  std::vector<Level> levels_;
  Index voxel_bytes_;
};

}  // namespace

std::unique_ptr<SliceWriter> create_zarr(const Destination& to) {
  return std::make_unique<ZarrWriter>(to);
}

}  // namespace conebeam::images
