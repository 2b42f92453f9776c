#include "io/containers/hdf5/frames.hpp"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <vector>

namespace conebeam::scanners::hdf5 {
namespace {

using namespace images;
using Extents = std::array<hsize_t, 3>;  ///< Frames, rows and columns.

/// Undoes HDF5's shuffle filter, which stores the first byte of every value, then the second...
std::vector<std::byte> unshuffled(const std::vector<std::byte>& planes, std::size_t width) {
  std::vector<std::byte> values(planes.size());
  const std::size_t count = planes.size() / width;
  for (std::size_t plane = 0; plane < width; ++plane) {
    for (std::size_t i = 0; i < count; ++i) values[i * width + plane] = planes[plane * count + i];
  }
  return values;
}

/// HDF5 reads and decompresses under one lock. So for the two layouts that scanners write most, it
/// only finds the bytes: a contiguous dataset is read as a plain file, and chunks one frame deep
/// are inflated by the thread that wants them.
class Frames final : public ImageFile {
 public:
  Frames(Handle dataset, const Path& path, const std::string& name)
      : dataset_(std::move(dataset)), name_(path.string() + ": " + name) {
    const Handle space(H5Dget_space(*dataset_));
    rank_ = H5Sget_simple_extent_ndims(*space);
    if (rank_ != 2 && rank_ != 3) refuse(name_, "has {} dimensions, so it is not images", rank_);
    Extents size{1, 1, 1};
    H5Sget_simple_extent_dims(*space, last(size), nullptr);
    const bool plain_type = read_type();
    info.format = "hdf5";
    info.type = encoding_.type;
    info.size = checked_size(name_, std::array{Index(size[2]), Index(size[1]), Index(size[0])});
    require_memory(name_, info.size[0] * info.size[1]);

    const Handle properties(H5Dget_create_plist(*dataset_));
    const Path home = get_string([&](char* s, size_t n) { return H5Fget_name(*dataset_, s, n); });
    const H5D_layout_t layout = H5Pget_layout(*properties);
    if (layout == H5D_VIRTUAL) {
      find_absent_source(properties, home);
    } else if (layout == H5D_CHUNKED) {
      H5Pget_chunk(*properties, rank_, last(chunk_));
      const double pixels = double(chunk_[0]) * double(chunk_[1]) * double(chunk_[2]);
      if (pixels < 1 || pixels > 0x1p32) refuse(name_, "the size of its chunks is damaged");
      require_memory(name_, Index(pixels) / 2);  // They are only unpacked.
      chunked_ = true;
      inflates_ = read_filters(properties) && plain_type && chunk_[0] == 1;
      info.reads_bands = chunk_[1] < size[1];
    } else if (H5Dget_storage_size(*dataset_) == 0) {
      fault_ = "was never written";
    } else if (offset_ = H5Dget_offset(*dataset_); offset_ != HADDR_UNDEF && plain_type) {
      contiguous_.emplace(home);
    }
  }

  void read(Index frame, Range rows, Pixels out) const override {
    if (!fault_.empty()) refuse(name_, "{}", fault_);
    if (contiguous_) return read_contiguous(frame, rows, out);
    if (inflates_) return read_chunks(frame, rows, out);
    read_through_library(frame, rows, out);
  }

 private:
  /// The part of some extents that a dataset of this rank has.
  [[nodiscard]] hsize_t* last(Extents& extents) const { return extents.data() + 3 - rank_; }

  /// Says whether the stored bytes are simply values of the type.
  bool read_type() {
    const Handle type(H5Dget_type(*dataset_));
    const H5T_class_t kind = H5Tget_class(*type);
    if (kind != H5T_FLOAT && kind != H5T_INTEGER) refuse(name_, "does not hold numbers");
    const char letter = kind == H5T_FLOAT ? 'f' : H5Tget_sign(*type) == H5T_SGN_NONE ? 'u' : 'i';
    value_bytes_ = H5Tget_size(*type);
    const auto known = find_pixel_type(letter, Index(value_bytes_));
    encoding_ = {known.value_or(kind == H5T_FLOAT ? PixelType::float32 : PixelType::int32),
                 H5Tget_order(*type) == H5T_ORDER_BE};
    return known && H5Tget_precision(*type) == 8 * value_bytes_;
  }

