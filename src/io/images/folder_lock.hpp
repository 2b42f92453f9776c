#pragma once

#include <filesystem>

namespace conebeam::images {

/// Makes jobs take turns at putting an output of several files into a folder. Where the file system
/// has no locks, it does nothing.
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
