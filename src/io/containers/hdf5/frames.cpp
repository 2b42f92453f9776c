#include "io/containers/hdf5/frames.hpp"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <vector>

#include "io/images/gzip.hpp"
#include "support/pieces.hpp"

namespace conebeam::scanners::hdf5 {
namespace {

using namespace images;

/// Undoes HDF5's shuffle filter, which stores the first byte of every value, then the second...
std::vector<std::byte> unshuffled(std::span<const std::byte> planes, std::size_t width) {
  std::vector<std::byte> values(planes.size());
  const std::size_t count = planes.size() / width;
  for (std::size_t plane = 0; plane < width; ++plane) {
    for (std::size_t i = 0; i < count; ++i) values[i * width + plane] = planes[plane * count + i];
  }
  return values;
}

/// The frames of a dataset. HDF5 reads and decompresses on one thread, so for the two commonest
/// layouts it only locates the bytes. A contiguous dataset is then read as a plain file, and chunks
/// that are one frame deep are inflated by the calling thread.
class Frames final : public ImageFile {
 public:
  Frames(std::shared_ptr<const ReaderProcess> reader, const std::string& dataset)
      : reader_(std::move(reader)),
        dataset_(dataset),
        name_(reader_->path().string() + ": " + dataset) {
    reader_->ask(RequestKind::storage, dataset)
        .copy(reinterpret_cast<char*>(&storage_), sizeof storage_);
    const auto known = find_pixel_type(storage_.kind, Index(storage_.value_bytes));
    if (!known) storage_.layout = Storage::Layout::other;
    encoding_ = {known.value_or(storage_.kind == 'f' ? PixelType::float32 : PixelType::int32),
                 storage_.big_endian};
    const auto [frames, rows, columns] = storage_.size;
    data_file = reader_->ask(RequestKind::file_path, dataset);
    info.format = "hdf5";
    info.type = encoding_.type;
    info.size = checked_size(name_, std::array{Index(columns), Index(rows), Index(frames)});
    const Index frame_pixels = info.size[0] * info.size[1];
    require_memory(name_, frame_pixels);
    const auto chunk_pixels = Index(storage_.chunk_pixels());
    require_memory(name_, chunk_pixels / 2);  // A chunk is only unpacked, so it needs less memory.

    info.reads_bands = storage_.chunk[1] < rows;
    if (storage_.layout == Storage::Layout::chunks) {
      // A request costs as much time as passing about 100 kB, so small chunks are fetched in
      // batches.
      const Index across = divide_up(info.size[0], Index(storage_.chunk[2])) * chunk_bytes();
      const Index down = divide_up(Index{1} << 20, across);
      rows_at_once_ = down * Index(storage_.chunk[1]);
      // Both processes hold the stored chunks. One is inflated, and copied to unshuffle it.
      const int copies = int(storage_.deflated) + int(storage_.shuffled);
      info.working_bytes = 2 * down * across + copies * chunk_bytes();
    } else if (storage_.layout == Storage::Layout::other) {
      info.working_bytes =
          3 * chunk_bytes() + Index(storage_.cache_bytes) + frame_pixels * bytes_of(info.type);
    }
    fault_ = reader_->ask(RequestKind::fault, dataset);
    if (storage_.layout == Storage::Layout::contiguous) {
      contiguous_.emplace(*data_file);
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

  [[nodiscard]] static Request rows_request(RequestKind kind, Index frame, Range rows) {
    return {kind, std::uint64_t(frame), std::uint64_t(rows.begin), std::uint64_t(rows.end)};
  }

  [[nodiscard]] Index chunk_bytes() const {
    return Index(storage_.chunk_pixels()) * Index(storage_.value_bytes);
  }

  /// Removes the next chunk from the front of a reply and decodes it. The result may lie in
  /// `buffer`.
  std::span<const std::byte> unpack(Index frame, std::span<const std::byte>& answer,
                                    std::vector<std::byte>& buffer) const {
    ChunkHead head;
    if (answer.size() < sizeof head) damaged(frame);
    std::memcpy(&head, answer.data(), sizeof head);
    if (answer.size() - sizeof head < head.bytes) damaged(frame);
    std::span<const std::byte> bytes = answer.subspan(sizeof head, head.bytes);
    answer = answer.subspan(sizeof head + head.bytes);

    if (storage_.deflated && (head.skipped_filters & (storage_.shuffled ? 2U : 1U)) == 0) {
      if (std::ssize(bytes) < chunk_bytes() / max_deflate_ratio) damaged(frame);
      buffer.resize(chunk_bytes());
      uLongf size = buffer.size();
      if (uncompress(reinterpret_cast<Bytef*>(buffer.data()), &size,
                     reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()) != Z_OK) {
        damaged(frame);
      }
      bytes = std::span(buffer).first(size);
    }
    if (std::ssize(bytes) != chunk_bytes()) damaged(frame);
    if (!storage_.shuffled || (head.skipped_filters & 1U) != 0) return bytes;
    buffer = unshuffled(bytes, storage_.value_bytes);
    return buffer;
  }

  void read_chunks(Index frame, Range rows, Pixels out) const {
    const auto height = Index(storage_.chunk[1]);
    const auto width = Index(storage_.chunk[2]);
    std::vector<std::byte> stored;
    std::vector<std::byte> buffer;
    for_each_piece({rows.begin - rows.begin % height, rows.end}, rows_at_once_, [&](Range some) {
      reader_->ask(rows_request(RequestKind::chunks, frame, some), dataset_, {},
                   [&](const Reply& reply) {
                     if (reply.bytes > 1024 * std::uint64_t(info.working_bytes)) damaged(frame);
                     stored.resize(reply.bytes);
                     return std::span(stored);
                   });
      std::span<const std::byte> rest = stored;
      for_each_piece(some, height, [&](Range down) {
        for_each_piece({0, info.size[0]}, width, [&](Range across) {
          const auto chunk = unpack(frame, rest, buffer);
          for (Index row = std::max(rows.begin, down.begin); row < down.end; ++row) {
            decode(&chunk[(row - down.begin) * width * bytes_of(info.type)], encoding_,
                   subspan(out, (row - rows.begin) * info.size[0] + across.begin, across.size()));
          }
        });
      });
    });
  }

  void read_through_library(Index frame, Range rows, Pixels out) const {
    const bool floats = std::holds_alternative<std::span<float>>(out);
    const Request request =
        rows_request(floats ? RequestKind::floats : RequestKind::counts, frame, rows);
    reader_->ask(request, dataset_, {}, [&](const Reply& reply) {
      const auto bytes = std::visit([](auto span) { return std::as_writable_bytes(span); }, out);
      if (reply.bytes != bytes.size()) damaged(frame);
      return bytes;
    });
  }

  [[noreturn]] void damaged(Index frame) const { refuse(name_, "frame {} is damaged", frame); }

  std::shared_ptr<const ReaderProcess> reader_;
  std::string dataset_;
  Path name_;          ///< The names of the file and the dataset, for messages.
  std::string fault_;  ///< Why no frame can be read, although the size is known.
  Storage storage_;
  Encoding encoding_;
  std::optional<File> contiguous_;
  Index rows_at_once_ = 0;  ///< The rows whose chunks are asked for together.
};

}  // namespace

std::unique_ptr<ImageFile> open_frames(std::shared_ptr<const ReaderProcess> reader,
                                       const std::string& dataset) {
  return std::make_unique<Frames>(std::move(reader), dataset);
}

}  // namespace conebeam::scanners::hdf5
