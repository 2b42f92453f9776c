#include "device/ray_pass.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <array>
#include <optional>

#include "geometry/facets.hpp"
#include "geometry/voxel_frame.hpp"
#include "support/pieces.hpp"

namespace conebeam {
namespace {

// Here a pixel is the homogeneous vector (column, row, 1), and a linear function of it is a vector
// of coefficients.

RayForm rounded(Vec3 form) { return {float(form.x), float(form.y), float(form.z)}; }

/// The outer corners of some columns of a detector.
std::array<Vec3, 4> corners_of(Detector detector, Range columns) {
  const double left = double(columns.begin) - 0.5 * double(detector.columns);
  const double right = double(columns.end) - 0.5 * double(detector.columns);
  const double v = 0.5 * double(detector.rows);
  return {{{left, -v, 1}, {right, -v, 1}, {right, v, 1}, {left, v, 1}}};
}

/// A rectangle of pixels, clipped by up to four half-planes.
class PixelPolygon {
 public:
  explicit PixelPolygon(const std::array<Vec3, 4>& corners) {
    std::ranges::copy(corners, corners_.begin());
  }

  [[nodiscard]] bool empty() const { return count_ == 0; }

  /// Keeps the part where a form is not negative.
  void clip(Vec3 form) {
    const auto inside = [&](Vec3 corner) { return dot(form, corner) >= 0; };
    if (std::ranges::all_of(corners(), inside)) return;
    const PixelPolygon whole = *this;
    count_ = 0;
    for (std::size_t k = 0; k < whole.count_; ++k) {
      const Vec3 from = whole.corners_.at(k);
      const Vec3 to = whole.corners_.at(k + 1 < whole.count_ ? k + 1 : 0);
      const double here = dot(form, from);
      const double there = dot(form, to);
      if (here >= 0) add(from);
      if ((here >= 0) != (there >= 0)) add(from + here / (here - there) * (to - from));
    }
  }

  /// The columns (coordinate 0) or rows (coordinate 1) that the polygon touches, out of `size`.
  [[nodiscard]] Range pixels(int coordinate, Index size) const {
    const auto [low, high] =
        std::ranges::minmax(corners(), {}, [&](Vec3 pixel) { return pixel[coordinate]; });
    return {std::max<Index>(std::llround(low[coordinate] - first_coordinate(size)), 0),
            std::min<Index>(std::llround(high[coordinate] - first_coordinate(size)) + 1, size)};
  }

 private:
  [[nodiscard]] std::span<const Vec3> corners() const { return {corners_.data(), count_}; }
  void add(Vec3 corner) { corners_.at(count_++) = corner; }

  std::array<Vec3, 10> corners_;  ///< Each clip adds a corner, and rounding may add another.
  std::size_t count_ = 4;
};

/// The x, y and z components of a ray's direction, as functions of its pixel.
std::array<Vec3, 3> direction_forms(const View& view, Detector detector) {
  const Vec3 middle = view.ray(detector.middle_column(), detector.middle_row());
  const auto form = [&](int a) {
    return view.parallel ? Vec3{0, 0, middle[a]}
                         : Vec3{view.column_step[a], view.row_step[a], middle[a]};
  };
  return {form(0), form(1), form(2)};
}

/// The rays of one facet, in voxel coordinates.
class Beam {
 public:
  Beam(const Facet& facet, const Projection& part, const VoxelFrame& frame)
      : part_(part),
        columns_(facet.columns),
        view_(frame.plane(facet.view)),
        direction_(direction_forms(view_, part.detector)),
        in_mm_(direction_forms(facet.view, part.detector)) {
    double largest = 0;
    for (const Vec3 corner : corners_of(part.detector, columns_)) {
      for (const Vec3 form : direction_) largest = std::max(largest, std::abs(dot(form, corner)));
    }
    for (Vec3& form : direction_) form = form / largest;
    for (Vec3& form : in_mm_) form = form / largest;
    view_.first_pixel = view_.pixel(part.detector.middle_column(), part.detector.middle_row());
  }

