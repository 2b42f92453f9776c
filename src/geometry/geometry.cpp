#include "conebeam/geometry.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "conebeam/error.hpp"
#include "geometry/angles.hpp"
#include "geometry/curved.hpp"
#include "geometry/linear_algebra.hpp"

namespace conebeam {
namespace {

bool spans_space(Vec3 a, Vec3 b, Vec3 c) {
  return std::abs(dot(a, cross(b, c))) > 1e-9 * norm(a) * norm(b) * norm(c);
}

bool is_finite(const LinearForm& form) {
  return is_finite(form.gradient) && std::isfinite(form.offset);
}

void require_positive(double value, const char* name) {
  if (!(value > 0 && std::isfinite(value))) {
    throw InputError(fmt::format("{} must be a positive number, not {}", name, value));
  }
}

/// A vector from the source to the view's plane. For a parallel beam, it is the beam's direction.
Vec3 to_plane(const View& view) {
  return view.parallel ? -view.source : view.first_pixel - view.source;
}

void validate(const View& view, std::size_t index) {
  const auto refuse = [&](std::string_view why) {
    throw InputError(fmt::format("view {} of the geometry {}", index, why));
  };
  if (!(is_finite(view.source) && is_finite(view.first_pixel) && is_finite(view.column_step) &&
        is_finite(view.row_step) && std::isfinite(view.scale))) {
    refuse("holds a number that is not finite");
  }
  if (view.scale == 0) refuse("has a scale of zero");
  if (!spans_space(view.column_step, view.row_step, to_plane(view))) {
    refuse("forms no image: a pixel vector is zero, or the source lies in the detector's plane");
  }
  const auto [least, most] = std::minmax({norm(view.column_step), norm(view.row_step)});
  if (least < min_length ||
      std::max({most, norm(view.source), norm(view.first_pixel)}) > max_length) {
    refuse(
        fmt::format("has a pitch or a distance outside {:g} to {:g} mm", min_length, max_length));
  }
}

View parallel_view(const ProjectionMatrix& matrix) {
  const LinearForm column = (1 / matrix.depth.offset) * matrix.column;
  const LinearForm row = (1 / matrix.depth.offset) * matrix.row;
  const Vec3 beam = unit(cross(column.gradient, row.gradient));
  const auto [column_step, row_step, along] = dual_basis(column.gradient, row.gradient, beam);
  return {.source = -along,
          .parallel = true,
          .first_pixel = -column.offset * column_step - row.offset * row_step,
          .column_step = column_step,
          .row_step = row_step,
          .scale = matrix.depth.offset};
}

/// For a matrix [M | t], the source is at −M⁻¹ t, and the ray of pixel (u, v) runs along
/// M⁻¹ (u, v, 1). The detector is taken to lie where the matrix's depth is positive.
View cone_view(const ProjectionMatrix& matrix, double column_pitch) {
  const auto [per_column, per_row, first_ray] =
      dual_basis(matrix.column.gradient, matrix.row.gradient, matrix.depth.gradient);
  const Vec3 source = -(matrix.column.offset * per_column + matrix.row.offset * per_row +
                        matrix.depth.offset * first_ray);
  const double reach = column_pitch / norm(per_column);
  return {.source = source,
          .first_pixel = source + reach * first_ray,
          .column_step = reach * per_column,
          .row_step = reach * per_row,
          .scale = norm(matrix.depth.gradient)};
}

/// A matrix and its negative project to the same pixels. This picks the sign that puts the detector
/// on the same side of the source as the inside of the orbit.
void face_inwards(std::vector<View>& views) {
  Vec3 inside;
  if (views.size() > 2) {
    for (const View& view : views) inside = inside + view.source / double(views.size());
  }
  for (View& view : views) {
    if (view.parallel || dot(view.normal(), inside - view.source) >= 0) continue;
    view.first_pixel = 2 * view.source - view.first_pixel;
    view.column_step = -view.column_step;
    view.row_step = -view.row_step;
    view.scale = -view.scale;
  }
}

}  // namespace

Vec3 View::normal() const {
  const Vec3 direction = unit(cross(column_step, row_step));
  return dot(direction, to_plane(*this)) > 0 ? direction : -direction;
}

ProjectionMatrix View::matrix() const {
  const auto [column, row, depth] = dual_basis(column_step, row_step, to_plane(*this));
  const Vec3 anchor = parallel ? first_pixel : source;
  const double factor = parallel ? scale : scale / norm(depth);
  const auto form = [&](Vec3 gradient) {
    return factor * LinearForm{gradient, -dot(gradient, anchor)};
  };
  return {form(column), form(row), parallel ? LinearForm{{}, scale} : form(depth)};
}

std::vector<double> even_angles(Index views, double arc, double first) {
  if (views < 1 || views > max_views) {
    throw InputError(fmt::format("a scan has 1 to {} views, not {}", max_views, views));
  }
  std::vector<double> angles(views);
  for (Index k = 0; k < views; ++k) angles[k] = first + double(k) * arc / double(views);
  return angles;
}

Geometry::Geometry(Detector detector, std::vector<View> views)
    : detector_(detector), views_(std::move(views)) {
  if (std::min(detector.columns, detector.rows) < 1 ||
      std::max(detector.columns, detector.rows) > max_image_side ||
      detector.pixels() > max_image_pixels) {
    throw InputError(fmt::format("a detector has 1 to {} pixels a side and {} in all, not {} x {}",
                                 max_image_side, max_image_pixels, detector.columns,
                                 detector.rows));
  }
  if (views_.empty() || view_count() > max_views) {
    throw InputError(fmt::format("a scan has 1 to {} views, not {}", max_views, view_count()));
  }
  for (std::size_t k = 0; k < views_.size(); ++k) {
    validate(views_[k], k);
    validate_curve(views_[k], detector, k);
    if (views_[k].curved() != curved()) {
      throw InputError(fmt::format("view {} of the geometry mixes flat and curved detectors", k));
    }
    if (views_[k].parallel != parallel()) {
      throw InputError(fmt::format("view {} of the geometry mixes parallel and cone beams", k));
    }
  }
}

Geometry Geometry::circular(const CircularOrbit& orbit) {
  for (const double pitch : orbit.pixel) require_positive(pitch, "the pixel pitch");
  if (!orbit.parallel) {
    require_positive(orbit.source_axis, "the source-axis distance");
    require_positive(orbit.source_detector, "the source-detector distance");
    if (orbit.source_detector < orbit.source_axis) {
      throw InputError(fmt::format(
          "the source-detector distance ({} mm) is less than the source-axis distance ({} mm)",
          orbit.source_detector, orbit.source_axis));
    }
    const auto conflict =
        radius_conflict(orbit.detector_radius, orbit.source_axis, orbit.source_detector);
    if (orbit.detector_radius > 0 && conflict) throw InputError(*conflict);
  }
  const auto [column_pitch, row_pitch] = orbit.pixel;
  const double tilt = radians(orbit.axis_tilt);
  const double middle_row = orbit.detector.middle_row();
  const double central_row = orbit.central_row.value_or(middle_row);
  const double central_column =
      orbit.axis_column.value_or(orbit.detector.middle_column()) +
      (central_row - middle_row) * std::tan(tilt) * row_pitch / column_pitch;

  const std::vector<double> turned = unwrapped(orbit.angles);
  const double lift = radians(orbit.laminography);
  std::vector<View> views;
  views.reserve(orbit.angles.size());
  for (std::size_t k = 0; k < turned.size(); ++k) {
    const double angle = radians(orbit.angles[k]);
    const Vec3 level{std::cos(angle), std::sin(angle), 0};
    const Vec3 up{0, 0, 1};
    const Vec3 outward = std::cos(lift) * level + std::sin(lift) * up;
    const Vec3 down = std::sin(lift) * level - std::cos(lift) * up;
    const Vec3 tangent{-level.y, level.x, 0};
    const Vec3 column_step = column_pitch * (std::cos(tilt) * tangent + std::sin(tilt) * down);
    const Vec3 row_step = row_pitch * (std::cos(tilt) * down - std::sin(tilt) * tangent);
    const double turns = (turned[k] - std::midpoint(turned.front(), turned.back())) /
                         std::copysign(360.0, turned.back() - turned.front());
    const Vec3 isocentre = orbit.feed * turns * up;
    const Vec3 central_pixel =
        isocentre +
        (orbit.parallel ? Vec3{} : (orbit.source_axis - orbit.source_detector) * outward);
    views.push_back(
        {.source = orbit.parallel ? outward : isocentre + orbit.source_axis * outward,
         .parallel = orbit.parallel,
         .first_pixel = central_pixel - central_column * column_step - central_row * row_step,
         .column_step = column_step,
         .row_step = row_step,
         .curve = {orbit.detector_radius}});
  }
  return {orbit.detector, std::move(views)};
}

Geometry Geometry::from_matrices(Detector detector, std::span<const ProjectionMatrix> matrices,
                                 double column_pitch) {
  require_positive(column_pitch, "the pixel pitch");
  std::vector<View> views;
  views.reserve(matrices.size());
  for (const ProjectionMatrix& matrix : matrices) {
    const auto& [column, row, depth] = matrix;
    if (!(is_finite(column) && is_finite(row) && is_finite(depth))) {
      throw InputError(
          fmt::format("the matrix of view {} holds a number that is not finite", views.size()));
    }
    const bool parallel = depth.gradient == Vec3{};
    const Vec3 beam =
        parallel ? depth.offset * cross(column.gradient, row.gradient) : depth.gradient;
    if (!spans_space(column.gradient, row.gradient, beam)) {
      throw InputError(fmt::format("the matrix of view {} is singular", views.size()));
    }
    views.push_back(parallel ? parallel_view(matrix) : cone_view(matrix, column_pitch));
  }
  face_inwards(views);
  return {detector, std::move(views)};
}

}  // namespace conebeam
