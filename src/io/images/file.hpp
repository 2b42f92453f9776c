#pragma once

#include <fmt/core.h>

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <utility>

#include "conebeam/error.hpp"
#include "conebeam/types.hpp"

namespace conebeam::images {

using Path = std::filesystem::path;

/// Throws an InputError that starts with the file's name.
template <class... Args>
[[noreturn]] void refuse(const Path& path, fmt::format_string<Args...> why, Args&&... args) {
  throw InputError(path.string() + ": " + fmt::format(why, std::forward<Args>(args)...));
}

/// Throws for the errno of a failed attempt to create something: Error if the disk is full, and
/// otherwise InputError.
[[noreturn]] void creation_failed(const Path& path);

/// The disk space that a file may take beyond its length, in bytes.
inline constexpr Index disk_block = 4096;

/// An open file. It has no position, so any number of threads can use it at once.
class File {
 public:
  /// Opens a regular file for reading.
  explicit File(Path path);

  /// Opens `temporary` for reading and writing. Messages call the file `name`.
  File(const Path& temporary, Path name, bool create);

  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  [[nodiscard]] const Path& path() const { return path_; }
  [[nodiscard]] int descriptor() const { return descriptor_; }

  /// The length when it was opened.
  [[nodiscard]] Index size() const { return size_; }

  /// Refuses the file as cut off unless it has `bytes` bytes at `offset`.
  void require(Index offset, Index bytes) const;

  /// Fills `out`, or refuses the file as cut off.
  void read(Index offset, std::span<std::byte> out) const;

  /// The first bytes, or all of a shorter file.
  [[nodiscard]] std::string head(Index bytes) const;

  void write(Index offset, std::span<const std::byte> bytes) const;
  void resize(Index bytes) const;

  /// Network file systems report a failed write only here. A second call does nothing.
  void close();

 private:
  Path path_;
  int descriptor_;
  Index size_ = 0;
};

}  // namespace conebeam::images
