#pragma once

// A filtered back-projection as a device sees it. The description is plain numbers, so devices know
// nothing of files, orbits or scan types.

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "conebeam/execution.hpp"
#include "conebeam/geometry.hpp"
#include "conebeam/scan.hpp"
#include "device/helical_weight.hpp"
#include "device/measured_row.hpp"
#include "device/ray_weights.hpp"
#include "device/row_corrections.hpp"

namespace conebeam {

/// The set of voxels p for which x(p)² + y(p)² ≤ 1. A default Cylinder contains every voxel.
struct Cylinder {
  LinearForm x;
  LinearForm y;
};

/// The arguments of helical_weight() in one view, as functions of voxel indices in the whole grid.
struct HelicalView {
  LinearForm depth;
  LinearForm across;
  LinearForm height;
  double turn = 0;
};

/// The redundancy weights of a helical scan, which differ for each voxel in each view.
struct HelicalWeights {
  HelicalWindow window;
  std::vector<HelicalView> views;

  [[nodiscard]] double at(Index view, Vec3 voxel) const {
    const auto& [depth, across, height, turn] = views[view];
    return helical_weight(&window, turn, depth(voxel), across(voxel), height(voxel));
  }
};

/// One reconstruction. For each view, a device takes three steps.
///  1. It turns rows of samples into line integrals (MeasuredRow), corrects and extends them
///     (RowCorrections), and weights them (ray_weight).
///  2. It applies the ramp filter. Each row is placed at `left_margin` among `response.size()`
///     zeros, Fourier transformed, multiplied by `response` and transformed back. The first
///     `filtered_columns` values are kept.
///  3. It back-projects, by adding filtered(column / depth, row / depth) / depth² to every voxel.
///     Interpolation is bilinear, with zeros all around the band of rows. Every voxel's depth is
///     positive. On a helix, the term is also multiplied by the voxel's helical weight.
struct FdkJob {
  Size3 size{};  ///< The size of the whole grid, in voxels.
  Detector detector;
  SampleType sample = SampleType::float32;

  std::vector<ViewLight> lights;    ///< One for each view.
  std::vector<RayWeights> weights;  ///< One for each view.
  Index table_length = 0;           ///< The number of entries in each view's table of weights.

  RowCorrections corrections{};

  /// The filtered columns that lie before the detector's first column. They hold the short side of
  /// an offset detector, or a row's extension.
  Index left_margin = 0;
  Index filtered_columns = 0;
  /// The ramp filter's frequency response. It is real and even, and is already divided by its
  /// length, which is a transform_length().
  std::vector<double> response;

  /// Each view's matrix, from voxel indices in the whole grid to filtered columns and to rows of
  /// the whole detector.
  std::vector<ProjectionMatrix> matrices;
  /// The field of view, in the same voxel indices. Voxels outside it will be set to air, so a
  /// device may skip them.
  Cylinder wanted{};

  Precision precision = Precision::fast;
  std::string kernel;  ///< One of DeviceInfo::kernels, or empty to let the device choose.

  /// Present only for a helical scan. The weights vary smoothly across the axis, so a device may
  /// interpolate them in x and y. A slab is given only the run of views that see it, and most of
  /// those views miss most of its voxels.
  std::optional<HelicalWeights> helix{};

  [[nodiscard]] Index slice_voxels() const { return size[0] * size[1]; }
  [[nodiscard]] Index row_bytes() const { return detector.columns * sample_bytes(sample); }

  /// The length of a row with its extensions, which lie within the filtered columns.
  [[nodiscard]] Index extended_columns() const {
    return corrections.before + detector.columns + corrections.after;
  }
  [[nodiscard]] Index extended_margin() const { return left_margin - corrections.before; }
};

/// A run of detector rows, with MeasuredRow's tables for them as [row][column]. If the samples are
/// line integrals already, `gain` is empty, and `dark` is too unless a survey found errors to
/// subtract.
struct Band {
  Range rows;
  std::vector<float> dark;
  std::vector<float> gain;
};

/// One band of some consecutive views, in the memory of the device's queue.
struct Batch {
  Range views;
  const std::byte* samples;  ///< [view][row][column].
  const float* tables;       ///< [view][FdkJob::table_length].
};

/// The largest slab, band and batch that a filter and a back-projector will be given.
struct Capacity {
  Index slab_slices = 0;
  Index band_rows = 0;
  Index batch_views = 0;
};

}  // namespace conebeam
