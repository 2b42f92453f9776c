#include "register/round_outline.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <numbers>

namespace conebeam {
namespace {

using PlanePoint = Eigen::Vector2d;

/// Calls `visit` with the indices of the first and the last voxel of each row that has any.
void for_each_span(const Grid& grid, std::span<const kernels::RowSpan> rows, const auto& visit) {
  for (Index k = 0; k < std::ssize(rows); ++k) {
    const Index y = k % grid.size[1];
    const Index z = k / grid.size[1];
    if (!rows[k].empty()) visit(Size3{rows[k].begin, y, z}, Size3{rows[k].end - 1, y, z});
  }
}

double cross_product(const PlanePoint& a, const PlanePoint& b) {
  return a.x() * b.y() - a.y() * b.x();
}

/// The projection of a set of voxels along one axis. It is taken to have no holes.
class Silhouette {
 public:
  Silhouette(const Grid& grid, std::span<const kernels::RowSpan> rows, int axis)
      : u_((axis + 1) % 3),
        v_((axis + 2) % 3),
        size_{grid.size[u_], grid.size[v_]},
        pixel_(grid.voxel[u_], grid.voxel[v_]),
        lines_(size_[0], Range{size_[1], 0}) {
    for_each_span(grid, rows, [&](Size3 first, Size3 last) {
      for (Index i = first[u_]; i <= last[u_]; ++i)
        lines_[i] = {std::min(lines_[i].begin, first[v_]), std::max(lines_[i].end, last[v_] + 1)};
    });
  }

  [[nodiscard]] double pixel() const { return pixel_.maxCoeff(); }
  [[nodiscard]] double diagonal() const { return place(size_[0], size_[1]).norm(); }
  [[nodiscard]] PlanePoint middle() const { return place(size_[0] - 1, size_[1] - 1) / 2; }

  /// Whether a point is in the silhouette, or nothing if it is beyond the grid.
  [[nodiscard]] std::optional<bool> holds(const PlanePoint& p) const {
    const Index i = std::llround(p.x() / pixel_.x());
    const Index j = std::llround(p.y() / pixel_.y());
    if (i < 0 || j < 0 || i >= size_[0] || j >= size_[1]) return {};
    return j >= lines_[i].begin && j < lines_[i].end;
  }

  /// The corners of the convex hull, by Andrew's monotone chain.
  [[nodiscard]] std::vector<PlanePoint> hull() const {
    std::vector<PlanePoint> corners;
    for (const bool back : {false, true}) {
      const std::size_t start = corners.size();
      for (Index k = 0; k < size_[0]; ++k) {
        const Index i = back ? size_[0] - 1 - k : k;
        if (lines_[i].begin >= lines_[i].end) continue;
        const PlanePoint p = place(i, back ? lines_[i].end - 1 : lines_[i].begin);
        while (corners.size() >= start + 2 &&
               cross_product(corners.back() - corners.end()[-2], p - corners.back()) <=
                   1e-9 * pixel_.prod())
          corners.pop_back();
        corners.push_back(p);
      }
    }
    return corners;
  }

 private:
  [[nodiscard]] PlanePoint place(Index i, Index j) const {
    return {double(i) * pixel_.x(), double(j) * pixel_.y()};
  }

  int u_;
  int v_;
  std::array<Index, 2> size_;
  PlanePoint pixel_;
  std::vector<Range> lines_;
};

/// Among the circles through three corners of the hull that enclose the rest, finds the one that
/// passes closest to the most corners.
std::optional<RoundOutline> enclosing_circle(const Silhouette& silhouette, int axis) {
  const std::vector<PlanePoint> corners = silhouette.hull();
  const double slack = 0.75 * silhouette.pixel();
  const std::size_t stride = corners.size() / 48 + 1;
  std::optional<RoundOutline> best;
  double most = 0;
  for (std::size_t i = 0; i < corners.size(); i += stride) {
    for (std::size_t j = i + stride; j < corners.size(); j += stride) {
      for (std::size_t k = j + stride; k < corners.size(); k += stride) {
        const PlanePoint a = corners[j] - corners[i];
        const PlanePoint b = corners[k] - corners[i];
        const PlanePoint w =
            (a.squaredNorm() * b - b.squaredNorm() * a) / (2 * cross_product(a, b));
        const PlanePoint center = corners[i] + PlanePoint(w.y(), -w.x());
        const double radius = w.norm();
        if (!(radius < silhouette.diagonal())) continue;
        double votes = 0;
        for (const PlanePoint& corner : corners) {
          const double beyond = ((corner - center).norm() - radius) / slack;
          votes += beyond > 1 ? -HUGE_VAL : std::max(1 - beyond * beyond, 0.0);
          if (votes < 0) break;
        }
        if (votes > most) most = votes, best = {axis, {center.x(), center.y()}, radius};
      }
    }
  }
  return best;
}

/// The smallest circle about the grid's middle that encloses the silhouette.
RoundOutline centred_circle(const Silhouette& silhouette, int axis) {
  const PlanePoint middle = silhouette.middle();
  RoundOutline circle{axis, {middle.x(), middle.y()}};
  for (const PlanePoint& corner : silhouette.hull())
    circle.radius = std::max(circle.radius, (corner - middle).norm());
  return circle;
}

/// The lengths of a circle's arcs, in pixels, grouped by how far inside the circle the outline
/// lies.
struct Arcs {
  double on = 0;    ///< The outline is within one pixel.
  double near = 0;  ///< The outline is within four pixels.
  double far = 0;

