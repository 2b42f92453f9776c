#pragma once

#include <cstddef>
#include <filesystem>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "conebeam/types.hpp"
#include "support/unnamed_file.hpp"

namespace conebeam {

/// Keeps one record for each slice of a volume until it is wanted. Any thread may use it.
class Spool {
 public:
  /// With a `folder`, all but the first few MiB are kept in a file there. The file has no name, and
  /// so never outlasts the process.
  Spool(Index slices, std::optional<std::filesystem::path> folder);

  /// Throws Error if the disk is full.
  template <class T>
  void put(Index z, const std::vector<T>& record) {
    store(z, std::as_bytes(std::span(record)));
  }

  /// Returns the record of slice z, which is empty if none was put.
  template <class T>
  [[nodiscard]] std::vector<T> get(Index z) const {
    std::vector<T> record(records_[z].bytes / sizeof(T));
    load(z, std::as_writable_bytes(std::span(record)));
    return record;
  }

 private:
  struct Record {
    Index bytes = 0;
    std::optional<Index> offset;  ///< The position in the file, if the record is there.
    std::vector<std::byte> in_memory;
  };

  void store(Index z, std::span<const std::byte> bytes);
  void load(Index z, std::span<std::byte> out) const;

  std::optional<std::filesystem::path> folder_;
  std::vector<Record> records_;
  std::mutex mutex_;
  Index memory_bytes_ = 0;
  Index file_bytes_ = 0;
  std::optional<UnnamedFile> file_;
};

}  // namespace conebeam
