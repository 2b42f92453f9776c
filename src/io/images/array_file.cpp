#include "io/images/array_file.hpp"

#include <algorithm>
#include <deque>
#include <mutex>

#include "io/images/gzip.hpp"
#include "io/text.hpp"

namespace conebeam::images {
namespace {

/// The bytes of an array before a row of an image.
Index bytes_before(const Size3& size, const ArrayLayout& layout, Index image, Index row) {
  return (image * size[1] + row) * size[0] * bytes_of(layout.encoding.type);
}

void decode_array(const NextBytes& next, const ArrayLayout& layout, Pixels out) {
  if (layout.convert) return decode(next, bytes_of(layout.encoding.type), layout.convert, out);
  decode(next, layout.encoding, out);
}

NextBytes bytes_from(const File& file, Index offset) {
  return [&file, offset](std::span<std::byte> bytes) mutable {
    file.read(offset, bytes);
    offset += std::ssize(bytes);
  };
}

class PlainArray final : public ImageFile {
 public:
  PlainArray(const File& file, const Size3& size, ArrayLayout layout) : layout_(std::move(layout)) {
    const Index bytes = bytes_before(size, layout_, size[2], 0);
    if (layout_.offset == ArrayLayout::at_end) {
      layout_.offset = std::max<Index>(file.size() - bytes, 0);
    }
    file.require(layout_.offset, bytes);
    if (const Index extra = file.size() - layout_.offset - bytes; extra > 0) {
      notes.push_back(fmt::format("{} has {} bytes more than its header accounts for",
                                  file.path().string(), extra));
    }
  }

  void read(Index image, Range rows, Pixels out) const override {
    const Index offset = layout_.offset + bytes_before(info.size, layout_, image, rows.begin);
    const File file(layout_.path);
    decode_array(bytes_from(file, offset), layout_, out);
  }

 private:
  ArrayLayout layout_;
};

/// A deflate stream can only be read from its start. The first read therefore checks the whole
/// stream and saves the decoder's state at intervals. Threads then inflate in parallel from these
/// bookmarks.
class CompressedArray final : public ImageFile {
 public:
  CompressedArray(const File& file, const Size3& size, ArrayLayout layout)
      : layout_(std::move(layout)), end_(layout_.skip + bytes_before(size, layout_, size[2], 0)) {
    if (layout_.skip > max_list_bytes) {
      refuse(file.path(), "has over {} MiB of compressed data before its pixels",
             max_list_bytes >> 20);
    }
    file.require(layout_.offset, end_ / max_deflate_ratio);
    // A bookmark takes 40 kB.
    constexpr Index max_bookmarks = 1024;
    const Index image_bytes = bytes_before(size, layout_, 1, 0);
    const Index least = std::max(Index{1} << 18, end_ / max_bookmarks);
    stride_ = (least + image_bytes - 1) / image_bytes * image_bytes;
  }

  void read(Index image, Range rows, Pixels out) const override {
    const File file(layout_.path);
    const Index start = bytes_before(info.size, layout_, image, rows.begin);
    const bool lone_image = info.size[2] == 1;
    Inflater stream = lone_image ? Inflater(layout_.offset) : bookmarks(file)[start / stride_];
    stream.seek(file, layout_.skip + start);
    decode_array([&](std::span<std::byte> bytes) { stream.read(file, bytes); }, layout_, out);
    if (lone_image) check_rest(file, stream);
  }

  void prepare() const override {
    if (info.size[2] > 1) bookmarks(File(layout_.path));
  }

 private:
  void check_rest(const File& file, Inflater& stream) const {
    stream.seek(file, end_);
    stream.finish(file, layout_.trailer);
  }

  const std::deque<Inflater>& bookmarks(const File& file) const {
    const std::scoped_lock lock(mutex_);
    if (bookmarks_.empty()) {
      std::deque<Inflater> found;
      Inflater stream(layout_.offset);
      for (Index position = layout_.skip; position < end_; position += stride_) {
        stream.seek(file, position);
        found.push_back(stream);
      }
      check_rest(file, stream);
      bookmarks_.swap(found);
    }
    return bookmarks_;
  }

  ArrayLayout layout_;
  Index end_;
  Index stride_ = 0;
  mutable std::mutex mutex_;
  mutable std::deque<Inflater> bookmarks_;
};

}  // namespace

std::unique_ptr<ImageFile> open_array(const Path& header, ImageInfo info, ArrayLayout layout) {
  const auto data_file = layout.path != header ? std::optional(layout.path) : std::nullopt;
  info.type = layout.encoding.decoded_type();
  info.reads_bands = !layout.compressed;
  std::unique_ptr<ImageFile> array;
  try {
    const File file(layout.path);
    if (layout.compressed) {
      array = std::make_unique<CompressedArray>(file, info.size, std::move(layout));
    } else {
      array = std::make_unique<PlainArray>(file, info.size, std::move(layout));
    }
  } catch (const InputError& error) {
    if (data_file) refuse(header, "its data file {}", error.what());
    throw;
  }
  array->info = std::move(info);
  array->data_file = data_file;
  return array;
}

void read_pixels(const File& file, Index offset, const Encoding& encoding, Pixels out) {
  decode(bytes_from(file, offset), encoding, out);
}

}  // namespace conebeam::images
