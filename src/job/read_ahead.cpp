#include "job/read_ahead.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdint>

namespace conebeam::job {
namespace {

/// Linux limits each request to the disk's read-ahead window, which is at least this large.
constexpr std::uintmax_t request_bytes = 128 << 10;

/// Returns a file's length, or 0 if it is missing. The code that reads the file reports that error.
std::uintmax_t length_of(const std::filesystem::path& file) {
  std::error_code error;
  const std::uintmax_t length = std::filesystem::file_size(file, error);
  return error ? 0 : length;
}

}  // namespace

std::jthread read_ahead(std::vector<std::filesystem::path> files) {
  return std::jthread([files = std::move(files)](const std::stop_token& stop) {
    std::uintmax_t total = 0;
    for (const auto& file : files) total += length_of(file);
    if (total > std::uintmax_t(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE) / 4) return;

    for (const auto& file : files) {
      const std::uintmax_t length = length_of(file);
      const int descriptor = length > 0 ? ::open(file.c_str(), O_RDONLY | O_CLOEXEC) : -1;
      if (descriptor < 0) continue;
      for (std::uintmax_t at = 0; at < length && !stop.stop_requested(); at += request_bytes) {
        posix_fadvise(descriptor, off_t(at), request_bytes, POSIX_FADV_WILLNEED);
      }
      close(descriptor);
      if (stop.stop_requested()) return;
    }
  });
}

}  // namespace conebeam::job
