#include "solve/slice_visibility.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "geometry/voxel_frame.hpp"
#include "support/pieces.hpp"

namespace conebeam {
namespace {

/// An empty range that leaves any hull unchanged.
constexpr Range no_indices{std::numeric_limits<int>::max(), 0};

Range hull(Range a, Range b) { return {std::min(a.begin, b.begin), std::max(a.end, b.end)}; }

std::vector<Range> hulls_up_to(std::vector<Range> ranges) {
  std::partial_sum(ranges.begin(), ranges.end(), ranges.begin(), hull);
  return ranges;
}

std::vector<Range> hulls_from(std::vector<Range> ranges) {
  std::partial_sum(ranges.rbegin(), ranges.rend(), ranges.rbegin(), hull);
  return ranges;
}

/// The slices that a view's rays touch. A ray's height is linear in its depth along the beam, so it
/// is highest and lowest where the grid is nearest and farthest, and at the detector's corners.
Range slices_touched(const View& view, Detector detector, const Grid& grid,
                     const VoxelFrame& frame) {
  const Index slices = grid.size[2];
  const View plane = frame.plane(view);
  const Vec3 central = plane.ray(detector.middle_column(), detector.middle_row());
  const Vec3 beam{central.x, central.y, 0};
  const double reach = 0.5 * (std::abs(beam.x) * double(grid.size[0] + 1) +
                              std::abs(beam.y) * double(grid.size[1] + 1));
  const double nearest = view.parallel ? -reach : std::max(-reach, dot(plane.source, beam));
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  bool ahead = true;
  const auto take = [&](Vec3 pixel, Vec3 ray) {
    ahead = ahead && dot(ray, beam) > 0;
    for (const double depth : {nearest, reach}) {
      const double z = pixel.z + (depth - dot(pixel, beam)) / dot(ray, beam) * ray.z;
      low = std::min(low, z);
      high = std::max(high, z);
    }
  };
  // A supersampled pixel's rays lie up to one pixel from its centre.
  for (const double column : {-1.0, double(detector.columns)}) {
    for (const double row : {-1.0, double(detector.rows)}) {
      take(plane.pixel(column, row), plane.ray(column, row));
      if (!view.curved()) continue;
      // A curved detector lies between its true corners and those of its unrolled plane.
      const auto [pixel, ray] = frame.pixel_and_ray(view, column, row);
      take(pixel, ray);
    }
  }
  if (!ahead) return {0, slices};
  const auto slice_at = [&](double z) {
    return Index(std::clamp(z + 0.5 * double(slices - 1), 0.0, double(slices)));
  };
  const Range touched{slice_at(low), slice_at(high + 2)};
  return touched.empty() ? no_indices : touched;
}

}  // namespace

SliceVisibility::SliceVisibility(const Grid& grid, Detector detector, std::span<const View> views) {
  const VoxelFrame frame(grid);
  const Index slices = grid.size[2];
  std::vector<Range> beginning_at(slices, no_indices);
  std::vector<Range> ending_at(slices, no_indices);
  of_view_.reserve(views.size());
  for (Index k = 0; k < std::ssize(views); ++k) {
    const Range seen = slices == 1 ? Range{0, 1} : slices_touched(views[k], detector, grid, frame);
    of_view_.push_back(seen);
    if (seen.empty()) continue;
    widest_ = std::max(widest_, seen.size());
    beginning_at[seen.begin] = hull(beginning_at[seen.begin], {k, k + 1});
    ending_at[seen.end - 1] = hull(ending_at[seen.end - 1], {k, k + 1});
  }
  up_to_view_ = hulls_up_to(of_view_);
  from_view_ = hulls_from(of_view_);
  up_to_slice_ = hulls_up_to(std::move(beginning_at));
  from_slice_ = hulls_from(std::move(ending_at));
}

Range SliceVisibility::slices_seen_by(Range views) const {
  return overlap(up_to_view_[views.end - 1], from_view_[views.begin]);
}

Range SliceVisibility::views_that_see(Range slices) const {
  return overlap(up_to_slice_[slices.end - 1], from_slice_[slices.begin]);
}

std::vector<SliceVisibility::VisibleRun> SliceVisibility::visible_runs(Range views,
                                                                       Range slices) const {
  // A projector copies its slices, which takes as long as projecting a few views. So a run has at
  // least `fewest_views`, and then grows only while it is not much thicker than one view's slices.
  constexpr Index fewest_views = 64;
  const Index thickest = widest_ + widest_ / 2;
  std::vector<VisibleRun> all;
  for (Index k = views.begin; k < views.end; ++k) {
    const Range seen = overlap(of_view_[k], slices);
    if (seen.empty()) continue;
    if (!all.empty()) {
      VisibleRun& last = all.back();
      const Range both = hull(last.slices, seen);
      if (last.views.size() < fewest_views || both.size() <= thickest) {
        last = {{last.views.begin, k + 1}, both};
        continue;
      }
    }
    all.push_back({{k, k + 1}, seen});
  }
  return all;
}

}  // namespace conebeam
