#include "io/containers/hdf5/frames.hpp"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "io/images/gzip.hpp"

namespace conebeam::scanners::hdf5 {
namespace {

using namespace images;

/// Undoes HDF5's shuffle filter, which stores the first byte of every value, then the second...
std::vector<std::byte> unshuffled(const std::vector<std::byte>& planes, std::size_t width) {
  std::vector<std::byte> values(planes.size());
  const std::size_t count = planes.size() / width;
  for (std::size_t plane = 0; plane < width; ++plane) {
    for (std::size_t i = 0; i < count; ++i) values[i * width + plane] = planes[plane * count + i];
  }
  return values;
}

/// HDF5 reads and decompresses on one thread. So for the two layouts that scanners write most, it
/// only finds the bytes: a contiguous dataset is read as a plain file, and chunks one frame deep
/// are inflated by the thread that wants them.
class Frames final : public ImageFile {
 public:
  Frames(std::shared_ptr<const ReaderProcess> reader, const std::string& dataset)
      : reader_(std::move(reader)),
        dataset_(dataset),
        name_(reader_->path().string() + ": " + dataset) {
    reader_->ask(Question::storage, dataset)
        .copy(reinterpret_cast<char*>(&storage_), sizeof storage_);
    const auto known = find_pixel_type(storage_.kind, Index(storage_.value_bytes));
    if (!known) storage_.layout = Storage::Layout::other;
    encoding_ = {known.value_or(storage_.kind == 'f' ? PixelType::float32 : PixelType::int32),
                 storage_.big_endian};
    const auto [frames, rows, columns] = storage_.size;
    info.format = "hdf5";
    info.type = encoding_.type;
    info.size = checked_size(name_, std::array{Index(columns), Index(rows), Index(frames)});
    const Index frame_pixels = info.size[0] * info.size[1];
    require_memory(name_, frame_pixels);
    const auto chunk_pixels = Index(storage_.chunk_pixels());
    require_memory(name_, chunk_pixels / 2);  // They are only unpacked.

    info.reads_bands = storage_.chunk[1] < rows;
    // A chunk as it is stored, the same inflated, and a copy to unshuffle it into.
    info.working_bytes = 3 * chunk_pixels * Index(storage_.value_bytes);
    if (storage_.layout == Storage::Layout::other) {
      info.working_bytes += Index(storage_.cache_bytes) + frame_pixels * bytes_of(info.type);
    }
    fault_ = reader_->ask(Question::fault, dataset);
    if (storage_.layout == Storage::Layout::contiguous) {
      contiguous_.emplace(reader_->ask(Question::home, dataset));
    }
  }

  void read(Index frame, Range rows, Pixels out) const override {
    if (!fault_.empty()) refuse(name_, "{}", fault_);
    if (contiguous_) return read_contiguous(frame, rows, out);
    if (storage_.layout == Storage::Layout::chunks) return read_chunks(frame, rows, out);
    read_through_library(frame, rows, out);
  }

 private:
  void read_contiguous(Index frame, Range rows, Pixels out) const {
    const Index row_bytes = info.size[0] * bytes_of(info.type);
    contiguous_->require(Index(storage_.offset), 0);
    Index position = Index(storage_.offset) + (frame * info.size[1] + rows.begin) * row_bytes;
    const auto next = [&](std::span<std::byte> bytes) {
      contiguous_->read(std::exchange(position, position + std::ssize(bytes)), bytes);
    };
    decode(next, encoding_, out);
  }

  [[nodiscard]] std::vector<std::byte> load_chunk(Index frame, Index top, Index left) const {
    const std::size_t expected = storage_.chunk[1] * storage_.chunk[2] * storage_.value_bytes;
    std::vector<std::byte> bytes;
    std::uint32_t skipped = 0;
    const Extents corner{std::uint64_t(frame), std::uint64_t(top), std::uint64_t(left)};
    reader_->ask({Question::chunk, corner}, dataset_, {}, [&](const Reply& reply) {
      if (reply.bytes > compressBound(expected)) damaged(frame);
      skipped = reply.skipped_filters;
      bytes.resize(reply.bytes);
      return std::span(bytes);
    });
    if (storage_.deflated && (skipped & (storage_.shuffled ? 2U : 1U)) == 0) {
      if (std::ssize(bytes) < Index(expected) / max_deflate_ratio) damaged(frame);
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
    if (storage_.shuffled && (skipped & 1U) == 0) return unshuffled(bytes, storage_.value_bytes);
    return bytes;
  }

  void read_chunks(Index frame, Range rows, Pixels out) const {
    const auto height = Index(storage_.chunk[1]);
    const auto width = Index(storage_.chunk[2]);
    for (Index top = rows.begin - rows.begin % height; top < rows.end; top += height) {
      for (Index left = 0; left < info.size[0]; left += width) {
        const std::vector<std::byte> chunk = load_chunk(frame, top, left);
        const Index columns = std::min(width, info.size[0] - left);
        for (Index row = std::max(rows.begin, top); row < std::min(rows.end, top + height); ++row) {
          decode(&chunk[(row - top) * width * bytes_of(info.type)], encoding_,
                 subspan(out, (row - rows.begin) * info.size[0] + left, columns));
        }
      }
    }
  }

  void read_through_library(Index frame, Range rows, Pixels out) const {
    const bool floats = std::holds_alternative<std::span<float>>(out);
    const Request request{floats ? Question::floats : Question::counts,
                          {std::uint64_t(frame), std::uint64_t(rows.begin), 0},
                          {1, std::uint64_t(rows.size()), storage_.size[2]}};
    reader_->ask(request, dataset_, {}, [&](const Reply& reply) {
      const auto bytes = std::visit([](auto span) { return std::as_writable_bytes(span); }, out);
      if (reply.bytes != bytes.size()) damaged(frame);
      return bytes;
    });
  }

  [[noreturn]] void damaged(Index frame) const { refuse(name_, "frame {} is damaged", frame); }

  std::shared_ptr<const ReaderProcess> reader_;
  std::string dataset_;
  Path name_;          ///< Of the file and the dataset, for messages.
  std::string fault_;  ///< Why no frame can be read, although the size is known.
  Storage storage_;
  Encoding encoding_;
  std::optional<File> contiguous_;
};

}  // namespace

std::unique_ptr<ImageFile> open_frames(std::shared_ptr<const ReaderProcess> reader,
                                       const std::string& dataset) {
  return std::make_unique<Frames>(std::move(reader), dataset);
}

}  // namespace conebeam::scanners::hdf5
