#include "io/scanners/view_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "conebeam/error.hpp"
#include "conebeam/geometry_files.hpp"
#include "io/text.hpp"

namespace conebeam::scanners {
namespace {

constexpr Index numbers_per_view = 12;

Vec3 vec3_at(const NumberTable& table, std::size_t i) {
  return {table.numbers[i], table.numbers[i + 1], table.numbers[i + 2]};
}

/// ASTRA's cyl_cone_vec ends each line with the detector's radius.
bool has_radii(const NumberTable& table) { return table.columns == numbers_per_view + 1; }

std::vector<ViewVectors> as_vectors(const NumberTable& table) {
  std::vector<ViewVectors> views;
  for (std::size_t i = 0; i < table.numbers.size(); i += table.columns) {
    views.push_back({vec3_at(table, i), vec3_at(table, i + 3), vec3_at(table, i + 6),
                     vec3_at(table, i + 9), has_radii(table) ? table.numbers[i + 12] : 0});
  }
  return views;
}

std::vector<ProjectionMatrix> as_matrices(const NumberTable& table) {
  const auto row = [&](std::size_t i) {
    return LinearForm{vec3_at(table, i), table.numbers[i + 3]};
  };
  std::vector<ProjectionMatrix> matrices;
  for (std::size_t i = 0; i < table.numbers.size(); i += numbers_per_view) {
    matrices.push_back({row(i), row(i + 4), row(i + 8)});
  }
  return matrices;
}

/// The directions of a detector's columns and rows. A real detector keeps their lengths in all
/// views.
struct Axes {
  Vec3 u;
  Vec3 v;
};

/// How plausible a sequence of axes is for one rigid detector, from worst to best.
enum class DetectorFit { none, translating, turning };

/// Rates the axes. A detector's axes stay perpendicular and keep their lengths, and they turn as it
/// goes round an object. Numbers read in the wrong format fail one of these tests. In laminography
/// a detector may only translate, and its axes then hardly change.
DetectorFit detector_fit(const std::vector<Axes>& views, bool may_translate) {
  const Axes first = views.front();
  const auto alike = [](Vec3 a, Vec3 b) { return std::abs(norm(a) / norm(b) - 1) < 0.1; };
  const auto turned = [](Vec3 a, Vec3 b) { return dot(unit(a), unit(b)) < std::cos(radians(20)); };
  const auto rigid = [&](const Axes& a) {
    return std::abs(dot(unit(a.u), unit(a.v))) < 0.1 && alike(a.u, first.u) && alike(a.v, first.v);
  };
  const auto turning = [&](const Axes& a) { return turned(a.u, first.u) || turned(a.v, first.v); };
  const auto fixed = [&](const Axes& a) {
    return norm(a.u - first.u) + norm(a.v - first.v) < 0.02 * norm(first.u);
  };
  if (!std::ranges::all_of(views, rigid)) return DetectorFit::none;
  if (std::ranges::any_of(views, turning)) return DetectorFit::turning;
  const bool translates = may_translate && views.size() > 2 && std::ranges::all_of(views, fixed);
  return translates ? DetectorFit::translating : DetectorFit::none;
}

DetectorFit fit_as_matrices(const NumberTable& table) {
  std::vector<Axes> axes;
  for (const auto& [column, row, depth] : as_matrices(table)) {
    const Vec3 n = depth.gradient;
    if (n == Vec3{}) {
      axes.push_back({column.gradient / depth.offset, row.gradient / depth.offset});
    } else {  // Their lengths are the focal lengths in pixels.
      axes.push_back({cross(column.gradient, n) / dot(n, n), cross(row.gradient, n) / dot(n, n)});
    }
  }
  return detector_fit(axes, true);
}

DetectorFit fit_as_vectors(const NumberTable& table) {
  std::vector<Axes> axes;
  for (const ViewVectors& view : as_vectors(table))
    axes.push_back({view.column_step, view.row_step});
  // Matrices read as vectors can look like a translating detector. A parallel beam's matrix ends in
  // 0, 0, 1, which reads as a step along z. A cone beam's last column hardly changes either, but it
  // makes one step far longer than the other. Both cases are ruled out here.
  const auto [u, v] = axes.front();
  const bool squarish = norm(u) < 4 * norm(v) && norm(v) < 4 * norm(u);
  return detector_fit(axes, squarish && (v.x != 0 || v.y != 0));
}

/// Tells a parallel beam from a cone beam by the first vector. ASTRA's ray directions have unit
/// length, whereas a source is never within a few pixels of the origin.
GeometryFormat astra_beam(const NumberTable& table) {
  const auto views = as_vectors(table);
  const bool unit_length =
      std::ranges::all_of(views, [](auto& v) { return std::abs(norm(v.source) - 1) < 1e-3; });
  const bool near =
      std::ranges::all_of(views, [](auto& v) { return norm(v.source) < 20 * norm(v.column_step); });
  if (unit_length && near) return GeometryFormat::astra_parallel;
  if (!unit_length && !near) return GeometryFormat::astra_cone;
  throw InputError(
      "the first vector of each line could be a source or a ray; give --geometry-format "
      "astra-cone or astra-parallel");
}

}  // namespace

GeometryFormat view_table_format(const NumberTable& table, std::optional<GeometryFormat> stated) {
  const bool may_be_matrices = !stated || stated == GeometryFormat::matrices;
  if (may_be_matrices && table.columns == 4 && table.rows() % 3 == 0) {
    return GeometryFormat::matrices;
  }
  if (has_radii(table) &&
      (stated == GeometryFormat::astra || stated == GeometryFormat::astra_cone ||
       (!stated && fit_as_vectors(table) != DetectorFit::none))) {
    return GeometryFormat::astra_cone;
  }
  if (table.columns != numbers_per_view) {
    throw InputError(fmt::format(
        "has {} lines of {} numbers; a view takes 12 on one line or, for a matrix, 3 lines of 4{}",
        table.rows(), table.columns,
        has_radii(table) ? ". If the last is the radius of ASTRA's cylindrical detector, give "
                           "--geometry-format astra-cone"
                         : ""));
  }
  if (stated) return stated == GeometryFormat::astra ? astra_beam(table) : *stated;

  const DetectorFit matrices = fit_as_matrices(table);
  const DetectorFit vectors = fit_as_vectors(table);
  if (matrices == vectors) {
    throw InputError(
        "the numbers do not show whether they are matrices or ASTRA vectors; give "
        "--geometry-format matrices, astra-cone or astra-parallel");
  }
  return matrices > vectors ? GeometryFormat::matrices : astra_beam(table);
}

Geometry view_table_geometry(const NumberTable& table, GeometryFormat format, Detector detector,
                             double column_pitch) {
  if (format == GeometryFormat::matrices) {
    return Geometry::from_matrices(detector, as_matrices(table), column_pitch);
  }
  const bool parallel = format == GeometryFormat::astra_parallel;
  std::vector<ViewVectors> vectors = as_vectors(table);
  if (parallel) {
    for (ViewVectors& view : vectors) view.source = unit(view.source);
  }
  return from_vectors(detector, vectors, parallel);
}

}  // namespace conebeam::scanners

namespace conebeam {

std::string to_string(GeometryFormat format) {
  return std::string(split(scanners::geometry_format_names, "|").at(std::size_t(format)));
}

}  // namespace conebeam
