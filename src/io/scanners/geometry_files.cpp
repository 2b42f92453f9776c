// Converts a geometry to RTK's XML, ASTRA's vectors or a table of matrices, and reads RTK's XML.

#include "conebeam/geometry_files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "conebeam/orbit.hpp"
#include "geometry/curved.hpp"
#include "io/scanners/rtk_pose.hpp"
#include "io/text.hpp"

namespace conebeam {
namespace {

using scanners::RtkPose;

/// A departure from RTK's model is ignored if it moves no pixel by more than this many pixels.
constexpr double negligible_shift = 0.01;

std::string text_of(Vec3 v) { return fmt::format("{} {} {}", v.x, v.y, v.z); }
std::string text_of(const LinearForm& f) {
  return fmt::format("{} {}", text_of(f.gradient), f.offset);
}

Vec3 middle_of(const View& view, Detector detector) {
  return view.pixel(detector.middle_column(), detector.middle_row());
}

/// Chooses RTK's frame, whose y is the rotation axis. A world axis within 2° of it is used as it
/// is.
void choose_frame(const Geometry& geometry, RtkGeometry& rtk) {
  const Orbit orbit = analyse_orbit(geometry);
  if (orbit.sideways) {
    throw InputError(
        "the rotation axis runs along the image's rows, which RTK cannot filter: turn the images "
        "with --rotate");
  }
  const auto world = Grid().axes;
  const auto nearest =
      std::ranges::max_element(world, {}, [&](Vec3 e) { return dot(e, orbit.axis); });
  Vec3 y = dot(*nearest, orbit.axis) > std::cos(radians(2)) ? *nearest : orbit.axis;
  // RTK's short-scan weights assume that columns grow in the direction of the gantry angle.
  const View& first = geometry.views().front();
  if (dot(first.column_step, cross(first.normal(), y)) < 0) y = -y;
  const Vec3 x = unit(cross(y, world.at((nearest - world.begin() + 1) % 3)));
  rtk.axes = {x, y, cross(x, y)};
  const bool off_axis = norm(cross(orbit.center, orbit.axis)) > 0.01 * orbit.source_axis;
  if (off_axis && !geometry.parallel()) rtk.origin = orbit.center;
}

void check_fits_rtk(const View& view, Detector detector, std::array<double, 2> spacing) {
  const double reach = 0.5 * double(std::max(detector.columns, detector.rows));
  const double skew = dot(unit(view.column_step), unit(view.row_step));
  if (std::abs(skew) * reach > negligible_shift) {
    throw InputError(fmt::format("the detector's axes are skewed by {:.3g} degrees",
                                 degrees(std::asin(std::abs(skew)))));
  }
  const std::array pitch{norm(view.column_step), norm(view.row_step)};
  for (int a = 0; a < 2; ++a) {
    if (std::abs(pitch[a] / spacing[a] - 1) * reach > negligible_shift) {
      throw InputError(fmt::format("the pitch is {:.6g} mm, but {:.6g} mm in view 0",
                                   fmt::join(pitch, " x "), fmt::join(spacing, " x ")));
    }
  }
  if (view.parallel && norm(cross(unit(view.source), view.normal())) * reach > negligible_shift) {
    throw InputError("the parallel rays meet the detector at a slant");
  }
}

/// RTK's cylinder touches the view's plane at the foot of the perpendicular from its origin.
View unrolled_as_in_rtk(const View& view, Vec3 origin) {
  if (!view.curved()) return view;
  const auto fits = [&](const View& v) {
    const double miss = dot(v.pixel(touching_column(v), 0) - origin, unit(v.column_step));
    return std::abs(miss) <= negligible_shift * norm(v.column_step);
  };
  if (fits(view)) return view;
  const View turned = unrolled_at(view, column_behind(view, origin));
  if (fits(turned) && dot(turned.normal(), view.normal()) > std::cos(radians(45))) return turned;
  throw InputError("the centre of the detector's cylinder lies beside the rotation axis");
}

/// RTK keeps one radius for the whole scan.
void check_radius(const RtkPose& pose, const RtkPose& first) {
  if (std::abs(pose.radius - first.radius) > 1e-6 * std::abs(first.radius)) {
    throw InputError(fmt::format("the detector's radius is {:.9g} mm, but {:.9g} mm in view 0",
                                 pose.radius, first.radius));
  }
}

/// Converts a view to RTK's parameters. A mirrored detector's normal points away from the source,
/// which makes both distances and the radius negative.
RtkPose pose_of(const View& view, Detector detector, const RtkGeometry& rtk) {
  const auto turned = [&](Vec3 v) {
    return Vec3{dot(rtk.axes[0], v), dot(rtk.axes[1], v), dot(rtk.axes[2], v)};
  };
  const Vec3 u = turned(unit(view.column_step));
  const Vec3 n = unit(cross(u, turned(view.row_step)));
  const Vec3 v = cross(n, u);
  const Vec3 middle = turned(middle_of(view, detector) - rtk.origin);
  RtkPose pose{.gantry = degrees(std::atan2(n.x, n.z)),
               .out_of_plane = degrees(std::atan2(-n.y, std::hypot(n.x, n.z))),
               .in_plane = degrees(std::atan2(u.y, v.y)),
               .detector_x = dot(u, middle),
               .detector_y = dot(v, middle)};
  if (view.parallel) {
    // RTK's projectors start parallel rays this far out, which must clear the object.
    pose.source_axis = 2 * norm(view.pixel(0, 0) - middle_of(view, detector)) + 2 * norm(middle);
    return pose;
  }
  const Vec3 source = turned(view.source - rtk.origin);
  pose.source_axis = dot(n, source);
  pose.source_detector = dot(n, source - middle);
  pose.source_x = dot(u, source);
  pose.source_y = dot(v, source);
  pose.radius = std::copysign(view.curve.radius, pose.source_detector);
  return pose;
}

std::string xml_of(const RtkPose& pose) {
  std::string xml = "  <Projection>\n";
  for (const auto& [name, value] : {std::pair{"GantryAngle", pose.gantry},
                                    {"SourceToIsocenterDistance", pose.source_axis},
                                    {"SourceToDetectorDistance", pose.source_detector},
                                    {"SourceOffsetX", pose.source_x},
                                    {"SourceOffsetY", pose.source_y},
                                    {"ProjectionOffsetX", pose.detector_x},
                                    {"ProjectionOffsetY", pose.detector_y},
                                    {"InPlaneAngle", pose.in_plane},
                                    {"OutOfPlaneAngle", pose.out_of_plane}}) {
    xml += fmt::format("    <{0}>{1}</{0}>\n", name, value);
  }
  xml += "    <Matrix>\n";
  for (const LinearForm& row : pose.matrix()) xml += fmt::format("      {}\n", text_of(row));
  return xml + "    </Matrix>\n  </Projection>\n";
}

}  // namespace

std::string to_matrix_table(const Geometry& geometry) {
  std::string table;
  for (const auto& [column, row, depth] : to_matrices(geometry)) {
    table += fmt::format("{} {} {}\n", text_of(column), text_of(row), text_of(depth));
  }
  return table;
}

std::string to_astra_table(const Geometry& geometry) {
  std::string table;
  for (const auto& [source, center, column_step, row_step, radius] : to_vectors(geometry)) {
    table += fmt::format("{} {} {} {}", text_of(source), text_of(center), text_of(column_step),
                         text_of(row_step));
    table += geometry.curved() ? fmt::format(" {}\n", radius) : "\n";
  }
  return table;
}

RtkGeometry to_rtk(const Geometry& geometry) {
  const Detector detector = geometry.detector();
  const View& first = geometry.views().front();
  RtkGeometry rtk{.xml =
                      "<?xml version=\"1.0\"?>\n<!DOCTYPE RTKGEOMETRY>\n"
                      "<RTKThreeDCircularGeometry version=\"3\">\n",
                  .spacing = {norm(first.column_step), norm(first.row_step)}};
  rtk.image_origin = {-detector.middle_column() * rtk.spacing[0],
                      -detector.middle_row() * rtk.spacing[1]};
  choose_frame(geometry, rtk);
  std::vector<RtkPose> poses;
  for (const View& view : geometry.views()) {
    concerning(fmt::format("RTK's XML cannot describe view {}", poses.size()), [&] {
      check_fits_rtk(view, detector, rtk.spacing);
      poses.push_back(pose_of(unrolled_as_in_rtk(view, rtk.origin), detector, rtk));
      check_radius(poses.back(), poses.front());
    });
  }
  if (geometry.curved()) {
    rtk.xml += fmt::format("  <{0}>{1}</{0}>\n", "RadiusCylindricalDetector", poses[0].radius);
  }
  for (const RtkPose& pose : poses) rtk.xml += xml_of(pose);
  rtk.xml += "</RTKThreeDCircularGeometry>\n";
  return rtk;
}

Geometry read_rtk_geometry(const std::filesystem::path& path, const ImageInfo& images) {
  const Vec3 spacing = images.spacing.value_or(Vec3{1, 1, 1});
  const scanners::PixelLattice lattice{images.origin.value_or(Vec3{}), spacing.x * images.axes[0],
                                       spacing.y * images.axes[1]};
  if (lattice.column_step.z != 0 || lattice.row_step.z != 0) {
    throw InputError(
        "the images' direction takes their rows or columns out of the detector's plane");
  }
  return concerning(path.string(), [&] {
    return Geometry({images.size[0], images.size[1]},
                    scanners::parse_rtk_xml(read_bytes(path, max_list_bytes), lattice));
  });
}

}  // namespace conebeam
