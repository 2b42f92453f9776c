#pragma once

#include <filesystem>

namespace conebeam::images {

/// A lock that lets only one job at a time put a multi-file output into a folder. It does nothing
/// where the file system has no locks.
class FolderLock {
 public:
  explicit FolderLock(const std::filesystem::path& folder);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

 private:
  std::filesystem::path path_;
  int descriptor_ = -1;
};

}  // namespace conebeam::images
