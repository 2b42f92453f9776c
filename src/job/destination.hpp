#pragma once

#include <optional>
#include <string>
#include <vector>

#include "conebeam/job.hpp"
#include "job/outputs.hpp"

namespace conebeam::job {

/// Throws InputError if this rank's job differs from the root's. Destination makes the same check,
/// so this is for ranks that do not write together.
void require_one_job(const ScanOptions& options, const Grid& grid, Cluster& cluster);

/// The sink for a job's slices. It writes them to the output file or to memory, and to the preview.
/// All ranks write the files together. With the option `phases`, the slices of each phase follow
/// those of the phase before.
class Destination final : public VolumeSink {
 public:
  /// The root creates the files among its `outputs`, while the other ranks wait. Throws InputError
  /// if a rank's job differs from the root's, or if a volume in memory would not fit.
  Destination(Outputs& outputs, const ScanOptions& options, const Grid& grid, Cluster& cluster);

  void write(Index z, std::span<const float> slice) override { sinks_.write(z, slice); }

  /// Each rank but the root calls hand_over() when it has finished, and the root passes each result
  /// to accept().
  std::vector<std::string> hand_over();
  void accept(const std::vector<std::string>& receipts);

  /// Returns the scaling of a 16-bit output file. Call it after Outputs::prepare() and before
  /// Outputs::commit().
  [[nodiscard]] std::optional<Quantisation> quantisation() const;

  /// The job's outcome, with the volume or the phases if they are in memory.
  Outcome conclude(JobReport report);

 private:
  std::vector<float> voxels_;
  std::optional<ArraySink> array_;
  std::vector<VolumeFile*> files_;  ///< The volume's file, if there is one, and then the preview's.
  Tee sinks_;
};

}  // namespace conebeam::job
