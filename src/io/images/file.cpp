#include "io/images/file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "support/cancel.hpp"

namespace conebeam::images {
namespace {

std::string last_error() { return std::generic_category().message(errno); }

[[noreturn]] void write_failed(const Path& path) {
  const std::string why = last_error();
  throw Error(fmt::format("{}: writing failed: {}", path.string(), why));
}

/// Opens a file for writing. If it took the number of a closed standard stream, the process's
/// messages would land in it. So closed streams first get a read-only /dev/null, to which writes
/// still fail.
int open_for_writing(const Path& path, bool create) {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(stream, F_GETFD) >= 0) continue;
    const int stand_in = ::open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (stand_in > STDERR_FILENO) ::close(stand_in);  // Another thread filled the gap first.
  }
  return ::open(path.c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW | (create ? O_CREAT : 0), 0666);
}

}  // namespace

void creation_failed(const Path& path) {
  if (errno == ENOSPC || errno == EDQUOT) write_failed(path);
  refuse(path, "cannot be written: {}", last_error());
}

// Without O_NONBLOCK, opening a named pipe would wait for a writer.
File::File(Path path)
    : path_(std::move(path)),
      descriptor_(::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (descriptor_ < 0) refuse(path_, "cannot be opened: {}", last_error());
  struct stat status{};
  if (::fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
    ::close(descriptor_);
    refuse(path_, "is not a regular file");
  }
  size_ = status.st_size;
}

File::File(const Path& temporary, Path name, bool create)
    : path_(std::move(name)), descriptor_(open_for_writing(temporary, create)) {
  if (descriptor_ < 0) creation_failed(path_);
}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

void File::require(Index offset, Index bytes) const {
  if (offset < 0 || bytes < 0 || bytes > size_ || offset > size_ - bytes) {
    refuse(path_, "is cut off: it has {} bytes, but should have {} from byte {} on", size_, bytes,
           offset);
  }
}

void File::read(Index offset, std::span<std::byte> out) const {
  check_cancelled();
  while (!out.empty()) {
    const Index count = ::pread(descriptor_, out.data(), out.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) refuse(path_, "cannot be read: {}", last_error());
    if (count == 0) refuse(path_, "is cut off: it ends before byte {}", offset + out.size());
    offset += count;
    out = out.subspan(count);
  }
}

std::string File::head(Index bytes) const {
  std::string text(std::min(bytes, size_), '\0');
  read(0, std::as_writable_bytes(std::span(text)));
  return text;
}

void File::write(Index offset, std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const Index count = ::pwrite(descriptor_, bytes.data(), bytes.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) write_failed(path_);
    offset += count;
    bytes = bytes.subspan(count);
  }
}

void File::resize(Index bytes) const {
  if (::ftruncate(descriptor_, bytes) != 0) write_failed(path_);
}

void File::close() {
  if (descriptor_ >= 0 && ::close(std::exchange(descriptor_, -1)) != 0) write_failed(path_);
}

}  // namespace conebeam::images
