#include "volume/spool.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "conebeam/error.hpp"

namespace conebeam {
namespace {

/// Calls pread() or pwrite() until all the bytes have passed, and says whether they did.
template <class Byte, class Call>
bool pass_all(Call call, int file, Index offset, std::span<Byte> bytes) {
  while (!bytes.empty()) {
    const Index count = call(file, bytes.data(), bytes.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    offset += count;
    bytes = bytes.subspan(count);
  }
  return true;
}

}  // namespace

Spool::Spool(Index slices, std::optional<std::filesystem::path> folder)
    : folder_(std::move(folder)), records_(slices) {}

Spool::~Spool() {
  if (file_ >= 0) close(file_);
}

void Spool::store(Index z, std::span<const std::byte> bytes) {
  constexpr Index most_in_memory = Index{4} << 20;
  const Index size = std::ssize(bytes);
  const std::scoped_lock lock(mutex_);
  if (!folder_ || memory_bytes_ + size <= most_in_memory) {
    records_[z] = {size, {}, {bytes.begin(), bytes.end()}};
    memory_bytes_ += size;
    return;
  }
  if (file_ < 0) create_file();
  if (!pass_all(pwrite, file_, file_bytes_, bytes)) fail();
  records_[z] = {size, file_bytes_, {}};
  file_bytes_ += size;
}

void Spool::load(Index z, std::span<std::byte> out) const {
  const Record& record = records_[z];
  std::ranges::copy(record.in_memory, out.begin());
  if (record.offset && !pass_all(pread, file_, *record.offset, out)) fail();
}

void Spool::create_file() {
  std::string name = *folder_ / ".conebeam-XXXXXX";
  const int first = mkostemp(name.data(), O_CLOEXEC);
  if (first < 0) fail();
  unlink(name.c_str());
  // In the place of a closed standard stream, the file would receive this process's messages.
  file_ = fcntl(first, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(first);
  if (file_ < 0) fail();
}

void Spool::fail() const {
  const std::string why = std::generic_category().message(errno);
  throw Error(fmt::format("a temporary file in {} failed: {}",
                          std::filesystem::absolute(*folder_ / ".").parent_path().string(), why));
}

}  // namespace conebeam
