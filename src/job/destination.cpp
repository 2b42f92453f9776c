#include "job/destination.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "conebeam/error.hpp"
#include "job/options/table.hpp"
#include "run/cluster/serialise.hpp"
#include "support/host.hpp"

namespace conebeam::job {
namespace {

/// What the root tells the other ranks, so that they can write into its files.
struct SharedFiles {
  std::string job;  ///< From fingerprint().
  std::string volume_ticket;
  std::string preview_ticket;

  friend auto fields(SharedFiles& s) { return std::tie(s.job, s.volume_ticket, s.preview_ticket); }
};

/// Ranks may differ in where they find the scan, in their hardware and in what only the root does.
bool must_agree(const OptionInfo& option) {
  constexpr std::array own_groups{"Images", "Geometry", "Exposure"};
  constexpr std::array own_names{"device",        "precision", "kernel", "threads",       "memory",
                                 "device-memory", "report",    "trace",  "save-settings", "quiet",
                                 "verbose",       "size",      "voxel",  "center"};
  return std::ranges::find(own_groups, option.group) == own_groups.end() &&
         std::ranges::find(own_names, option.name) == own_names.end();
}

/// All that ranks must agree on for their slices to make one volume.
std::string fingerprint(const ScanOptions& options, const Grid& grid) {
  const auto absolute = [](const std::filesystem::path& p) { return std::filesystem::absolute(p); };
  // Hosts may differ in the last digits of a grid that they choose.
  const auto numbers = [](Vec3 v) { return fmt::format(" {:.4f} {:.4f} {:.4f}", v.x, v.y, v.z); };
  return fmt::format("{}", fmt::join(grid.size, " ")) + numbers(grid.voxel) + numbers(grid.center) +
         to_toml(map_paths(select_options(options, must_agree), absolute));
}

void require_same(const std::string& own, const std::string& roots) {
  if (own == roots) return;
  throw InputError(
      "its output, grid, corrections or method are not those of rank 0. If each process has its "
      "own scan and output, set CONEBEAM_MPI=off");
}

Volume volume_in_memory(const Grid& grid) {
  const Index bytes = grid.voxels() * Index{sizeof(float)};
  if (const Index free = free_host_memory(); bytes > free) {
    throw InputError(fmt::format(
        "the volume's {} MiB do not fit in the {} MiB of memory that are free; name an output",
        bytes >> 20, free >> 20));
  }
  return {grid, std::vector<float>(grid.voxels())};
}

}  // namespace

void require_one_job(const ScanOptions& options, const Grid& grid, Cluster& cluster) {
  if (cluster.size() == 1) return;
  const std::string own = fingerprint(options, grid);
  require_same(own, cluster.broadcast(own));
}

Destination::Destination(Outputs& outputs, const ScanOptions& options, const Grid& grid,
                         Cluster& cluster) {
  SharedFiles shared{fingerprint(options, grid)};
  if (!cluster.is_root()) {
    const std::string own = shared.job;
    shared = cluster::unpack<SharedFiles>(cluster.broadcast({}));
    require_same(own, shared.job);
  }
  VolumeOptions volume = options.volume_options();
  if (options.output) {
    volume.ticket = shared.volume_ticket;
    files_.push_back(&outputs.add_volume(*options.output, grid, volume));
    shared.volume_ticket = files_.back()->ticket();
  } else {
    volume_ = volume_in_memory(grid);
    sinks_.sinks.push_back(&array_.emplace(volume_->voxels));
  }
  if (options.preview) {
    files_.push_back(&outputs.add([&] {
      return create_preview(*options.preview, grid, shared.preview_ticket, volume.unit);
    }));
    shared.preview_ticket = files_.back()->ticket();
  }
  sinks_.sinks.insert(sinks_.sinks.end(), files_.begin(), files_.end());
  if (cluster.is_root()) cluster.broadcast(cluster::pack(shared));
}

std::vector<std::string> Destination::hand_over() {
  std::vector<std::string> receipts(files_.size());
  std::ranges::transform(files_, receipts.begin(), &VolumeFile::hand_over);
  return receipts;
}

void Destination::accept(const std::vector<std::string>& receipts) {
  for (std::size_t k = 0; k < files_.size(); ++k) files_[k]->accept(receipts.at(k));
}

std::optional<Quantisation> Destination::quantisation() const {
  return array_ ? std::nullopt : files_.front()->quantisation();
}

}  // namespace conebeam::job
