#include "io/images/gzip.hpp"

#include <algorithm>
#include <array>
#include <new>

namespace conebeam::images {
namespace {

using Buffer = std::array<std::byte, 1 << 15>;

// These are added to zlib's window bits to choose the stream's header.
constexpr int gzip_wrapper = 16;
constexpr int either_wrapper = 32;

void connect(z_stream& stream, std::span<std::byte> in, std::span<std::byte> out) {
  stream.next_in = reinterpret_cast<Bytef*>(in.data());
  stream.avail_in = in.size();
  stream.next_out = reinterpret_cast<Bytef*>(out.data());
  stream.avail_out = out.size();
}

}  // namespace

Inflater::Inflater(Index offset) : input_offset_(offset) {
  if (inflateInit2(&stream_, MAX_WBITS + either_wrapper) != Z_OK) throw std::bad_alloc();
}

Inflater::Inflater(const Inflater& other)
    : input_offset_(other.input_offset_), position_(other.position_), ended_(other.ended_) {
  if (inflateCopy(&stream_, const_cast<z_stream*>(&other.stream_)) != Z_OK) throw std::bad_alloc();
}

Inflater::~Inflater() { inflateEnd(&stream_); }

std::span<std::byte> Inflater::step(const File& file, std::span<std::byte> out) {
  if (ended_) inflateReset(&stream_);  // Another gzip member may follow.
  Buffer buffer;
  const auto in = std::span(buffer).first(
      std::clamp<Index>(file.size() - input_offset_, 0, std::ssize(buffer)));
  file.read(input_offset_, in);
  const auto part = out.first(std::min<std::size_t>(out.size(), 1 << 30));
  connect(stream_, in, part);
  const int status = inflate(&stream_, Z_NO_FLUSH);
  if (status == Z_BUF_ERROR) {
    refuse(file.path(), "is cut off: its compressed data ends after giving {} bytes", position_);
  }
  if (status != Z_OK && status != Z_STREAM_END) {
    refuse(file.path(), "its compressed data is damaged: {}",
           stream_.msg ? stream_.msg : zError(status));
  }
  ended_ = status == Z_STREAM_END;
  input_offset_ += std::ssize(in) - stream_.avail_in;
  const Index count = std::ssize(part) - stream_.avail_out;
  position_ += count;
  return out.subspan(count);
}

void Inflater::read(const File& file, std::span<std::byte> out) {
  while (!out.empty()) out = step(file, out);
}

Index Inflater::read_some(const File& file, std::span<std::byte> out) {
  auto rest = out;
  while (!rest.empty() && !(ended_ && input_offset_ == file.size())) rest = step(file, rest);
  return std::ssize(out) - std::ssize(rest);
}

void Inflater::seek(const File& file, Index position) {
  Buffer unwanted;
  while (position_ < position) {
    step(file, std::span(unwanted).first(std::min(position - position_, std::ssize(unwanted))));
  }
}

void Inflater::finish(const File& file, Index spare) {
  const Index limit = position_ + spare;
  Buffer unwanted;
  while (!ended_) {
    step(file, unwanted);
    if (position_ > limit) {
      refuse(file.path(), "its compressed data holds more than its header says");
    }
  }
}

std::vector<std::byte> gzip_member(std::span<std::byte> plain) {
  constexpr Index wrapper_bytes = 32;
  std::vector<std::byte> packed(deflateBound(nullptr, plain.size()) + wrapper_bytes);
  z_stream stream{};
  // Noisy floats have few repeats but runs of zeros, so a search for matches would be wasted.
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + gzip_wrapper, 8, Z_RLE) != Z_OK) {
    throw std::bad_alloc();
  }
  connect(stream, plain, packed);
  const int status = deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  if (status != Z_STREAM_END) throw Error("gzip compression failed");
  return packed;
}

}  // namespace conebeam::images
