#include "solve/containment.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>
#include <tuple>

#include "conebeam/iterate.hpp"
#include "device/host_rows.hpp"
#include "geometry/footprint.hpp"
#include "geometry/voxel_frame.hpp"

namespace conebeam {
namespace {

/// A coarse sample of a scan's pixels and views. It includes the outermost columns and rows.
struct CoarseScan {
  explicit CoarseScan(const Scan& scan);

  /// The scan's own pixel that is nearest to a coarse one.
  [[nodiscard]] double column_of(Index c) const { return std::round(double(c) * stride[0]); }
  [[nodiscard]] double row_of(Index r) const { return std::round(double(r) * stride[1]); }

  Detector detector;
  std::array<double, 2> stride{};  ///< In the scan's columns and rows.
  std::vector<View> views;         ///< With the scan's own steps between pixels.
  std::vector<float> values;       ///< [view][row][column], with bad pixels mended.
};

CoarseScan::CoarseScan(const Scan& scan) {
  const auto [columns, rows] = scan.geometry.detector();
  detector = {std::min<Index>(columns, 48), std::min<Index>(rows, 24)};
  const auto step = [](Index all, Index some) {
    return some > 1 ? double(all - 1) / double(some - 1) : 1;
  };
  stride = {step(columns, detector.columns), step(rows, detector.rows)};

  const Index all_views = scan.geometry.view_count();
  const Index count = std::min<Index>(all_views, 24);
  std::vector<float> stored(columns);
  std::vector<float> mended(columns);
  for (Index k = 0; k < count; ++k) {
    // Uneven steps keep the sampled views of a helix from all having the same direction. The first
    // and the last view are always taken.
    const double place = double(k) + std::fmod(double(k) * std::numbers::phi, 1.0);
    const Index view =
        k == count - 1 ? all_views - 1 : Index(place * double(all_views) / double(count));
    views.push_back(scan.geometry.views()[view]);
    for (Index r = 0; r < detector.rows; ++r) {
      const auto row = Index(row_of(r));
      scan.projections->read(view, {row, row + 1}, std::as_writable_bytes(std::span(stored)));
      fill_bad_pixels(
          MeasuredRow<const float*, float>{stored.data(), nullptr, nullptr, int(columns)},
          mended.data());
      for (Index c = 0; c < detector.columns; ++c) values.push_back(mended[Index(column_of(c))]);
    }
  }
}

/// Running sums of the line integrals of some rays.
struct RaySums {
  void add(double value) {
    sum += value;
    squares += value * value;
    ++count;
  }

  /// Whether the sum exceeds `least`, and is also more than zero-mean noise would give.
  [[nodiscard]] bool exceed(double least) const {
    return sum > least && sum > 3 * std::sqrt(squares);
  }

  double sum = 0;
  double squares = 0;
  double count = 0;
};

/// The axes of the faces through which a ray enters and leaves a box centred on the origin. The
/// result is empty if the ray misses the box.
std::optional<std::array<int, 2>> faces_crossed(Vec3 point, Vec3 ray, Vec3 half_sides) {
  ValueRange within{-HUGE_VAL, HUGE_VAL};
  std::array<int, 2> faces{};
  for (int a = 0; a < 3; ++a) {
    if (ray[a] == 0) {
      if (std::abs(point[a]) > half_sides[a]) return {};
      continue;
    }
    const double middle = -point[a] / ray[a];
    const double reach = half_sides[a] / std::abs(ray[a]);
    if (middle - reach > within.low) std::tie(within.low, faces[0]) = std::pair{middle - reach, a};
    if (middle + reach < within.high)
      std::tie(within.high, faces[1]) = std::pair{middle + reach, a};
  }
  if (within.low > within.high) return {};
  return faces;
}

/// What the line integrals show about a grid's extent, without any reconstruction.
struct RayEvidence {
  RayEvidence(const CoarseScan& scan, const Grid& grid);

  /// Whether the object covers the detector's border along axis `a`, and rays also cross the grid's
  /// faces on that axis.
  [[nodiscard]] bool is_cut_along(int a) const {
    return crossed[a] && borders[a].exceed(0.02 * borders[a].count * all.sum / all.count);
  }

