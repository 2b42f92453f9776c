#include "support/unnamed_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <string>
#include <system_error>
#include <utility>

#include "conebeam/error.hpp"

namespace conebeam {
namespace {

/// Calls pread() or pwrite() until all the bytes have been transferred. Returns an errno value, or
/// 0.
template <class Byte, class Call>
int transfer_all(Call call, int file, Index offset, std::span<Byte> bytes) {
  while (!bytes.empty()) {
    const Index count = call(file, bytes.data(), bytes.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return count < 0 ? errno : EIO;
    offset += count;
    bytes = bytes.subspan(count);
  }
  return 0;
}

int open_unnamed(const std::filesystem::path& folder) {
  const int file = open((folder / ".").c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
  if (file >= 0) return file;
  // Some file systems, such as NFS, lack O_TMPFILE. There a named file is made, and unlinked at
  // once.
  std::string name = folder / ".conebeam-XXXXXX";
  const int named = mkostemp(name.data(), O_CLOEXEC);
  if (named >= 0) unlink(name.c_str());
  return named;
}

}  // namespace

UnnamedFile::UnnamedFile(std::filesystem::path folder) : folder_(std::move(folder)) {
  const int first = open_unnamed(folder_);
  if (first < 0) fail(errno);
  // If a standard stream is closed, the file could take its descriptor and receive this process's
  // messages. So the file moves to a higher descriptor.
  file_ = fcntl(first, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  const int error = errno;
  close(first);
  if (file_ < 0) fail(error);
}

UnnamedFile::~UnnamedFile() { close(file_); }

void UnnamedFile::read(Index offset, std::span<std::byte> out) const {
  if (const int error = transfer_all(pread, file_, offset, out)) fail(error);
}

void UnnamedFile::write(Index offset, std::span<const std::byte> bytes) const {
  if (const int error = transfer_all(pwrite, file_, offset, bytes)) fail(error);
}

void* UnnamedFile::reserve_and_map(Index bytes) const {
  // A mapped page for which the disk has no room would end the process with SIGBUS.
  int error = EINTR;
  while (error == EINTR) error = posix_fallocate(file_, 0, bytes);
  if (error != 0) fail(error);
  void* const pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file_, 0);
  if (pages == MAP_FAILED) fail(errno);
  return pages;
}

void UnnamedFile::fail(int error) const {
  throw Error(fmt::format("a temporary file in {} failed: {}",
                          std::filesystem::absolute(folder_ / ".").parent_path().string(),
                          std::generic_category().message(error)));
}

}  // namespace conebeam
