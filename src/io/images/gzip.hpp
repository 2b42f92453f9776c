#pragma once

#include <zlib.h>

#include <span>
#include <vector>

#include "io/images/file.hpp"

namespace conebeam::images {

/// The highest compression ratio of deflate. With it, a file's length bounds what the file can
/// hold.
inline constexpr Index max_deflate_ratio = 1032;

/// A decoder at some position in a zlib or gzip stream. A copy continues from the same position,
/// which is the only way to return to a position in such a stream.
class Inflater {
 public:
  /// At the start of a stream that begins at `offset` in its file.
  explicit Inflater(Index offset);
  Inflater(const Inflater& other);
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater();

  void read(const File& file, std::span<std::byte> out);

  /// Reads as read() does, but stops at the end of the file. Returns the number of bytes that it
  /// filled.
  Index read_some(const File& file, std::span<std::byte> out);

  /// Moves forward to a position in the inflated bytes.
  void seek(const File& file, Index position);

  /// Inflates at most `spare` more bytes to reach the checksum, and refuses the file if that is
  /// wrong.
  void finish(const File& file, Index spare = 0);

 private:
  /// Fills the start of `out`, and returns the part that is still unfilled.
  std::span<std::byte> step(const File& file, std::span<std::byte> out);

  z_stream stream_{};
  Index input_offset_;
  Index position_ = 0;
  bool ended_ = false;
};

/// Compresses bytes into one gzip member. Concatenated members are valid gzip, so threads can share
/// a file.
std::vector<std::byte> gzip_member(std::span<std::byte> plain);

}  // namespace conebeam::images
