#pragma once

#include <cstdint>
#include <filesystem>
#include <utility>

namespace conebeam::images {

/// Tells one version of a file from another. Readers open an input anew for each read, so without
/// it they would mix the versions of one that is replaced or rewritten meanwhile.
class Stamp {
 public:
  /// All that is not a regular file has the same stamp.
  explicit Stamp(const std::filesystem::path& path);

  [[nodiscard]] bool is_file() const { return size_ >= 0; }

  /// Refuses the file if it is now another version. Call this after reading from it.
  void check(const std::filesystem::path& path) const;

 private:
  using Time = std::pair<std::int64_t, std::int64_t>;  ///< Seconds and nanoseconds.

  std::int64_t size_ = -1;
  std::uint64_t inode_ = 0;
  Time modified_;
  Time status_changed_;
};

}  // namespace conebeam::images
