#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

#include "conebeam/types.hpp"

namespace conebeam {

/// A temporary file that has no name, and so never outlasts the process, however that ends. Any
/// thread may use it. Its functions throw Error, naming the folder, if the disk is full or fails.
class UnnamedFile {
 public:
  explicit UnnamedFile(std::filesystem::path folder);
  UnnamedFile(const UnnamedFile&) = delete;
  UnnamedFile& operator=(const UnnamedFile&) = delete;
  ~UnnamedFile();

  void read(Index offset, std::span<std::byte> out) const;
  void write(Index offset, std::span<const std::byte> bytes) const;

  /// Reserves `bytes` on the disk, and maps them into memory until munmap() is called.
  [[nodiscard]] void* reserve_and_map(Index bytes) const;

 private:
  [[noreturn]] void fail(int error) const;

  std::filesystem::path folder_;
  int file_ = -1;
};

}  // namespace conebeam