  [[nodiscard]] std::optional<RayPass> pass(int view, int a, double sign) const {
    const std::array across{first_across(a), second_across(a)};
    const Vec3 along = sign * direction_[a];
    PixelPolygon region(corners_of(part_.detector, columns_));
    for (const int other : across) {
      // The kernels choose a ray's axis in float, so the region allows for their rounding.
      constexpr double slack = 1 + 1e-5;
      for (const double side : {-1, 1}) {
        region.clip(slack * axis_bias(a) * along + side * axis_bias(other) * direction_[other]);
      }
    }
    const Range planes = planes_ahead(a, sign);
    if (region.empty() || planes.empty()) return {};
    const Range columns = overlap(region.pixels(0, part_.detector.columns), columns_);
    if (columns.empty()) return {};

    const auto permuted = [&](const LinearForm& form) {
      const Vec3 g = form.gradient;
      return PointForm{{float(g[a]), float(g[across[0]]), float(g[across[1]])}, float(form.offset)};
    };
    const auto [column, row, depth] = view_.matrix();
    return RayPass{
        .view = view,
        .axis = a,
        .along = rounded(along),
        .slopes = {rounded(sign * direction_[across[0]]), rounded(sign * direction_[across[1]])},
        .offsets = {rounded(sign * moment(a, across[0])), rounded(sign * moment(a, across[1]))},
        .in_mm = {rounded(in_mm_[0]), rounded(in_mm_[1]), rounded(in_mm_[2])},
        .planes = planes,
        .columns = columns,
        .rows = region.pixels(1, part_.detector.rows),
        .to_column = permuted(column),
        .to_row = permuted(row),
        .to_depth = permuted(depth)};
  }

 private:
  /// p_b d_a − p_a d_b, which is the same for every point p of a ray.
  [[nodiscard]] Vec3 moment(int a, int b) const {
    if (!view_.parallel) return view_.source[b] * direction_[a] - view_.source[a] * direction_[b];
    const auto point = [&](int i) {
      return Vec3{view_.column_step[i], view_.row_step[i], view_.first_pixel[i]};
    };
    return direction_[a].z * point(b) - direction_[b].z * point(a);
  }

  [[nodiscard]] Range planes_ahead(int a, double sign) const {
    const Index size = part_.grid.size[a];
    if (view_.parallel) return {0, size};
    const double source = view_.source[a] - first_coordinate(size);
    const auto inside = [&](double plane) { return Index(std::clamp(plane, 0.0, double(size))); };
    return sign > 0 ? Range{inside(std::floor(source) + 1), size}
                    : Range{0, inside(std::ceil(source))};
  }

  const Projection& part_;
  Range columns_;
  View view_;
  std::array<Vec3, 3> direction_;
  std::array<Vec3, 3> in_mm_;
};

std::vector<RayPass> passes_of_views(int axis, const Projection& part, Range views) {
  const VoxelFrame frame(part.grid);
  std::vector<RayPass> passes;
  for (Index view = views.begin; view < views.end; ++view) {
    const Facets facets(part.views[view], part.detector, part.facet_arc);
    for (Index column = 0; column < part.detector.columns;) {
      const Facet facet = facets.from(column);
      const Beam beam(facet, part, frame);
      for (const double sign : {-1, 1}) {
        if (const auto pass = beam.pass(int(view), axis, sign)) passes.push_back(*pass);
      }
      column = facet.columns.end;
    }
  }
  return passes;
}

}  // namespace

std::vector<RayPass> passes_along(int axis, const Projection& part) {
  const Range all{0, std::ssize(part.views)};
  if (part.facet_arc == 0) return passes_of_views(axis, part, all);

  // The facets are set up in parallel, because one thread would take longer over them than a card
  // takes over their rays.
  constexpr Index views_per_task = 8;
  std::vector<std::vector<RayPass>> pieces(divide_up(all.size(), views_per_task));
  tbb::parallel_for(Index{0}, std::ssize(pieces), [&](Index k) {
    pieces[k] = passes_of_views(axis, part, piece_of(all, views_per_task, k));
  });
  std::size_t count = 0;
  for (const auto& piece : pieces) count += piece.size();
  std::vector<RayPass> passes;
  passes.reserve(count);
  for (const auto& piece : pieces) passes.insert(passes.end(), piece.begin(), piece.end());
  return passes;
}

std::vector<RayPass> passes_by_facet(int axis, const Projection& part) {
  std::vector<RayPass> passes = passes_along(axis, part);
  if (part.facet_arc > 0) {
    std::ranges::stable_sort(passes, {}, [](const RayPass& pass) { return pass.columns.begin; });
  }
  return passes;
}

}  // namespace conebeam