  RaySums all;
  RaySums missing;                 ///< The rays that miss the grid.
  std::array<RaySums, 3> borders;  ///< The detector's outermost rays, for each axis of the grid.
  std::array<bool, 3> crossed{};   ///< For each axis, whether a ray crosses one of its faces.
};

RayEvidence::RayEvidence(const CoarseScan& scan, const Grid& grid) {
  const auto [columns, rows] = scan.detector;
  const Vec3 half_sides =
      0.5 * Vec3{double(grid.size[0]), double(grid.size[1]), double(grid.size[2])};
  auto value = scan.values.begin();
  const VoxelFrame frame(grid);
  for (const View& in_mm : scan.views) {
    const View view = frame.plane(in_mm);
    // A pixel sees a little of the grid even if the ray through its centre does not.
    const auto margin = [&](int a) {
      return 1 + std::abs(view.column_step[a]) + std::abs(view.row_step[a]);
    };
    const Vec3 with_margins = half_sides + Vec3{margin(0), margin(1), margin(2)};
    const auto runs_along = [&](Vec3 step, int a) {
      return std::abs(dot(unit(step), grid.axes[a])) > 0.5;
    };
    for (Index k = 0; k < columns * rows; ++k, ++value) {
      const auto [r, c] = std::div(k, columns);
      const auto [point, ray] = frame.pixel_and_ray(in_mm, scan.column_of(c), scan.row_of(r));
      all.add(*value);
      if (const auto faces = faces_crossed(point, ray, half_sides)) {
        for (const int a : *faces) crossed[a] = true;
      } else if (!faces_crossed(point, ray, with_margins)) {
        missing.add(*value);
      }
      const bool ends_row = columns > 1 && (c == 0 || c == columns - 1);
      const bool ends_column = rows > 1 && (r == 0 || r == rows - 1);
      for (int a = 0; a < 3; ++a) {
        if ((ends_row && runs_along(in_mm.column_step, a)) ||
            (ends_column && runs_along(in_mm.row_step, a))) {
          borders[a].add(*value);
        }
      }
    }
  }
}

/// Reconstructs a rough volume, in a few large voxels that fill the same box as the grid.
Volume trial_volume(const CoarseScan& scan, Grid grid) {
  const Size3 fine = grid.size;
  for (Index& size : grid.size) size = std::min<Index>(size, 16);
  const auto side = [&](int a) { return grid.voxel[a] * double(fine[a]) / double(grid.size[a]); };
  grid.voxel = {side(0), side(1), side(2)};
  std::vector<View> views = scan.views;
  for (View& view : views) {
    view.column_step = scan.stride[0] * view.column_step;
    view.row_step = scan.stride[1] * view.row_step;
  }
  Volume volume{grid, std::vector<float>(grid.voxels())};
  iterate(scan.values, {scan.detector, std::move(views)}, grid, volume.voxels,
          {.method = Method::sart, .iterations = 6, .nonnegative = true, .confine = true},
          {.device = "cpu", .threads = 1, .force = true});
  return volume;
}

/// The sums over one layer of voxels.
struct LayerSums {
  /// Σ x² / Σ x, which is the value of the object in the layer, however much air surrounds it.
  [[nodiscard]] double density() const { return mass > 0 ? squares / mass : 0; }

  double mass = 0;
  double squares = 0;
};

std::vector<LayerSums> layers_across(const Volume& volume, int a) {
  const Size3 size = volume.grid.size;
  const Index stride = Size3{1, size[0], size[0] * size[1]}[a];
  std::vector<LayerSums> layers(size[a]);
  for (Index k = 0; k < std::ssize(volume.voxels); ++k) {
    const double value = volume.voxels[k];
    LayerSums& layer = layers[k / stride % size[a]];
    layer = {layer.mass + value, layer.squares + value * value};
  }
  return layers;
}

/// Tests the first layer. A solver puts whatever lies beyond a face into the layer at that face,
/// which is then denser than the next two. Otherwise the layer is within 4% of them, apart from the
/// object's own variation between layers.
Containment containment_at_first(const std::vector<LayerSums>& layers) {
  if (layers.front().mass <= 0.1 * std::ranges::max(layers, {}, &LayerSums::mass).mass)
    return Containment::unseen;
  if (layers.size() < 4) return Containment::touching;
  std::vector<double> steps;
  for (std::size_t k = 1; k + 2 < layers.size(); ++k) {
    steps.push_back(std::abs(layers[k + 1].density() - layers[k].density()));
  }
  std::ranges::sort(steps);
  const double within = std::max(layers[1].density(), layers[2].density());
  const bool piled_up = layers[0].density() > 1.04 * within + 2 * steps[steps.size() / 2];
  return piled_up ? Containment::outside : Containment::touching;
}

}  // namespace

Containment containment_of(const Scan& scan, const Grid& grid) {
  const CoarseScan coarse(scan);
  const RayEvidence rays(coarse, grid);
  if (rays.missing.exceed(0.002 * rays.all.sum)) return Containment::outside;
  Containment worst = Containment::inside;
  std::optional<Volume> trial;
  for (int a = 0; a < 3; ++a) {
    if (!rays.is_cut_along(a)) continue;
    if (!trial) trial = trial_volume(coarse, grid);
    const std::vector<LayerSums> layers = layers_across(*trial, a);
    worst = std::max({worst, containment_at_first(layers),
                      containment_at_first({layers.rbegin(), layers.rend()})});
  }
  return worst;
}

std::vector<Diagnostic> diagnostics_of(Containment containment) {
  if (containment == Containment::touching) {
    return {
        {"the object reaches the edges of both the views and the grid, and is taken to end with "
         "the grid",
         "if it goes on, reconstruct the array as a Scan; --confine says that it does not"}};
  }
  if (containment == Containment::outside) {
    return {
        {"the object reaches outside the grid, which would leave bright edges, and the given start "
         "has no voxels there",
         "give a grid that holds the object, or leave out the start", Severity::doubt}};
  }
  return {};
}

}  // namespace conebeam
