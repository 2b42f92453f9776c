#include "io/images/folder_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

namespace conebeam::images {

// The folder itself is not locked, because a user's `flock FOLDER conebeam` would wait for ever.
FolderLock::FolderLock(const std::filesystem::path& folder) : path_(folder / ".conebeam-lock") {
  while (true) {
    descriptor_ = ::open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (descriptor_ < 0) return;
    while (::flock(descriptor_, LOCK_EX) != 0) {
      if (errno != EINTR) return;
    }
    // The previous holder unlinks the lock file. A lock on an unlinked file excludes nobody, so
    // retry.
    struct stat held{};
    struct stat named{};
    if (::fstat(descriptor_, &held) == 0 && ::stat(path_.c_str(), &named) == 0 &&
        held.st_ino == named.st_ino) {
      return;
    }
    ::close(descriptor_);
  }
}

FolderLock::~FolderLock() {
  if (descriptor_ < 0) return;
  ::unlink(path_.c_str());
  ::flock(descriptor_, LOCK_UN);  // A forked child may share the descriptor.
  ::close(descriptor_);
}

}  // namespace conebeam::images