  /// Says whether they are none, or deflate with or without a shuffle before it.
  bool read_filters(const Handle& properties) {
    for (int i = 0; i < H5Pget_nfilters(*properties); ++i) {
      std::array<char, 32> name{};
      const H5Z_filter_t filter = H5Pget_filter2(*properties, i, nullptr, nullptr, nullptr,
                                                 name.size(), name.data(), nullptr);
      if (H5Zfilter_avail(filter) <= 0) {
        fault_ = fmt::format("needs filter {} ({}); put its plug-in on HDF5_PLUGIN_PATH", filter,
                             name.data());
      }
      filters_.push_back(filter);
    }
    return filters_.empty() || filters_ == std::vector{H5Z_FILTER_DEFLATE} ||
           filters_ == std::vector{H5Z_FILTER_SHUFFLE, H5Z_FILTER_DEFLATE};
  }

  void find_absent_source(const Handle& properties, const Path& home) {
    std::size_t count = 0;
    H5Pget_virtual_count(*properties, &count);
    for (std::size_t i = 0; i < count; ++i) {
      const Path file = get_string(
          [&](char* s, size_t n) { return H5Pget_virtual_filename(*properties, i, s, n); });
      const std::string dataset = get_string(
          [&](char* s, size_t n) { return H5Pget_virtual_dsetname(*properties, i, s, n); });
      const auto holds_it = [&](const Path& candidate) {
        const Handle source(H5Fopen(candidate.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT));
        return Handle(H5Dopen2(*source, dataset.c_str(), H5P_DEFAULT)).valid();
      };
      // Where HDF5 looks. It tries an absolute name's last part too, for scans that were moved.
      const Path folder = home.parent_path();
      if (holds_it(file == "." ? home : folder / file) ||
          (file.is_absolute() && holds_it(folder / file.filename()))) {
        continue;
      }
      fault_ = fmt::format("takes frames from {} in {}, which is missing", dataset, file.string());
      return;
    }
  }

  void read_contiguous(Index frame, Range rows, Pixels out) const {
    const Index row_bytes = info.size[0] * bytes_of(info.type);
    Index position = Index(offset_) + (frame * info.size[1] + rows.begin) * row_bytes;
    const auto next = [&](std::span<std::byte> bytes) {
      contiguous_->read(std::exchange(position, position + std::ssize(bytes)), bytes);
    };
    decode(next, encoding_, out);
  }

  /// Calls `work` with the corner of every chunk that holds some of these rows.
  template <class Work>
  void for_chunks(Index frame, Range rows, const Work& work) const {
    for (hsize_t y = rows.begin - rows.begin % chunk_[1]; Index(y) < rows.end; y += chunk_[1]) {
      for (hsize_t x = 0; Index(x) < info.size[0]; x += chunk_[2]) {
        work(Extents{frame - frame % chunk_[0], y, x});
      }
    }
  }

  [[nodiscard]] hsize_t stored_bytes(Index frame, Extents corner) const {
    hsize_t bytes = 0;
    if (H5Dget_chunk_storage_size(*dataset_, last(corner), &bytes) < 0 || bytes == 0) {
      refuse(name_, "frame {} is missing: it was never written", frame);
    }
    // HDF5 would read past the end of a short one.
    if (filters_.empty() && bytes < chunk_[0] * chunk_[1] * chunk_[2] * value_bytes_)
      damaged(frame);
    return bytes;
  }

