#include "solve/supersampling.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>

#include "conebeam/error.hpp"
#include "device/arithmetic_kernels.hpp"
#include "geometry/facets.hpp"
#include "geometry/voxel_frame.hpp"

namespace conebeam {
namespace {

/// The widest spacing of rays, in voxels, at which a pixel keeps its single ray. Rays s voxels
/// apart give a voxel from 2 − s to 1 times the weight of a voxel on a ray. Up to this spacing, the
/// weights are within 5% of their mean.
constexpr double widest_spacing = 1.1;

/// The kernels index a view with 32 bits, and a card limits the blocks along its rows.
constexpr double most_rays_a_side = 0x1p18;
constexpr double most_rays_a_view = 0x1p30;

int longest_axis(Vec3 v) {
  return std::ranges::max({0, 1, 2}, {}, [&](int a) { return std::abs(v[a]); });
}

/// The spacing of rays at the grid, divided by their spacing at the detector. It is taken at the
/// grid's middle, or at half the depth of the grid's far end if that is further from the source.
double spread_at(const Grid& grid, const View& view) {
  if (view.parallel) return 1;
  const Vec3 normal = view.normal();
  const double middle = dot(grid.center - view.source, normal);
  double farthest = middle;
  for (int a = 0; a < 3; ++a) {
    farthest += 0.5 * double(grid.size[a]) * grid.voxel[a] * std::abs(dot(grid.axes[a], normal));
  }
  return std::max({middle, 0.5 * farthest, 0.0}) / dot(view.first_pixel - view.source, normal);
}

/// The column and the row of one ray of a view's lattice.
std::array<double, 2> anchor_of(const Grid& grid, const View& view, std::array<double, 2> density) {
  if (view.parallel) {
    // With a ray through one voxel's centre, level rows have a ray in the middle of every slice.
    const auto middle = [&](int a) { return std::floor(0.5 * double(grid.size[a])); };
    const Vec3 point = grid.position({middle(0), middle(1), middle(2)});
    const auto [column, row, depth] = view.matrix();
    return {column(point) / depth(point), row(point) / depth(point)};
  }
  // Diverging rays are one voxel apart at one depth only, and elsewhere favour the voxels that they
  // hit. A shift that changes with the source makes each view favour different voxels, which
  // averages out.
  const Vec3 source = VoxelFrame(grid).point(view.source);
  const double shift = dot(source, {std::numbers::phi, std::numbers::sqrt2, std::numbers::sqrt3});
  return {shift / density[0], shift / density[1]};
}

/// Evenly spaced rays along one side of a detector.
struct RayRun {
  double first;  ///< The first ray's position, in pixels.
  double count;
};

/// Selects, from the rays at anchor + j / density, those in the shadow whose cells meet the
/// detector.
RayRun rays_within(ValueRange shadow, Index pixels, double density, double anchor) {
  const double origin = density > 1 ? std::fmod(anchor, 1 / density) : 0;
  const auto ray_at = [&](double pixel) { return (pixel - origin) * density; };
  const double first = std::max(std::floor(ray_at(-0.5) + 0.5), std::floor(ray_at(shadow.low)));
  const double last =
      std::min(std::ceil(ray_at(double(pixels) - 0.5) - 0.5), std::ceil(ray_at(shadow.high)));
  if (last < first) return {origin, 0};
  return {origin + first / density, last - first + 1};
}

/// Converts a shadow on a curved detector's plane to the shadow on its cylinder. Each ray meets the
/// cylinder before the plane, and so is nearer to the source's own height there.
std::array<ValueRange, 2> on_cylinder(const View& view, const std::array<ValueRange, 2>& on_plane) {
  const Vec3 normal = view.normal();
  const double distance = dot(view.first_pixel - view.source, normal);
  const auto rows_below_source = [&](Vec3 point) {
    return dot(point - view.source, view.row_step) / dot(view.row_step, view.row_step);
  };
  std::array<ValueRange, 2> shadow{{{HUGE_VAL, -HUGE_VAL}, {HUGE_VAL, -HUGE_VAL}}};
  ValueRange heights = shadow[0];
  ValueRange first_rows = shadow[0];
  double nearest = 1;
  const auto widen = [](ValueRange& range, double value) {
    range = {std::min(range.low, value), std::max(range.high, value)};
  };
  for (const double across : {on_plane[0].low, on_plane[0].high}) {
    const double column = view.project(view.pixel(across, 0))[0];
    widen(shadow[0], column);
    widen(first_rows, rows_below_source(view.pixel(column, 0)));
    widen(heights, rows_below_source(view.pixel(across, on_plane[1].low)));
    widen(heights, rows_below_source(view.pixel(across, on_plane[1].high)));
    nearest = std::clamp(dot(view.ray(column, 0), normal) / distance, 0.0, nearest);
  }
  shadow[1] = {std::min(heights.low, nearest * heights.low) - first_rows.high,
               std::max(heights.high, nearest * heights.high) - first_rows.low};
  // The projectors use flat facets, whose rays are slightly off the true ones.
  constexpr double slack = 8 * facet_tolerance;
  for (ValueRange& range : shadow) range = {range.low - slack, range.high + slack};
  return shadow;
}

}  // namespace

std::array<double, 2> rays_per_pixel(const View& view, Detector detector, const Grid& grid) {
  const View seen = VoxelFrame(grid).plane(view);
  const double spread = spread_at(grid, view);
  const Vec3 ray = seen.ray(detector.middle_column(), detector.middle_row());
  const int axis = longest_axis(ray);
  const auto density = [&](Vec3 step, Index pixels) {
    // One row with one slice is a 2D problem, in which neither has a thickness.
    if (pixels == 1 && grid.size[longest_axis(step)] == 1) return 1.0;
    if (spread * norm(step) <= widest_spacing) return 1.0;
    // Oblique rays are further apart within the voxel planes, where they interpolate, than across
    // the beam.
    const Vec3 in_plane = step - step[axis] / ray[axis] * ray;
    return spread * std::max(norm(step), std::abs(in_plane[longest_axis(in_plane)]));
  };
  return {density(seen.column_step, detector.columns), density(seen.row_step, detector.rows)};
}

std::array<ValueRange, 2> shadow_of(const Grid& grid, const View& view) {
  const ProjectionMatrix matrix = view.matrix();
  std::array<ValueRange, 2> shadow{{{HUGE_VAL, -HUGE_VAL}, {HUGE_VAL, -HUGE_VAL}}};
  int ahead = 0;
  for (int corner = 0; corner < 8; ++corner) {
    const auto at = [&](int a) { return corner >> a & 1 ? double(grid.size[a]) : -1; };
    const Vec3 point = grid.position({at(0), at(1), at(2)});
    if (!(matrix.depth(point) * view.scale > 0)) continue;
    ++ahead;
    for (int k = 0; k < 2; ++k) {
      const double place = (k == 0 ? matrix.column : matrix.row)(point) / matrix.depth(point);
      shadow[k] = {std::min(shadow[k].low, place), std::max(shadow[k].high, place)};
    }
  }
  if (ahead > 0 && ahead < 8) shadow.fill({-HUGE_VAL, HUGE_VAL});
  return ahead == 8 && view.curved() ? on_cylinder(view, shadow) : shadow;
}

FineViews::FineViews(const Grid& whole, const Projection& part) {
  double columns = 1;
  double rows = 1;
  for (const View& view : part.views) {
    const auto density = rays_per_pixel(view, part.detector, whole);
    const auto anchor = anchor_of(whole, view, density);
    const auto shadow = shadow_of(part.grid, view);
    const RayRun across = rays_within(shadow[0], part.detector.columns, density[0], anchor[0]);
    const RayRun down = rays_within(shadow[1], part.detector.rows, density[1], anchor[1]);
    if (across.count > 0 && down.count > 0) {
      columns = std::max(columns, across.count);
      rows = std::max(rows, down.count);
    }
    View& fine = views.emplace_back(view);
    fine.first_pixel = view.pixel(across.first, down.first);
    fine.column_step = view.column_step / density[0];
    fine.row_step = view.row_step / density[1];
    // The first pixel starts at −½, and the first ray lies in the middle of its cell.
    lattices.push_back({{0.5 - (across.first + 0.5) * density[0], density[0]},
                        {0.5 - (down.first + 0.5) * density[1], density[1]}});
  }
  if (std::max(columns, rows) > most_rays_a_side || columns * rows > most_rays_a_view) {
    throw InputError(
        fmt::format("voxels of {} x {} x {} mm need {:.0f} x {:.0f} rays in a view, which is too "
                    "many: give a larger --voxel, or keep the grid further from the source",
                    whole.voxel.x, whole.voxel.y, whole.voxel.z, columns, rows));
  }
  detector = {Index(columns), Index(rows)};
}

Supersampler::Supersampler(Queue& queue, FineViews fine, const ProjectorCall& part,
                           Index most_views, Index ray_bytes)
    : queue_(queue),
      fine_(std::move(fine)),
      part_(part),
      batch_(std::clamp<Index>(
          ray_bytes / (part.members * fine_.detector.pixels() * Index{sizeof(float)}), 1,
          most_views)),
      lattices_(queue, fine_.lattices),
      rays_(queue.allocate(part.members * batch_ * fine_.detector.pixels())) {}

ProjectorCall Supersampler::rays_of(Range run) const {
  ProjectorCall rays = part_;
  rays.detector = fine_.detector;
  rays.views = std::span(fine_.views).subspan(run.begin, run.size());
  rays.member_stride = run.size() * fine_.detector.pixels();
  return rays;
}

void Supersampler::project(Range run, const float* volume, float* pixels) const {
  const auto [columns, rows] = fine_.detector;
  const kernels::RayLattice* lattices = lattices_.get() + run.begin;
  queue_.for_each({columns, rows, run.size() * part_.members}, kernels::Fill{rays_.get(), 0});
  rays_of(run).project(queue_, volume, rays_.get());
  if (part_.members > 1) {
    queue_.for_each(
        {part_.detector.columns, run.size(), part_.members},
        kernels::AddMeanOfRaysInBatch{pixels, rays_.get(), lattices, part_.member_stride,
                                      int(columns), int(part_.detector.columns), int(run.size())});
    return;
  }
  queue_.for_each({part_.detector.columns, part_.detector.rows, run.size()},
                  kernels::AddMeanOfRays{pixels, rays_.get(), lattices, int(columns), int(rows)});
}

void Supersampler::project_back(Range run, const float* pixels, float* volume) const {
  const auto [columns, rows] = part_.detector;
  const kernels::RayLattice* lattices = lattices_.get() + run.begin;
  if (part_.members > 1) {
    queue_.for_each({fine_.detector.columns, run.size(), part_.members},
                    kernels::ShareAmongRaysInBatch{rays_.get(), pixels, lattices,
                                                   part_.member_stride, int(columns)});
  } else {
    queue_.for_each(
        {fine_.detector.columns, fine_.detector.rows, run.size()},
        kernels::ShareAmongRays{rays_.get(), pixels, lattices, int(columns), int(rows)});
  }
  rays_of(run).project_back(queue_, rays_.get(), volume);
}

}  // namespace conebeam
