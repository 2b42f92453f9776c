#include "io/images/stamp.hpp"

#include <sys/stat.h>

#include "io/images/file.hpp"

namespace conebeam::images {

FileStamp::FileStamp(const Path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return;
  size_ = status.st_size;
  inode_ = status.st_ino;
  modified_ = {status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
  status_changed_ = {status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
}

void FileStamp::check(const Path& path) const {
  const FileStamp now(path);
  // Both the inode and the status time must differ, because some network file systems renumber
  // their inodes, and chmod changes the status time.
  const bool replaced = now.inode_ != inode_ && now.status_changed_ != status_changed_;
  if (replaced || now.size_ != size_ || now.modified_ != modified_) {
    refuse(path, "has changed since it was opened; start again when nothing is writing to it");
  }
}

}  // namespace conebeam::images
