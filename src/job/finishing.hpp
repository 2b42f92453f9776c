#pragma once

#include <optional>

#include "conebeam/clinical.hpp"
#include "conebeam/options.hpp"

namespace conebeam::job {

/// Applies smoothing, --mask and --hu to some slices on their way to another sink.
class Finishing final : public VolumeSink {
 public:
  Finishing(VolumeSink& next, const ScanOptions& options, const Geometry& geometry,
            const Grid& grid, Range slices);
  Finishing(const Finishing&) = delete;
  Finishing& operator=(const Finishing&) = delete;

  void write(Index z, std::span<const float> slice) override { first_->write(z, slice); }

  /// Makes `method` reconstruct the extra slices that smoothing needs, and leave room for this sink
  /// in its memory budget.
  static void prepare(FdkOptions& method, const ScanOptions& options, const Grid& grid,
                      Range slices);

 private:
  std::optional<HounsfieldSink> hounsfield_;
  std::optional<MaskSink> mask_;
  std::optional<SmoothingSink> smoothing_;
  VolumeSink* first_;
};

}  // namespace conebeam::job
