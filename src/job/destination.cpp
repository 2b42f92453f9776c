#include "job/destination.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "conebeam/error.hpp"
#include "io/images/phase_files.hpp"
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
  std::time_t time = std::time(nullptr);  ///< Every slice of a DICOM series states the same one.

  template <class Archive>
  friend void serialize(Archive& archive, SharedFiles& s) {
    archive(s.job, s.volume_ticket, s.preview_ticket, s.time);
  }
};

/// Whether all ranks must give an option the same value. They may differ in where they find the
/// scan, in their hardware, and in the outputs that only the root writes.
bool must_agree(const OptionInfo& option) {
  constexpr std::array own_groups{"Images", "Geometry", "Exposure"};
  constexpr std::array own_names{"device",        "precision", "kernel", "threads",       "memory",
                                 "device-memory", "report",    "trace",  "save-settings", "quiet",
                                 "verbose",       "size",      "voxel",  "center",        "like"};
  return std::ranges::find(own_groups, option.group) == own_groups.end() &&
         std::ranges::find(own_names, option.name) == own_names.end();
}

/// Returns a text that holds everything that ranks must agree on for their slices to form one
/// volume.
std::string fingerprint(const ScanOptions& options, const Grid& grid) {
  const auto absolute = [](const std::filesystem::path& p) { return std::filesystem::absolute(p); };
  // Hosts may differ in the last digits of a grid that they choose.
  const auto numbers = [](Vec3 v) { return fmt::format(" {:.4f} {:.4f} {:.4f}", v.x, v.y, v.z); };
  return fmt::format("{}", fmt::join(grid.size, " ")) + numbers(grid.voxel) + numbers(grid.center) +
         comparison_key(map_paths(select_options(options, must_agree), absolute));
}

void require_same(const std::string& own, const std::string& roots) {
  if (own == roots) return;
  throw InputError(
      "its output, grid, corrections or method are not those of rank 0. If each process has its "
      "own scan and output, set CONEBEAM_MPI=off");
}

std::vector<float> voxels_in_memory(Index count) {
  const Index bytes = count * Index{sizeof(float)};
  if (const Index free = free_host_memory(); bytes > free) {
    throw InputError(fmt::format(
        "the volume's {} MiB do not fit in the {} MiB of memory that are free; name an output",
        bytes >> 20, free >> 20));
  }
  return std::vector<float>(count);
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
  const Index phases = options.phases.value_or(1);
  VolumeOptions volume = options.volume_options();
  if (options.output) {
    volume.ticket = shared.volume_ticket;
    volume.series.time = shared.time;
    files_.push_back(&outputs.add_volume(*options.output, grid, volume, options.phases));
    shared.volume_ticket = files_.back()->ticket();
  } else {
    voxels_ = voxels_in_memory(phases * grid.voxels());
    sinks_.sinks.push_back(&array_.emplace(voxels_));
  }
  if (options.preview) {
    files_.push_back(&outputs.add([&] {
      return images::create_phase_preview(*options.preview, grid, phases, shared.preview_ticket,
                                          volume.unit, options.window());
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

Outcome Destination::conclude(JobReport report) {
  Outcome outcome{.report = std::move(report)};
  if (!array_) return outcome;
  const Grid& grid = outcome.report.grid;
  if (const auto phases = outcome.report.options.phases) {
    outcome.phases = {grid, *phases, std::move(voxels_)};
  } else {
    outcome.volume = {grid, std::move(voxels_)};
  }
  return outcome;
}

std::optional<Quantisation> Destination::quantisation() const {
  return array_ ? std::nullopt : files_.front()->quantisation();
}

}  // namespace conebeam::job
