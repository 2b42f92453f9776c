#include "physics/coarse_body.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <cmath>

#include "device/row_corrections.hpp"
#include "geometry/footprint.hpp"
#include "geometry/orbit_fit.hpp"
#include "support/cancel.hpp"
#include "support/pieces.hpp"
#include "views/detector_rows.hpp"

namespace conebeam::physics {
namespace {

constexpr double voxels_across_field = 96;
constexpr float least_solid_density = 0.3F;

/// Sets to zero what lies outside the field or the body, and what is negative. Streaks in the air
/// would scatter strongly, since they get the full beam. A faint voxel counts as within the body,
/// as in a lung, if it has solid voxels on both sides in its row and in its column.
void clear_air(std::span<float> slice, Index width, float solid) {
  const double middle = 0.5 * double(width - 1);
  std::vector<Range> in_row(width, {width, 0});
  std::vector<Range> in_column = in_row;
  for (Index y = 0; y < width; ++y) {
    for (Index x = 0; x < width; ++x) {
      float& voxel = slice[y * width + x];
      const Vec3 place{double(x) - middle, double(y) - middle};
      if (norm(place) >= middle - 0.5 || !(voxel > 0)) voxel = 0;
      if (voxel <= solid) continue;
      in_row[y] = {std::min(in_row[y].begin, x), x + 1};
      in_column[x] = {std::min(in_column[x].begin, y), y + 1};
    }
  }
  const auto holds = [](Range range, Index k) { return k >= range.begin && k < range.end; };
  for (Index y = 0; y < width; ++y) {
    for (Index x = 0; x < width; ++x) {
      if (!holds(in_row[y], x) || !holds(in_column[x], y)) slice[y * width + x] = 0;
    }
  }
}

/// Space carving: sets to zero each voxel that several views see in clear air. That removes the
/// strong streaks of a scan with few views.
void carve(Volume& body, const CoarseBodyLayout& layout, std::span<const float> water_paths) {
  constexpr Index most_views = 36;
  constexpr int views_needed = 2;
  const auto clear = float(0.25 * body.grid.voxel.x);
  const Index views = layout.padded.view_count();
  std::vector<std::pair<Index, ProjectionMatrix>> some;
  for (Index view = 0; view < views; view += divide_up(views, most_views)) {
    some.emplace_back(view, in_voxels(layout.padded.views()[view].matrix(), body.grid));
  }
  const Size3 size = body.grid.size;
  const Detector detector = layout.measured;
  tbb::parallel_for(Index{0}, std::ssize(body.voxels), [&](Index k) {
    if (!(body.voxels[k] > 0)) return;
    const Size3 index{k % size[0], k / size[0] % size[1], k / (size[0] * size[1])};
    const Vec3 voxel{double(index[0]), double(index[1]), double(index[2])};
    int seen = 0;
    for (const auto& [view, matrix] : some) {
      const double scale = 1 / matrix.depth(voxel);
      const Index column = std::lrint(scale * matrix.column(voxel)) - layout.left;
      const Index row = std::lrint(scale * matrix.row(voxel)) - layout.top;
      if (column < 0 || column >= detector.columns || row < 0 || row >= detector.rows) continue;
      seen += int(water_paths[(view * detector.rows + row) * detector.columns + column] < clear);
      if (seen < views_needed) continue;
      body.voxels[k] = 0;
      return;
    }
  });
}

}  // namespace

CoarseBodyLayout::CoarseBodyLayout(const Geometry& geometry, bool truncated)
    : measured(geometry.detector()), padded(geometry) {
  const Orbit orbit = analyse_orbit(geometry);
  axis_column = orbit.axis_column;
  // The padding leaves room for a body twice as wide as the field. Only the outer end of a
  // displaced detector can be extended, so neither end is if the detector changes sides from view
  // to view.
  const Index room =
      truncated && !orbit.alternates ? std::lround(orbit.field_radius / orbit.resolution) : 0;
  const OuterEnds ends = outer_ends(geometry, orbit);
  left = ends.first ? room : 0;

  // The corners of the grid must stay clear of the source.
  const double radius =
      std::min(orbit.field_radius * (room > 0 ? 1.85 : 1), 0.6 * orbit.source_axis);
  const double voxel =
      std::max(2 * std::min(orbit.field_radius, radius) / voxels_across_field, orbit.resolution);
  const Index width = std::lround(2 * radius / voxel) + 2;
  const Vec3 across = unit(cross(axes_around(orbit.axis)[1], orbit.axis));
  grid = {{width, width, std::max<Index>(Index(orbit.field_height / voxel), 1)},
          {voxel, voxel, voxel},
          orbit.field_center,
          {across, cross(orbit.axis, across), orbit.axis}};

  // A voxel at the field's top falls beyond the detector when it is nearer to the source.
  const double height = 0.5 + norm(orbit.field_center - orbit.center) / orbit.field_height;
  const double beyond = std::min(height * radius / (orbit.source_axis - radius), 1.0);
  top = 1 + Index(std::ceil(beyond * double(measured.rows)));
  std::vector<View> views = geometry.views();
  for (View& view : views) view.first_pixel = view.pixel(-double(left), -double(top));
  padded = {{left + measured.columns + (ends.last ? room : 0), measured.rows + 2 * top},
            std::move(views)};
}

Index CoarseBodyLayout::bytes() const {
  return padded.view_count() * padded.detector().pixels() * Index{sizeof(float)};
}

CoarseBody::CoarseBody(const CoarseBodyLayout& layout, const FdkOptions& options)
    : layout_(layout),
      padded_(layout.bytes() / sizeof(float)),
      fdk_({layout.padded, array_source(padded_, layout.padded.detector())}, layout.grid,
           plain_fdk({.device = "cpu",
                      .threads = options.threads,
                      .memory = options.memory,
                      .processes = options.processes})) {}

Volume CoarseBody::reconstruct(std::span<const float> water_paths) {
  check_cancelled();
  const auto [columns, rows] = layout_.measured;
  const Detector padded = layout_.padded.detector();
  const RowCorrections continuation{.extension = cylinder_extension,
                                    .before = int(layout_.left),
                                    .after = int(padded.columns - columns - layout_.left),
                                    .axis_column = float(layout_.axis_column)};
  for (Index line = 0; line < layout_.padded.view_count() * padded.rows; ++line) {
    const Index row = std::clamp<Index>(line % padded.rows - layout_.top, 0, rows - 1);
    float* const out = &padded_[line * padded.columns + layout_.left];
    std::copy_n(&water_paths[(line / padded.rows * rows + row) * columns], columns, out);
    extend_by_cylinders(&continuation, out, 1, int(columns), 0, 1);
  }

  Volume body{layout_.grid, std::vector<float>(layout_.grid.voxels())};
  fdk_.run(body.voxels);
  carve(body, layout_, water_paths);
  const Index width = body.grid.size[0];
  const float solid = least_solid_density * std::min(std::ranges::max(body.voxels), 1.0F);
  tbb::parallel_for(Index{0}, body.grid.size[2], [&](Index z) {
    clear_air(std::span(body.voxels).subspan(z * width * width, width * width), width, solid);
  });
  return body;
}

Volume sharpened(const Volume& body) {
  constexpr float steepness = 4;
  const Size3 size = body.grid.size;
  Volume sharp = body;
  tbb::parallel_for(Index{0}, size[2], [&](Index z) {
    for (Index k = z * size[0] * size[1]; k < (z + 1) * size[0] * size[1]; ++k) {
      const float value = body.voxels[k];
      if (value == 0) continue;  // This skips all voxels at a slice's edge.
      float least = value;
      float most = value;
      for (Index dz = z > 0 ? -1 : 0; dz <= (z + 1 < size[2] ? 1 : 0); ++dz) {
        for (const Index dy : {-1, 0, 1}) {
          for (const Index dx : {-1, 0, 1}) {
            const float neighbour = body.voxels[k + (dz * size[1] + dy) * size[0] + dx];
            least = std::min(least, neighbour);
            most = std::max(most, neighbour);
          }
        }
      }
      // Air against tissue and tissue against bone are two edges, though they may be one voxel
      // apart, as at the scalp.
      const auto steepened = [&](float from, float to) {
        const float low = std::clamp(least, from, to);
        const float high = std::clamp(most, from, to);
        const float middle = 0.5F * (low + high);
        return std::clamp(middle + steepness * (std::clamp(value, from, to) - middle), low, high);
      };
      sharp.voxels[k] = steepened(0, 1) + steepened(1, HUGE_VALF) - 1;
    }
  });
  return sharp;
}

}  // namespace conebeam::physics
