#pragma once

#include <cstdint>
#include <filesystem>
#include <utility>

namespace conebeam::images {

/// Identifies one version of a file. Readers reopen an input for each read, so without this check
/// they could mix two versions of a file that is replaced or rewritten during a job.
class FileStamp {
 public:
  /// Every path that is not a regular file has the same stamp.
  explicit FileStamp(const std::filesystem::path& path);

  [[nodiscard]] bool is_file() const { return size_ >= 0; }

  /// Refuses the file if it has changed since the stamp was made. Call this after reading from the
  /// file.
  void check(const std::filesystem::path& path) const;

 private:
  using Time = std::pair<std::int64_t, std::int64_t>;  ///< Seconds and nanoseconds.

  std::int64_t size_ = -1;
  std::uint64_t inode_ = 0;
  Time modified_;
  Time status_changed_;
};

}  // namespace conebeam::images
