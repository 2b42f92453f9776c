#include "io/containers/hdf5/reader/dataset.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <filesystem>

#include "io/containers/hdf5/reader/fields.hpp"
#include "io/containers/hdf5/reader/watchdog.hpp"

namespace conebeam::scanners::hdf5 {
namespace {

long open_files() {
  std::error_code ignored;
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd", ignored), {});
}

}  // namespace

Dataset::Dataset(const Handle& file, std::string name)
    : file_(file), name_(std::move(name)), handle_(open_object(file, name_)) {
  if (H5Iget_type(*handle_) != H5I_DATASET) {
    throw Refusal(name_ + " is missing, or is a link to a file that is");
  }
  const Handle space(H5Dget_space(*handle_));
  rank_ = H5Sget_simple_extent_ndims(*space);
  if (rank_ < 0) refuse_damaged(name_);
  if (rank_ != 2 && rank_ != 3) {
    refuse("has " + std::to_string(rank_) + " dimensions, so it is not images");
  }
  Sizes size{1, 1, 1};
  H5Sget_simple_extent_dims(*space, last(size), nullptr);
  std::ranges::copy(size, storage.size.begin());
  const bool plain_type = read_type();
  file_path = get_string([&](char* s, size_t n) { return H5Fget_name(*handle_, s, n); });

  const Handle properties(H5Dget_create_plist(*handle_));
  const H5D_layout_t layout = H5Pget_layout(*properties);
  if (layout == H5D_LAYOUT_ERROR) refuse_damaged(name_);
  if (layout == H5D_VIRTUAL) {
    find_sources(properties);
  } else if (layout == H5D_CHUNKED) {
    note_chunks(properties);
    chunked_ = true;
    if (read_filters(properties) && plain_type && storage.chunk[0] == 1) {
      storage.layout = Storage::Layout::chunks;
    }
  } else if (H5Dget_storage_size(*handle_) == 0) {
    fault = "was never written";
  } else if (storage.offset = H5Dget_offset(*handle_);
             storage.offset != HADDR_UNDEF && plain_type) {
    storage.layout = Storage::Layout::contiguous;
  }

  if (storage.chunk[0] > 1) {
    // With HDF5's own cache, a chunk that spans many frames would be inflated for each of them.
    const auto along = [&](int a) { return std::ceil(double(size[a]) / double(storage.chunk[a])); };
    chunk_cache_ = std::size_t(std::min(along(1) * along(2) * chunk_bytes(), 0x1p26));
    reopen();
  }
  storage.cache_bytes = chunk_cache_;
  if (layout != H5D_VIRTUAL) return;
  const std::size_t each_source = chunk_cache_ + (1 << 20);
  spare_sources_ = std::max<long>(long((32 << 20) / each_source), 1);
  storage.cache_bytes = (spare_sources_ + 1) * each_source;
}

void Dataset::reopen() {
  const Handle access(H5Pcreate(H5P_DATASET_ACCESS));
  H5Pset_chunk_cache(*access, 10007, chunk_cache_, 1);
  handle_ = Handle(-1);  // HDF5 would otherwise share what it holds for the dataset.
  handle_ = Handle(H5Dopen2(*file_, name_.c_str(), *access));
  open_sources_ = 0;
}

/// Reads the data type into `storage`. Returns whether the values are stored without padding bits.
bool Dataset::read_type() {
  const Handle type(H5Dget_type(*handle_));
  const H5T_class_t kind = H5Tget_class(*type);
  if (kind != H5T_FLOAT && kind != H5T_INTEGER) refuse("does not hold numbers");
  storage.kind = kind == H5T_FLOAT ? 'f' : H5Tget_sign(*type) == H5T_SGN_NONE ? 'u' : 'i';
  storage.value_bytes = H5Tget_size(*type);
  if (storage.value_bytes < 1 || storage.value_bytes > 16) refuse("its type is damaged");
  storage.big_endian = H5Tget_order(*type) == H5T_ORDER_BE;
  return H5Tget_precision(*type) == 8 * storage.value_bytes;
}

/// Reads the filters into `storage`. Returns whether the chunks can be decoded without HDF5, which
/// needs either no filter, or deflate with an optional shuffle before it.
bool Dataset::read_filters(const Handle& properties) {
  std::vector<H5Z_filter_t> filters;
  for (int i = 0; i < H5Pget_nfilters(*properties); ++i) {
    std::array<char, 32> name{};
    const H5Z_filter_t filter = H5Pget_filter2(*properties, i, nullptr, nullptr, nullptr,
                                               name.size(), name.data(), nullptr);
    if (H5Zfilter_avail(filter) <= 0) {
      fault = "needs filter " + std::to_string(filter) + " (" + name.data() +
              "); put its plug-in on HDF5_PLUGIN_PATH";
    }
    filters.push_back(filter);
  }
  filtered_ = !filters.empty();
  storage.shuffled = filters == std::vector{H5Z_FILTER_SHUFFLE, H5Z_FILTER_DEFLATE};
  storage.deflated = storage.shuffled || filters == std::vector{H5Z_FILTER_DEFLATE};
  return !filtered_ || storage.deflated;
}

/// Records the dataset's chunk size, if it is the largest so far.
void Dataset::note_chunks(const Handle& properties) {
  Sizes chunk{1, 1, 1};
  const int rank = std::clamp(H5Pget_chunk(*properties, 3, chunk.data()), 0, 3);
  std::ranges::rotate(chunk, chunk.begin() + rank);
  const double pixels = double(chunk[0]) * double(chunk[1]) * double(chunk[2]);
  if (pixels < 1 || pixels > 0x1p32) refuse("the size of its chunks is damaged");
  if (pixels > storage.chunk_pixels()) std::ranges::copy(chunk, storage.chunk.begin());
}

/// Checks that a virtual dataset's sources exist. HDF5 would silently fill in an absent one.
void Dataset::find_sources(const Handle& properties) {
  using Path = std::filesystem::path;
  std::size_t count = 0;
  H5Pget_virtual_count(*properties, &count);
  for (std::size_t i = 0; i < count; ++i) {
    limit_work();
    const Path file = get_string(
        [&](char* s, size_t n) { return H5Pget_virtual_filename(*properties, i, s, n); });
    const std::string dataset = get_string(
        [&](char* s, size_t n) { return H5Pget_virtual_dsetname(*properties, i, s, n); });
    const auto holds_it = [&](const Path& candidate) {
      const Handle source_file(H5Fopen(candidate.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT));
      const Handle source(H5Dopen2(*source_file, dataset.c_str(), H5P_DEFAULT));
      const Handle own(H5Dget_create_plist(*source));
      if (H5Pget_layout(*own) == H5D_CHUNKED) note_chunks(own);
      return source.valid();
    };
    // Search as HDF5 does. It also tries the last part of an absolute name, for scans that were
    // moved.
    const Path folder = Path(file_path).parent_path();
    if (holds_it(file == "." ? Path(file_path) : folder / file) ||
        (file.is_absolute() && holds_it(folder / file.filename()))) {
      continue;
    }
    fault = "takes frames from " + dataset + " in " + file.string() + ", which is missing";
    return;
  }
}

void Dataset::for_each_chunk(const Request& request,
                             const std::function<void(Sizes, hsize_t)>& use) const {
  const auto [depth, height, width] = storage.chunk;
  long count = 0;
  for (hsize_t y = request.first_row / height * height; y < request.end_row; y += height) {
    for (hsize_t x = 0; x < storage.size[2]; x += width) {
      if (++count % 1024 == 0) limit_work();
      Sizes corner{request.frame / depth * depth, y, x};
      hsize_t bytes = 0;
      if (H5Dget_chunk_storage_size(*handle_, last(corner), &bytes) < 0 || bytes == 0) {
        refuse_frame(request.frame, "is missing: it was never written");
      }
      // HDF5 would read past the end of a chunk that is too short.
      if (!filtered_ && double(bytes) < chunk_bytes()) refuse_frame(request.frame);
      use(corner, bytes);
    }
  }
}

void Dataset::read_chunks(const Request& request, std::vector<char>& out) const {
  std::vector<std::pair<Sizes, hsize_t>> chunks;
  std::size_t total = 0;
  for_each_chunk(request, [&](Sizes corner, hsize_t bytes) {
    if (double(bytes) > 2 * chunk_bytes() + 1024) refuse_frame(request.frame);
    chunks.emplace_back(corner, bytes);
    total += sizeof(ChunkHead) + bytes;
  });
  limit_work(1e-9 * double(total), 2 * double(total));
  out.resize(total);
  for (char* next = out.data(); auto& [corner, bytes] : chunks) {
    std::uint32_t skipped = 0;
    if (H5Dread_chunk(*handle_, H5P_DEFAULT, last(corner), &skipped, next + sizeof(ChunkHead)) <
        0) {
      refuse_frame(request.frame);
    }
    const ChunkHead head{bytes, skipped};
    std::memcpy(next, &head, sizeof head);
    next += sizeof head + bytes;
  }
}

void Dataset::read_rows(const Request& request, hid_t type, std::vector<char>& out) {
  double chunks = 0;
  if (chunked_) for_each_chunk(request, [&](Sizes, hsize_t) { ++chunks; });
  Sizes from{request.frame, request.first_row, 0};
  Sizes size{1, request.end_row - request.first_row, storage.size[2]};
  // The slowest filters unpack some megabytes a second, and plug-ins may start threads.
  const std::size_t bytes = size[1] * size[2] * H5Tget_size(type);
  limit_work(1 + 1e-4 * chunks + 5e-7 * (double(bytes) + chunk_bytes()),
             0x1p30 + 8192 * chunks + 4 * (double(bytes) + chunk_bytes()));
  out.resize(bytes);

  // HDF5 keeps every source that it has read open, with its cache, until the dataset is closed.
  const bool is_virtual = spare_sources_ > 0;
  if (is_virtual && open_sources_ >= sources_of_a_read_ + spare_sources_) reopen();
  const long before = is_virtual ? open_files() : 0;
  const Handle stored(H5Dget_space(*handle_));
  const Handle memory(H5Screate_simple(rank_, last(size), nullptr));
  if (H5Sselect_hyperslab(*stored, H5S_SELECT_SET, last(from), nullptr, last(size), nullptr) < 0 ||
      H5Dread(*handle_, type, *memory, *stored, H5P_DEFAULT, out.data()) < 0) {
    refuse_frame(request.frame);
  }
  const long opened = is_virtual ? open_files() - before : 0;
  open_sources_ += opened;
  sources_of_a_read_ = std::max(sources_of_a_read_, opened);
}

double Dataset::chunk_bytes() const { return storage.chunk_pixels() * double(storage.value_bytes); }

void Dataset::refuse(const std::string& why) const { throw Refusal(name_ + ": " + why); }

void Dataset::refuse_frame(std::uint64_t frame, const char* why) const {
  refuse("frame " + std::to_string(frame) + " " + why);
}

}  // namespace conebeam::scanners::hdf5