  [[nodiscard]] double all() const { return on + near + far; }
};

Arcs arcs_of(const RoundOutline& circle, const Silhouette& silhouette) {
  Arcs arcs;
  const auto steps = int(2 * std::numbers::pi * circle.radius / silhouette.pixel());
  for (int step = 0; step < steps; ++step) {
    const double angle = 2 * std::numbers::pi * step / steps;
    const auto holds = [&](double depth) {
      const PlanePoint outwards(std::cos(angle), std::sin(angle));
      return silhouette.holds(PlanePoint(circle.center) +
                              (circle.radius - depth * silhouette.pixel()) * outwards);
    };
    if (!holds(0).has_value()) continue;
    (holds(1).value_or(false) ? arcs.on : holds(4).value_or(false) ? arcs.near : arcs.far) += 1;
  }
  return arcs;
}

double squared_distance(const RoundOutline& circle, const Grid& grid, Size3 voxel) {
  const auto along = [&](int k) {
    const int a = (circle.axis + 1 + k) % 3;
    return double(voxel[a]) * grid.voxel[a] - circle.center[k];
  };
  return along(0) * along(0) + along(1) * along(1);
}

/// The square of the greatest distance from the axis in each slice, or −1 if the slice is empty.
std::vector<double> squared_reaches(const RoundOutline& circle, const Grid& grid,
                                    std::span<const kernels::RowSpan> rows) {
  std::vector<double> reaches(grid.size[circle.axis], -1);
  for_each_span(grid, rows, [&](Size3 first, Size3 last) {
    const double reach =
        std::max(squared_distance(circle, grid, first), squared_distance(circle, grid, last));
    for (Index k = first[circle.axis]; k <= last[circle.axis]; ++k)
      reaches[k] = std::max(reaches[k], reach);
  });
  return reaches;
}

/// Whether the voxels reach equally far in a third of their slices, as a cylinder's do.
bool has_wall(const std::vector<double>& squared_reaches, double pixel) {
  const double wall = std::sqrt(std::ranges::max(squared_reaches)) - 0.15 * pixel;
  return 3 * std::ranges::count_if(squared_reaches, [&](double r) { return r > wall * wall; }) >=
         std::ranges::count_if(squared_reaches, [](double r) { return r >= 0; });
}

}  // namespace

std::optional<RoundOutline> find_round_outline(const Grid& grid,
                                               std::span<const kernels::RowSpan> rows) {
  std::optional<RoundOutline> best;
  double best_score = 0;
  for (const int axis : {2, 1, 0}) {
    const Silhouette silhouette(grid, rows, axis);
    for (auto circle :
         {std::optional(centred_circle(silhouette, axis)), enclosing_circle(silhouette, axis)}) {
      if (!circle || circle->radius < 8 * silhouette.pixel()) continue;
      const Arcs arcs = arcs_of(*circle, silhouette);
      if (arcs.on < 24) continue;
      const double share = arcs.on / arcs.all();
      circle->has_wall = has_wall(squared_reaches(*circle, grid, rows), silhouette.pixel());
      // An outline that was cut leaves the circle at an angle, whereas an ellipse stays near it. An
      // off-centre circle can follow one side of an ellipse for longer, so it gets a stricter
      // limit.
      const bool has_corners = arcs.far > 0.15 * arcs.all() &&
                               arcs.near <= arcs.on * (circle->is_centred(grid) ? 0.6 : 0.2);
      circle->is_partial = share < 0.9;
      const bool is_whole =
          arcs.all() * silhouette.pixel() > 0.9 * 2 * std::numbers::pi * circle->radius;
      const bool is_cylinder =
          circle->has_wall && (!circle->is_partial || (has_corners && share > 0.15));
      const bool is_ball = is_whole && !circle->is_partial;
      if (!is_cylinder && !is_ball) continue;
      const double score = share + (is_cylinder ? 1 : 0);
      if (score > best_score + 0.05) best = circle, best_score = score;
    }
  }
  return best;
}

bool RoundOutline::is_centred(const Grid& grid) const {
  return std::ranges::all_of(std::array{0, 1}, [&](int k) {
    const int a = (axis + 1 + k) % 3;
    return std::abs(center[k] / grid.voxel[a] - double(grid.size[a] - 1) / 2) <= 1;
  });
}

bool RoundOutline::fills(const Grid& grid) const {
  const auto reaches = [&](int a) { return radius / grid.voxel[a] > double(grid.size[a] - 3) / 2; };
  return has_wall && is_centred(grid) && (reaches((axis + 1) % 3) || reaches((axis + 2) % 3));
}

std::vector<kernels::RowSpan> RoundOutline::solid(const Grid& grid,
                                                  std::span<const kernels::RowSpan> rows) const {
  // A field is convex, so no slice is narrower than both one before it and one after it.
  std::vector<double> before = squared_reaches(*this, grid, rows);
  std::vector<double> after = before;
  for (std::size_t k = 1, n = before.size(); k < n; ++k) {
    before[k] = std::max(before[k], before[k - 1]);
    after[n - 1 - k] = std::max(after[n - 1 - k], after[n - k]);
  }
  std::vector<kernels::RowSpan> spans(rows.size(), {0, int(grid.size[0])});
  for (Index k = 0; k < std::ssize(spans); ++k) {
    const auto is_outside = [&](int x) {
      const Size3 voxel{x, k % grid.size[1], k / grid.size[1]};
      return squared_distance(*this, grid, voxel) >
             std::min(before[voxel[axis]], after[voxel[axis]]);
    };
    kernels::RowSpan& span = spans[k];
    while (!span.empty() && is_outside(span.begin)) ++span.begin;
    while (!span.empty() && is_outside(span.end - 1)) --span.end;
  }
  return spans;
}

}  // namespace conebeam
