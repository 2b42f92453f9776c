#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "conebeam/corrections.hpp"
#include "conebeam/diagnostic.hpp"
#include "conebeam/execution.hpp"
#include "conebeam/geometry.hpp"
#include "conebeam/grid.hpp"
#include "conebeam/orbit.hpp"
#include "conebeam/report.hpp"
#include "conebeam/scan.hpp"
#include "conebeam/volume.hpp"

// Filtered back-projection by the method of Feldkamp, Davis and Kress (FDK), "Practical cone-beam
// algorithm", J. Opt. Soc. Am. A 1, 612 (1984).

namespace conebeam {

/// The window on the ramp filter, from the sharpest to the smoothest.
enum class Filter { ramp, shepp_logan, cosine, hamming, hann };

struct FdkOptions {
  Filter filter = Filter::ramp;
  double cutoff = 1;  ///< Where the window ends, as a fraction of the Nyquist frequency.
  Corrections corrections{};
  Precision precision = Precision::fast;
  /// "auto" uses all GPUs, or the CPU if there is none. Otherwise this is a list of names from
  /// list_devices(), separated by commas, and those devices share the work. "cuda" means "cuda:0".
  std::string device = "auto";
  std::string kernel;  ///< Forces one of DeviceInfo::kernels, for tests and benchmarks.
  int threads = 0;     ///< 0 uses every core.
  /// The budget of host memory in bytes. 0 allows up to half of the free memory.
  Index memory = 0;
  /// The budget of each GPU in bytes, not counting the driver's own use. 0 allows up to 90% of the
  /// free memory.
  Index device_memory = 0;
  /// Reconstructs only these slices, as when processes share a volume.
  std::optional<Range> slices;
  int processes = 1;  ///< The number of processes on this host that share the default budget.
  /// The number of copies of a slice that one call of VolumeSink::write() holds. They count against
  /// the budget.
  int sink_slices = 0;
  Index sink_bytes = 0;  ///< Any other memory that the sink holds, in bytes.
  /// The views are weighted and filtered already, so `filter` and `cutoff` do not apply and any
  /// orbit is accepted. Each view adds bilinear(u, v) / w² to a voxel, where (u, v) is the voxel's
  /// projection and w is its depth under View::matrix().
  bool prefiltered = false;
  Progress progress;
  bool force = false;         ///< Goes ahead in spite of doubts, such as too short an arc.
  bool keep_outside = false;  ///< Does not set the voxels outside the field of view to air.
  /// Adds the terms that restore a circular scan's values far from its mid-plane. They can draw
  /// faint bands across the axis, so they are not the default.
  bool cone_correction = false;
};

/// Returns the options for using FDK as a step of another method, or in a benchmark. FDK then
/// refuses no doubtful scan, sets no voxel to air, and applies no correction that was not asked
/// for.
FdkOptions plain_fdk(FdkOptions options);

/// How one device will divide its work. Each figure is a maximum.
struct DevicePlan {
  std::string device;
  /// The slices in a slab, which is the part of the volume that is reconstructed at one time.
  Index slab_slices = 0;
  Index band_rows = 0;    ///< The detector rows that a slab needs.
  Index batch_views = 0;  ///< Views that are back-projected together.
  Index host_bytes = 0;
  Index device_bytes = 0;
};

/// What a reconstruction is going to do.
struct FdkPlan {
  Orbit orbit;                       ///< Keeps its default values if the views are prefiltered.
  std::vector<std::string> devices;  ///< Names, as in DeviceInfo.
  /// The number of slabs, if the first device were to reconstruct the whole volume.
  Index slabs = 0;
  std::vector<DevicePlan> lanes;     ///< The plan of each of `devices`.
  std::vector<std::string> notes;    ///< Choices made on the user's behalf, and why.
  std::vector<Diagnostic> warnings;  ///< Warnings about the scan, the orbit and the grid.
  /// Whether truncation is corrected, because that was asked for or found to be needed.
  bool extends_rows = false;
};

/// A Feldkamp-Davis-Kress reconstruction, checked and planned but not yet run.
class Fdk {
 public:
  /// Checks and plans the reconstruction, reading only a sample of the rows. Throws InputError if
  /// the scan, the grid or the options are not supported, or if the result would be in doubt and
  /// `force` is not set.
  Fdk(const Scan& scan, const Grid& grid, const FdkOptions& options = {});
  Fdk(Fdk&&) noexcept;
  Fdk& operator=(Fdk&&) noexcept;
  ~Fdk();

  [[nodiscard]] const FdkPlan& plan() const;

  /// Streams the scan through the devices and gives every slice, in 1/mm, to the sink.
  Report run(VolumeSink& sink) const;  // NOLINT(modernize-use-nodiscard)

  /// Reconstructs into a [z][y][x] array. An array on a GPU is written after the work that is
  /// already queued in its stream, and is complete when this call returns.
  Report run(const ArrayRef<float>& volume) const;  // NOLINT(modernize-use-nodiscard)

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Reconstructs into memory. The fdk() functions do not return warnings; to see them, use
/// Fdk::plan().
Volume fdk(const Scan& scan, const Grid& grid, const FdkOptions& options = {});
Volume fdk(const Scan& scan);

/// Reconstructs into memory, from a [view][row][column] array of line integrals.
Volume fdk(std::span<const float> projections, const Geometry& geometry, const Grid& grid,
           const FdkOptions& options = {});

/// Returns a scan's views as [view][row][column] line integrals, with the same repairs and
/// corrections as for FDK.
std::vector<float> line_integrals(const Scan& scan, const Corrections& corrections = {},
                                  const Progress& progress = {});

/// Does the first half of FDK. The views of the returned scan are weighted and filtered as they are
/// read, and reconstructing it with FdkOptions::prefiltered gives the same volume as FDK of `scan`.
/// Its detector may differ in size from that of `scan`.
Scan prefilter(const Scan& scan, Filter filter = Filter::ramp, double cutoff = 1);

}  // namespace conebeam
