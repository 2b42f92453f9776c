#pragma once

#include <memory>
#include <optional>

#include "conebeam/processor.hpp"

namespace conebeam {

/// A smoothing filter. Exactly one of the fields must be set. Beyond its edges, the volume is
/// mirrored, as in SciPy's mode "reflect".
struct Smoothing {
  std::optional<Size3> mean;     ///< The size of the window in voxels, which must be odd.
  std::optional<Index> median;   ///< The window's side: 3 or 5 voxels.
  std::optional<Vec3> gaussian;  ///< σ in mm along the grid's axes. It is cut at 4σ.
};

/// Smooths a volume, slab by slab. `in` and `out` must not overlap. Throws InputError if a voxel is
/// not finite.
void smooth(const VolumeSource& in, const VolumeTarget& out, const Smoothing& how,
            const Processor& processor = Processor());

Volume smooth(const Volume& volume, const Smoothing& how, const Processor& processor = Processor());

/// Smooths slices on the CPU, on their way to another sink. It keeps each slice until its
/// neighbours have arrived, which takes little memory if the slices come roughly in order.
class SmoothingSink final : public VolumeSink {
 public:
  /// `next` receives the `wanted` slices, or all slices by default.
  SmoothingSink(VolumeSink& next, const Grid& grid, const Smoothing& how,
                std::optional<Range> wanted = {});
  ~SmoothingSink() override;

  /// Returns the slices that the sink must be given in order to produce the `wanted` ones.
  [[nodiscard]] static Range needs(const Grid& grid, const Smoothing& how, Range wanted);

  /// Returns roughly the most memory that the sink holds, if the slices come in order.
  [[nodiscard]] static Index bytes(const Grid& grid, const Smoothing& how);

  void write(Index z, std::span<const float> slice) override;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace conebeam
