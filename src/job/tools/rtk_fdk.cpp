#include <tbb/parallel_for.h>

#include <algorithm>
#include <array>
#include <memory>

#include "conebeam/error.hpp"
#include "conebeam/tools.hpp"
#include "fbp/preparation.hpp"
#include "job/outputs.hpp"
#include "scan/pixel_meaning.hpp"

namespace conebeam {
namespace {

/// Devices are fast when slices are perpendicular to the rotation axis, but RTK's slices are
/// parallel to it. This sink receives perpendicular slices and writes RTK's, so it has to hold the
/// whole volume.
class Reslicer final : public VolumeSink {
 public:
  Reslicer(const Grid& wanted, Vec3 rotation_axis);

  /// The same voxels, in the order in which write() takes them.
  [[nodiscard]] const Grid& working_grid() const { return working_; }

  void write(Index z, std::span<const float> slice) override;

  /// Gives every slice of the wanted grid to the sink.
  void write_to(VolumeSink& sink) const;

 private:
  Size3 size_;
  Grid working_;
  Size3 strides_{};  ///< The stride in `voxels_` of each index of the working grid.
  /// This is not a std::vector, which one thread would have to clear before the work could start.
  std::unique_ptr<float[]> voxels_;  // NOLINT(*-avoid-c-arrays)
};

Reslicer::Reslicer(const Grid& wanted, Vec3 rotation_axis)
    : size_(wanted.size),
      working_(wanted),
      voxels_(std::make_unique_for_overwrite<float[]>(  // NOLINT(*-avoid-c-arrays)
          wanted.voxels())) {
  std::array order{0, 1, 2};
  const auto along = std::ranges::max_element(
      order, {}, [&](int a) { return std::abs(dot(unit(wanted.axes[a]), rotation_axis)); });
  std::rotate(along, along + 1, order.end());
  const Size3 strides{1, size_[0], wanted.slice_voxels()};
  for (int a = 0; a < 3; ++a) {
    working_.size[a] = size_[order[a]];
    working_.axes[a] = wanted.axes[order[a]];
    strides_[a] = strides[order[a]];
  }
  working_.voxel = {wanted.voxel[order[0]], wanted.voxel[order[1]], wanted.voxel[order[2]]};
}

void Reslicer::write(Index z, std::span<const float> slice) {
  const Index width = working_.size[0];
  for (Index y = 0; y < working_.size[1]; ++y) {
    float* const line = &voxels_[z * strides_[2] + y * strides_[1]];
    for (Index x = 0; x < width; ++x) line[x * strides_[0]] = slice[y * width + x];
  }
}

void Reslicer::write_to(VolumeSink& sink) const {
  const Index area = size_[0] * size_[1];
  tbb::parallel_for(Index{0}, size_[2],
                    [&](Index z) { sink.write(z, {&voxels_[z * area], std::size_t(area)}); });
}

/// Reports problems with the views. Truncation gets a warning but no correction, since the user
/// wants the same values as RTK gives.
void check_scan(const RtkFdkJob& job, job::Monitor& monitor) {
  const PreparedScan prepared = prepare_for_filter(job.scan, {.truncation = true});
  monitor.add({}, prepared.warnings);
  if (!job.scan.exposure && !job.no_logarithm) {
    monitor.add({}, doubts_as_line_integrals(*job.scan.projections));
  }
  if (!prepared.truncated || job.method.corrections.mirror_pad > 0) return;
  monitor.diagnose({"the views are truncated, so the volume has RTK's bright rim",
                    "give --pad, or use 'conebeam fdk', which continues the rows"});
}

}  // namespace

FdkPlan run(const RtkFdkJob& job, const JobHooks& hooks) {
  job::Monitor monitor(hooks, job.method.force);
  monitor.add({}, job.diagnostics);
  const Orbit orbit = analyse_orbit(job.scan.geometry);
  check_scan(job, monitor);

  job::Outputs outputs(monitor);
  VolumeFile& file = outputs.add_volume(job.output, job.grid);
  Reslicer reslicer(job.grid, orbit.axis);
  // RTK's numbers are wanted, so nothing is filled or corrected unasked.
  FdkOptions method = plain_fdk(job.method);
  method.progress = [&](double fraction) { return monitor.progress(fraction); };
  const Fdk fdk(job.scan, reslicer.working_grid(), method);
  monitor.on_plan(job.scan.geometry, job.grid, fdk.plan());
  monitor.add(fdk.plan().notes, fdk.plan().warnings);
  monitor.add({}, fdk.run(reslicer).warnings);
  reslicer.write_to(file);
  outputs.commit();
  return fdk.plan();
}

}  // namespace conebeam
