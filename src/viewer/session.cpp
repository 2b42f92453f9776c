#include "viewer/session.hpp"

#include "conebeam/error.hpp"
#include "job/input.hpp"
#include "job/options/table.hpp"
#include "support/host.hpp"

namespace conebeam::viewer {
namespace {

/// Makes a path absolute, because a program may change its current folder while the viewer runs.
std::filesystem::path from_root(const std::filesystem::path& path) {
  return std::filesystem::absolute(path);
}

bool applies_to_volumes(const OptionInfo& option) {
  return option.name.starts_with("raw-") || option.name == "entry" || option.name == "threads" ||
         option.name == "memory" || option.name == "device" || option.name == "quiet";
}

}  // namespace

Session::Session(const ViewJob& job) {
  if (job.files.empty() || job.files.size() > 2) {
    throw InputError("the viewer takes one scan, or one or two volumes");
  }
  if (std::ranges::any_of(job.files, &std::filesystem::path::empty)) {
    throw InputError("the name of the file to view is empty");
  }
  job::check_options(job.options);
  job::refuse_any(job.options, std::not_fn(suits_viewer), "is no option of the viewer");
  const ScanOptions options = job::map_paths(job.options, from_root);
  const Index memory = options.memory ? options.memory->count : free_host_memory() / 2;
  // Half of the memory is for caches, and the other half is shared by up to six panes that read at
  // once.
  reading = {int(options.threads.value_or(0)), memory / 12};
  name = job.files.front().string();
  if (job.files.size() == 1 && job::is_scan(from_root(job.files.front()), options)) {
    scan.emplace(from_root(job.files.front()), options, memory);
    return;
  }
  job::refuse_any(options, std::not_fn(applies_to_volumes),
                  "is for a single scan with a geometry, but " + name + " is taken as a volume");
  for (const auto& file : job.files) {
    volumes.push_back(open_volume(from_root(file), options, memory / 2 / std::ssize(job.files)));
    volumes.back().name = file.string();
  }
  // Volumes are laid over each other by their places, which only a stated spacing gives.
  OpenedVolume& first = volumes.front();
  OpenedVolume& second = volumes.back();
  if (first.has_spacing && second.has_spacing) return;
  if (first.images.grid.size != second.images.grid.size) {
    throw InputError((first.has_spacing ? second : first).name +
                     " states no voxel size, so it can only be compared with a volume of its size");
  }
  second.images.grid = first.images.grid;
}

std::function<bool()> Session::register_request(const std::string& pane) {
  const std::scoped_lock lock(requests_mutex);
  auto latest = latest_requests[pane].lock();
  std::erase_if(latest_requests, [](const auto& entry) { return entry.second.expired(); });
  if (!latest) latest_requests[pane] = latest = std::make_shared<std::atomic<Index>>();
  return [this, latest, own = ++*latest] { return closing || *latest != own; };
}

}  // namespace conebeam::viewer
