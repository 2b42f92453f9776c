#include "support/host.hpp"

#include <fmt/format.h>
#include <sys/resource.h>
#include <tbb/info.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <limits>
#include <optional>
#include <string>

#include "conebeam/error.hpp"

namespace conebeam {
namespace {

namespace fs = std::filesystem;

/// The number that follows `key` in a file, or that starts it if the key is empty.
std::optional<Index> number_in(const fs::path& file, const std::string& key = {}) {
  std::ifstream text(file);
  for (std::string word; !key.empty() && text >> word && word != key;) {
  }
  Index number = 0;
  return text >> number ? std::optional(number) : std::nullopt;
}

/// The bytes that a control group's limit leaves free. Only anonymous memory is counted as used,
/// because the page cache can be reclaimed.
Index cgroup_free_bytes(const fs::path& group, const char* limit_file, const char* used_key) {
  const std::optional<Index> limit = number_in(group / limit_file);
  if (!limit) return std::numeric_limits<Index>::max();
  return std::max<Index>(*limit - number_in(group / "memory.stat", used_key).value_or(0), 0);
}

}  // namespace

int thread_count(int wanted) {
  if (wanted < 0) throw InputError(fmt::format("the number of threads cannot be {}", wanted));
  const int cores = tbb::info::default_concurrency();
  return wanted == 0 ? cores : std::min(wanted, cores);
}

void with_own_arena(int threads, const std::function<void()>& work) {
  tbb::task_arena(threads).execute(work);
}

void with_threads(int threads, const std::function<void()>& work) {
  threads == tbb::this_task_arena::max_concurrency() ? work() : with_own_arena(threads, work);
}

Index free_host_memory() {
  const std::optional<Index> kilobytes = number_in("/proc/meminfo", "MemAvailable:");
  Index room = kilobytes ? *kilobytes * 1024 : std::numeric_limits<Index>::max();

  // `ulimit -v` and batch systems limit the address space.
  if (rlimit limit{}; getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
    const Index used = 1024 * number_in("/proc/self/status", "VmSize:").value_or(0);
    room = std::clamp<Index>(Index(limit.rlim_cur) - used, 0, room);
  }

  // Lines are "id:controllers:path", with no controllers in version 2. Ancestors' limits hold too.
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool unified = line.starts_with("0::");
    if (!unified && line.find(":memory:") == std::string::npos) continue;
    for (fs::path group = fs::path(line.substr(line.find(":/") + 1)).relative_path();;
         group = group.parent_path()) {
      room =
          std::min(room, unified ? cgroup_free_bytes("/sys/fs/cgroup" / group, "memory.max", "anon")
                                 : cgroup_free_bytes("/sys/fs/cgroup/memory" / group,
                                                     "memory.limit_in_bytes", "total_rss"));
      if (group.empty()) break;
    }
  }
  return room;
}

}  // namespace conebeam
