#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "conebeam/types.hpp"
#include "io/images/file.hpp"

namespace conebeam::scanners {

/// The streams of an OLE2 compound file, named as in "ImageInfo/Angles" in any letter case.
/// Any number of threads can read at once. Every InputError names the file.
class CompoundFile {
 public:
  explicit CompoundFile(std::filesystem::path path);

  [[nodiscard]] const std::filesystem::path& path() const { return file_.path(); }
  [[nodiscard]] bool has(std::string_view stream) const;

  /// The length of a stream, or 0 if it is absent.
  [[nodiscard]] Index size(std::string_view stream) const;

  /// Throws InputError unless a stream exists and has at least `bytes` bytes.
  void require(std::string_view stream, Index bytes) const;

  void read(std::string_view stream, Index offset, std::span<std::byte> out) const;

  /// Reads the first `count` values of a stream.
  template <class T>
  [[nodiscard]] std::vector<T> values(std::string_view stream, Index count) const {
    require(stream, count * Index{sizeof(T)});
    std::vector<T> result(count);
    read(stream, 0, std::as_writable_bytes(std::span(result)));
    return result;
  }

  template <class T>
  [[nodiscard]] T value(std::string_view stream) const {
    return values<T>(stream, 1)[0];
  }

 private:
  class Parser;

  /// Where the bytes of a stream lie in the file.
  struct Stream {
    /// The start of a contiguous run of bytes, which ends where the next run starts.
    struct Run {
      Index in_stream;
      Index in_file;
    };

    /// Appends the `count` bytes at `offset` in the file to the stream.
    void add(Index offset, Index count);

    /// The range in the file from the stream's byte `offset` to the end of its run.
    [[nodiscard]] Range locate(Index offset) const;

    void read(const images::File& file, Index offset, std::span<std::byte> out) const;

    std::vector<Run> runs;
    Index bytes = 0;
  };

  images::File file_;
  std::map<std::string, Stream> streams_;  ///< A storage (a folder) is listed as an empty stream.
};

}  // namespace conebeam::scanners
