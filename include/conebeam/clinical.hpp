#pragma once

#include <array>
#include <span>
#include <vector>

#include "conebeam/geometry.hpp"
#include "conebeam/grid.hpp"
#include "conebeam/volume.hpp"

// Sinks that change each slice on its way to another sink, which must outlive them.

namespace conebeam {

/// Converts attenuation μ in 1/mm to Hounsfield units: HU = 1000 (μ / μ_water − 1). Air is then
/// −1000 and water is 0.
class HounsfieldSink final : public VolumeSink {
 public:
  /// `water` is water's attenuation in 1/mm. Throws InputError unless it is from 1e-6 to 1e6.
  HounsfieldSink(VolumeSink& next, double water);

  void write(Index z, std::span<const float> slice) override;

 private:
  VolumeSink& next_;
  float scale_;
};

/// Sets the voxels outside the field of view to 0, which is air in 1/mm. A voxel is inside if its
/// centre projects onto the detector in every view. With an offset detector, it may also project
/// beyond the inner edge, since the opposite view then sees it.
class MaskSink final : public VolumeSink {
 public:
  MaskSink(VolumeSink& next, const Geometry& geometry, const Grid& grid);

  void write(Index z, std::span<const float> slice) override;

 private:
  VolumeSink& next_;
  Size3 size_;
  /// Upper bounds on −x and on x, as linear functions of a voxel's y and z. Each list is sorted by
  /// falling slope in y.
  std::array<std::vector<LinearForm>, 2> bounds_;
};

}  // namespace conebeam