  [[nodiscard]] std::vector<std::byte> load_chunk(Index frame, Extents corner) const {
    const std::size_t width = bytes_of(info.type);
    const std::size_t expected = chunk_[1] * chunk_[2] * width;
    std::vector<std::byte> bytes;
    std::uint32_t skipped = 0;  // A bit for each filter that was not applied to this chunk.
    {
      const Lock lock;
      const hsize_t stored = stored_bytes(frame, corner);
      if (stored > compressBound(expected)) damaged(frame);
      bytes.resize(stored);
      if (H5Dread_chunk(*dataset_, H5P_DEFAULT, last(corner), &skipped, bytes.data()) < 0) {
        damaged(frame);
      }
    }
    const auto applied = [&](H5Z_filter_t filter) {
      const auto found = std::ranges::find(filters_, filter);
      return found != filters_.end() && (skipped >> (found - filters_.begin()) & 1U) == 0;
    };
    if (applied(H5Z_FILTER_DEFLATE)) {
      std::vector<std::byte> inflated(expected);
      uLongf size = expected;
      if (uncompress(reinterpret_cast<Bytef*>(inflated.data()), &size,
                     reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()) != Z_OK) {
        damaged(frame);
      }
      inflated.resize(size);
      bytes = std::move(inflated);
    }
    if (bytes.size() != expected) damaged(frame);
    if (applied(H5Z_FILTER_SHUFFLE)) return unshuffled(bytes, width);
    return bytes;
  }

  void read_chunks(Index frame, Range rows, Pixels out) const {
    for_chunks(frame, rows, [&](Extents corner) {
      const std::vector<std::byte> chunk = load_chunk(frame, corner);
      const auto top = Index(corner[1]);
      const auto left = Index(corner[2]);
      const Index columns = std::min(Index(chunk_[2]), info.size[0] - left);
      const Index end = std::min(rows.end, top + Index(chunk_[1]));
      for (Index row = std::max(rows.begin, top); row < end; ++row) {
        decode(&chunk[(row - top) * chunk_[2] * bytes_of(info.type)], encoding_,
               subspan(out, (row - rows.begin) * info.size[0] + left, columns));
      }
    });
  }

  void read_through_library(Index frame, Range rows, Pixels out) const {
    const Lock lock;
    if (chunked_) for_chunks(frame, rows, [&](Extents at) { (void)stored_bytes(frame, at); });
    Extents start{hsize_t(frame), hsize_t(rows.begin), 0};
    Extents count{1, hsize_t(rows.size()), hsize_t(info.size[0])};
    const Handle stored(H5Dget_space(*dataset_));
    const Handle memory(H5Screate_simple(rank_, last(count), nullptr));
    H5Sselect_hyperslab(*stored, H5S_SELECT_SET, last(start), nullptr, last(count), nullptr);
    const hid_t type =
        std::holds_alternative<std::span<float>>(out) ? H5T_NATIVE_FLOAT : H5T_NATIVE_UINT16;
    void* data = std::visit([](auto span) -> void* { return span.data(); }, out);
    if (H5Dread(*dataset_, type, *memory, *stored, H5P_DEFAULT, data) < 0) damaged(frame);
  }

  [[noreturn]] void damaged(Index frame) const { refuse(name_, "frame {} is damaged", frame); }

  Handle dataset_;
  Path name_;          ///< Of the file and the dataset, for messages.
  std::string fault_;  ///< Why no frame can be read, although the size is known.
  int rank_ = 3;
  Encoding encoding_;
  std::size_t value_bytes_ = 0;

  std::optional<File> contiguous_;
  haddr_t offset_ = 0;

  bool chunked_ = false;
  bool inflates_ = false;
  Extents chunk_{1, 1, 1};
  std::vector<H5Z_filter_t> filters_;
};

}  // namespace

std::unique_ptr<ImageFile> open_frames(const Handle& file, const Path& path,
                                       const std::string& name) {
  const Lock lock;
  // With HDF5's 1 MiB, a chunk that spans many frames would be inflated again for each of them.
  const Handle access(H5Pcreate(H5P_DATASET_ACCESS));
  H5Pset_chunk_cache(*access, 10007, std::size_t{64} << 20, 1);
  Handle dataset(H5Dopen2(*file, name.c_str(), *access));
  if (!dataset.valid()) refuse(path, "{} is missing, or is a link to a file that is", name);
  return std::make_unique<Frames>(std::move(dataset), path, name);
}

}  // namespace conebeam::scanners::hdf5
