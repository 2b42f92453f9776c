#include "device/scratch.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string>
#include <vector>

#include "device/cpu/cpu_queue.hpp"
#include "support/cancel.hpp"

namespace conebeam {
namespace {

/// Returns the reason why a folder cannot hold `bytes`, or nothing if it can.
std::optional<std::string> obstacle_in(const std::filesystem::path& folder, Index bytes) {
  struct statfs disk{};
  if (access(folder.c_str(), W_OK | X_OK) != 0 || statfs(folder.c_str(), &disk) != 0) {
    return "cannot be written to";
  }
  if (disk.f_type == TMPFS_MAGIC || disk.f_type == RAMFS_MAGIC) return "is itself in memory";
  const Index free = Index(disk.f_bavail) * disk.f_bsize;
  if (free < bytes) return fmt::format("has {} MiB free", free >> 20);
  return std::nullopt;
}

}  // namespace

class Scratch::FileQueue final : public cpu::CpuQueue {
 public:
  explicit FileQueue(Scratch& scratch) : scratch_(scratch), arrays_(scratch.arrays_) {}

  [[nodiscard]] Memory allocate(Index floats) override {
    const auto array = arrays_.emplace(arrays_.end(), scratch_.folder_, floats);
    return {array->values.data(), [this, array](float*) { arrays_.erase(array); }};
  }

  /// Copies by reading or writing the file, so that no page is mapped. At most one of the two
  /// arrays may be in a file.
  void copy(const float* from, Index count, float* to) override {
    for (const Array& array : arrays_) {
      if (const auto offset = offset_in(array, from)) {
        return array.file.read(*offset, std::as_writable_bytes(std::span(to, count)));
      }
      if (const auto offset = offset_in(array, to)) {
        return array.file.write(*offset, std::as_bytes(std::span(from, count)));
      }
    }
    CpuQueue::copy(from, count, to);
  }

  double for_each(Size3 box, const ElementKernel& kernel) override {
    // In each array, a line may read itself and its neighbours in the two adjacent layers.
    const Index touched = 3 * std::ssize(arrays_) * box[0];
    double sum = 0;
    scratch_.in_pieces(box[1] * box[2], touched,
                       [&](Range lines) { sum += for_lines(box, lines, kernel); });
    return sum;
  }

 private:
  static std::optional<Index> offset_in(const Array& array, const float* value) {
    const float* first = array.values.data();
    if (std::less()(value, first) || !std::less()(value, first + array.values.size())) return {};
    return (value - first) * Index{sizeof(float)};
  }

  Scratch& scratch_;
  std::list<Array>& arrays_;
};

Scratch::Array::Array(const std::filesystem::path& folder, Index floats)
    : file(folder),
      values(static_cast<float*>(file.reserve_and_map(floats * Index{sizeof(float)})), floats) {}

Scratch::Array::~Array() { munmap(values.data(), values.size_bytes()); }

Scratch::Scratch(Index window_bytes)
    : window_bytes_(window_bytes), queue_(std::make_unique<FileQueue>(*this)) {}

Scratch::~Scratch() = default;

std::filesystem::path Scratch::choose_folder(Index bytes, const std::filesystem::path& nearby) {
  const char* const named = std::getenv("TMPDIR");
  std::vector<std::string> obstacles;
  for (const std::filesystem::path& folder : std::initializer_list<std::filesystem::path>{
           named != nullptr ? named : "", nearby, "/var/tmp"}) {
    if (folder.empty()) continue;
    const std::optional<std::string> obstacle = obstacle_in(folder, bytes);
    if (!obstacle) {
      release_.emplace();
      return folder_ = folder;
    }
    obstacles.push_back(folder.string() + " " + *obstacle);
  }
  throw InputError(fmt::format(
      "this job does not fit in memory (--memory), and needs {} MiB of scratch files, but {}; name "
      "a larger disk in TMPDIR, or shrink the job with --bin, --every, --voxel or --confine",
      divide_up(bytes, 1 << 20), fmt::join(obstacles, ", and ")));
}

void Scratch::in_pieces(Index count, Index floats_each,
                        const std::function<void(Range)>& work) const {
  const Index bytes_each = std::max<Index>(floats_each, 1) * Index{sizeof(float)};
  for_each_piece({0, count}, std::max<Index>(window_bytes_ / bytes_each, 1), [&](Range run) {
    check_cancelled();
    work(run);
    // The values stay in the system's page cache, which writes them out if it needs the room.
    for (const Array& array : arrays_) {
      madvise(array.values.data(), array.values.size_bytes(), MADV_DONTNEED);
    }
  });
}

void in_pieces(const Scratch* scratch, Index count, Index floats_each,
               const std::function<void(Range)>& work) {
  scratch != nullptr ? scratch->in_pieces(count, floats_each, work) : work({0, count});
}

}  // namespace conebeam
