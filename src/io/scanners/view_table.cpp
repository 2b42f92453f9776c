#include "io/scanners/view_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "conebeam/error.hpp"
#include "io/text.hpp"

namespace conebeam::scanners {
namespace {

constexpr Index numbers_per_view = 12;

/// One line of ASTRA's cone_vec or parallel3d_vec.
struct AstraView {
  Vec3 source;  ///< For a parallel beam, the direction of the rays.
  Vec3 center;  ///< Of the detector.
  Vec3 column_step;
  Vec3 row_step;
};

Vec3 vec3_at(const NumberTable& table, std::size_t i) {
  return {table.numbers[i], table.numbers[i + 1], table.numbers[i + 2]};
}

std::vector<AstraView> as_vectors(const NumberTable& table) {
  std::vector<AstraView> views;
  for (std::size_t i = 0; i < table.numbers.size(); i += numbers_per_view) {
    views.push_back(
        {vec3_at(table, i), vec3_at(table, i + 3), vec3_at(table, i + 6), vec3_at(table, i + 9)});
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

/// The directions of a detector's columns and rows, with lengths that a real one keeps.
struct Axes {
  Vec3 u;
  Vec3 v;
};

/// Whether these could be one detector's axes as it goes round an object: they stay square and
/// keep their lengths, and they turn. Numbers read in the wrong format fail one or the other.
bool rigid_and_turning(const std::vector<Axes>& views) {
  const Axes first = views.front();
  const auto alike = [](Vec3 a, Vec3 b) { return std::abs(norm(a) / norm(b) - 1) < 0.1; };
  const auto turned = [](Vec3 a, Vec3 b) { return dot(unit(a), unit(b)) < std::cos(radians(20)); };
  const auto rigid = [&](const Axes& a) {
    return std::abs(dot(unit(a.u), unit(a.v))) < 0.1 && alike(a.u, first.u) && alike(a.v, first.v);
  };
  const auto turning = [&](const Axes& a) { return turned(a.u, first.u) || turned(a.v, first.v); };
  return std::ranges::all_of(views, rigid) && std::ranges::any_of(views, turning);
}

bool fits_matrices(const NumberTable& table) {
  std::vector<Axes> axes;
  for (const auto& [column, row, depth] : as_matrices(table)) {
    const Vec3 n = depth.gradient;
    if (n == Vec3{}) {
      axes.push_back({column.gradient / depth.offset, row.gradient / depth.offset});
    } else {  // Their lengths are the focal lengths in pixels.
      axes.push_back({cross(column.gradient, n) / dot(n, n), cross(row.gradient, n) / dot(n, n)});
    }
  }
  return rigid_and_turning(axes);
}

bool fits_vectors(const NumberTable& table) {
  std::vector<Axes> axes;
  for (const AstraView& view : as_vectors(table)) axes.push_back({view.column_step, view.row_step});
  return rigid_and_turning(axes);
}

/// ASTRA's rays are unit vectors, and no source is within a few pixels of the origin.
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
  if (table.columns != numbers_per_view) {
    throw InputError(fmt::format(
        "has {} lines of {} numbers; a view takes 12 on one line or, for a matrix, 3 lines of 4{}",
        table.rows(), table.columns,
        table.columns == 13 ? " (ASTRA's cylindrical detector is not supported)" : ""));
  }
  if (stated) return stated == GeometryFormat::astra ? astra_beam(table) : *stated;

  const bool matrices = fits_matrices(table);
  if (matrices == fits_vectors(table)) {
    throw InputError(
        "the numbers do not show whether they are matrices or ASTRA vectors; give "
        "--geometry-format matrices, astra-cone or astra-parallel");
  }
  return matrices ? GeometryFormat::matrices : astra_beam(table);
}

Geometry view_table_geometry(const NumberTable& table, GeometryFormat format, Detector detector,
                             double column_pitch) {
  if (format == GeometryFormat::matrices) {
    return Geometry::from_matrices(detector, as_matrices(table), column_pitch);
  }
  const bool parallel = format == GeometryFormat::astra_parallel;
  std::vector<View> views;
  for (const auto& [source, center, column_step, row_step] : as_vectors(table)) {
    views.push_back({.source = parallel ? -unit(source) : source,
                     .parallel = parallel,
                     .first_pixel = center - detector.middle_column() * column_step -
                                    detector.middle_row() * row_step,
                     .column_step = column_step,
                     .row_step = row_step});
  }
  return {detector, std::move(views)};
}

}  // namespace conebeam::scanners

namespace conebeam {

std::string to_string(GeometryFormat format) {
  return std::string(split(scanners::geometry_format_names, "|").at(std::size_t(format)));
}

}  // namespace conebeam
