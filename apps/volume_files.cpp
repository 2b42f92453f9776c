#include "volume_files.hpp"

#include <fmt/format.h>
#include <tbb/info.h>
#include <tbb/task_arena.h>

#include <algorithm>

#include "cluster/wire.hpp"
#include "conebeam/error.hpp"
#include "console.hpp"
#include "interrupt.hpp"

namespace conebeam::cli {
namespace {

/// What the leader tells the other ranks.
struct Invitation {
  std::string job;
  std::string volume_ticket;
  std::string preview_ticket;

  friend auto fields(Invitation& i) { return std::tie(i.job, i.volume_ticket, i.preview_ticket); }
};

/// All that ranks must agree on for their slices to make one volume.
std::string describe_job(const ScanOptions& options, const Grid& grid) {
  return summary(grid) + to_toml({.outliers = options.outliers,
                                  .scatter = options.scatter,
                                  .rings = options.rings,
                                  .beam_hardening = options.beam_hardening,
                                  .truncation = options.truncation,
                                  .patient_position = options.patient_position,
                                  .filter = options.filter,
                                  .cutoff = options.cutoff,
                                  .output = absolute(*options.output),
                                  .dtype = options.dtype,
                                  .range = options.range,
                                  .hu = options.hu,
                                  .mask = options.mask,
                                  .patient_from = options.patient_from,
                                  .preview = options.preview,
                                  .mean = options.mean,
                                  .median = options.median,
                                  .gaussian = options.gaussian});
}

const char* suffix_of(Unit unit) { return unit == Unit::hounsfield ? "HU" : "/mm"; }

std::string describe(const Quantisation& scale, Unit unit) {
  return fmt::format("0 to 65535 stand for {:.9g} to {:.9g} {}: value = {:.9g} * stored {} {:.9g}",
                     scale.range.low, scale.range.high, suffix_of(unit), scale.slope,
                     scale.intercept < 0 ? '-' : '+', std::abs(scale.intercept));
}

}  // namespace

std::vector<Diagnostic> clipping(const Quantisation& scale, Unit unit, std::string_view limit,
                                 const std::string& cure) {
  const auto [low, high] = scale.extremes;
  if (low >= scale.range.low && high <= scale.range.high) return {};
  return {{fmt::format("the volume spans {:.6g} to {:.6g} {}, and was clipped to {}", low, high,
                       suffix_of(unit), limit),
           cure, Severity::doubt}};
}

VolumeFiles::VolumeFiles(const ScanOptions& options, const Grid& grid, Cluster& cluster)
    : threads_(tbb::info::default_concurrency()) {
  if (options.threads > 0) threads_ = std::min(threads_, int(*options.threads));
  Invitation invitation{describe_job(options, grid)};
  if (!cluster.leads()) {
    invitation = unpack<Invitation>(cluster.broadcast({}));
    if (invitation.job != describe_job(options, grid)) {
      throw InputError(
          "its output, grid or filter is not that of rank 0. If each process has its own scan and "
          "output, set CONEBEAM_MPI=off");
    }
  }
  VolumeOptions volume = options.volume_options();
  volume.cancelled = interrupted;
  volume.ticket = invitation.volume_ticket;
  files_.push_back(create_volume(*options.output, grid, volume));
  if (options.preview) {
    files_.push_back(
        create_preview(*options.preview, grid, invitation.preview_ticket, volume.unit));
  }
  if (!cluster.leads()) return;
  cluster.broadcast(
      pack(Invitation{invitation.job, files_.front()->ticket(), files_.back()->ticket()}));
}

void VolumeFiles::write(Index z, std::span<const float> slice) {
  for (const auto& file : files_) file->write(z, slice);
}

void VolumeFiles::discard() {
  for (const auto& file : files_) file->discard();
}

std::vector<std::string> VolumeFiles::hand_over() {
  std::vector<std::string> receipts(files_.size());
  std::ranges::transform(files_, receipts.begin(), &VolumeFile::hand_over);
  return receipts;
}

void VolumeFiles::accept(const std::vector<std::string>& receipts) {
  for (std::size_t k = 0; k < files_.size(); ++k) files_[k]->accept(receipts.at(k));
}

std::optional<Quantisation> VolumeFiles::commit() {
  return tbb::task_arena(threads_).execute([&] {
    for (const auto& file : files_) file->prepare();
    if (interrupted()) throw Cancelled();
    for (const auto& file : files_) file->commit();
    const std::optional<Quantisation> quantisation = files_.front()->quantisation();
    files_.clear();
    return quantisation;
  });
}

Finishing::Finishing(VolumeSink& files, const ScanOptions& options, const Geometry& geometry,
                     const Grid& grid, Range slices)
    : first_(&files) {
  if (options.hu) first_ = &hounsfield_.emplace(*first_, *options.hu);
  if (options.mask.value_or(false)) first_ = &mask_.emplace(*first_, geometry, grid);
  if (const auto how = options.smoothing())
    first_ = &smoothing_.emplace(*first_, grid, *how, slices);
}

void Finishing::prepare(FdkOptions& method, const ScanOptions& options, const Grid& grid,
                        Range slices) {
  method.slices = slices;
  method.sink_slices = int(options.hu.has_value()) + int(options.mask.value_or(false));
  const auto how = options.smoothing();
  if (!how) return;
  method.slices = SmoothingSink::needs(grid, *how, slices);
  method.sink_bytes = SmoothingSink::bytes(grid, *how);
}

void remark_on(const std::optional<Quantisation>& scale, const ScanOptions& options,
               Remarks& remarks) {
  if (options.patient_from && !options.patient_position) {
    remarks.add({},
                {{"the series is in the scanner's frame, not the patient's: a viewer's labels for "
                  "left, right, head and feet may be wrong",
                  "see --patient-position"}});
  }
  if (!scale) return;
  const Unit unit = options.hu ? Unit::hounsfield : Unit::per_mm;
  remarks.add(
      {describe(*scale, unit)},
      clipping(*scale, unit, options.range ? "--range" : "16 bits",
               options.range ? "--range auto keeps it all" : "--dtype uint16 keeps it all"));
}

}  // namespace conebeam::cli
