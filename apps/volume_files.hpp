#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cluster/cluster.hpp"
#include "conebeam/clinical.hpp"
#include "conebeam/images.hpp"
#include "conebeam/options.hpp"
#include "console.hpp"

namespace conebeam::cli {

/// The volume and its preview, which all ranks write together.
class VolumeFiles final : public VolumeSink {
 public:
  /// The leader starts them, and the other ranks wait for that.
  VolumeFiles(const ScanOptions& options, const Grid& grid, Cluster& cluster);

  void write(Index z, std::span<const float> slice) override;

  void discard();

  /// The other ranks end with this, and the leader accepts what each returns.
  std::vector<std::string> hand_over();
  void accept(const std::vector<std::string>& receipts);

  /// Replaces no earlier file until all are whole, and returns when those are gone.
  std::optional<Quantisation> commit();

 private:
  std::vector<std::unique_ptr<VolumeFile>> files_;
  int threads_;
};

/// Applies smoothing, --mask and --hu on the way to some slices of the files.
class Finishing final : public VolumeSink {
 public:
  Finishing(VolumeSink& files, const ScanOptions& options, const Geometry& geometry,
            const Grid& grid, Range slices);
  Finishing(const Finishing&) = delete;
  Finishing& operator=(const Finishing&) = delete;

  void write(Index z, std::span<const float> slice) override { first_->write(z, slice); }

  /// Asks FDK for the slices that those need, and leaves room for this in its budget.
  static void prepare(FdkOptions& method, const ScanOptions& options, const Grid& grid,
                      Range slices);

 private:
  std::optional<HounsfieldSink> hounsfield_;
  std::optional<MaskSink> mask_;
  std::optional<SmoothingSink> smoothing_;
  VolumeSink* first_;
};

/// A warning if a volume passed its 16-bit range, which it calls `limit`; otherwise none.
std::vector<Diagnostic> clipping(const Quantisation& scale, Unit unit, std::string_view limit,
                                 const std::string& cure);

/// Says what is to be known of a committed volume: its 16-bit scale, and its frame in a viewer.
void remark_on(const std::optional<Quantisation>& scale, const ScanOptions& options,
               Remarks& remarks);

}  // namespace conebeam::cli
