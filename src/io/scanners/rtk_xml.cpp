#include "io/scanners/rtk_xml.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <pugixml.hpp>

#include "io/containers/xml.hpp"
#include "io/scanners/rtk_pose.hpp"
#include "io/text.hpp"

namespace conebeam::scanners {
namespace {

constexpr auto parameters = std::to_array<std::pair<std::string_view, double RtkPose::*>>({
    {"sourcetoisocenterdistance", &RtkPose::source_axis},
    {"sourcetodetectordistance", &RtkPose::source_detector},
    {"gantryangle", &RtkPose::gantry},
    {"angle", &RtkPose::gantry},
    {"outofplaneangle", &RtkPose::out_of_plane},
    {"inplaneangle", &RtkPose::in_plane},
    {"sourceoffsetx", &RtkPose::source_x},
    {"sourceoffsety", &RtkPose::source_y},
    {"projectionoffsetx", &RtkPose::detector_x},
    {"projectionoffsety", &RtkPose::detector_y},
    {"radiuscylindricaldetector", &RtkPose::radius},
});

std::vector<double> numbers_in(pugi::xml_node element, std::size_t count) {
  return concerning(fmt::format("<{}>", element.name()), [&] {
    const auto words = split(element.child_value(), " \t\r\n");
    if (words.size() != count) {
      throw InputError(fmt::format("has {} numbers, not {}", words.size(), count));
    }
    std::vector<double> numbers(count);
    std::ranges::transform(words, numbers.begin(), finite_number);
    return numbers;
  });
}

/// Checks a view's matrix against its parameters. If they differ, one was edited and neither is
/// trusted.
void check_matrix(const std::vector<double>& stated, const RtkPose& pose) {
  constexpr double tolerance = 1e-3;  // This is RTK's own tolerance.
  const auto rows = pose.matrix();
  for (int i = 0; i < 12; ++i) {
    const double expected = i % 4 == 3 ? rows[i / 4].offset : rows[i / 4].gradient[i % 4];
    if (!(std::abs(stated[i] - expected) <= tolerance)) {
      throw InputError(
          fmt::format("<Matrix> has {:.9g} where the parameters give {:.9g}", stated[i], expected));
    }
  }
}

/// Reads one parameter into `pose`. A value also holds for later views, until it is set again.
void read_parameter(pugi::xml_node element, RtkPose& pose) {
  const auto name = local_name(element);
  for (const auto& [known, field] : parameters) {
    if (name == known) pose.*field = numbers_in(element, 1)[0];
  }
}

void check_curve(const RtkPose& pose, const PixelLattice& lattice) {
  if (pose.radius == 0) return;
  if (pose.source_detector == 0) throw InputError("a curved detector needs a cone beam");
  if (pose.radius * pose.source_detector < 0) {
    throw InputError(fmt::format(
        "a radius of {:.6g} mm, with a <SourceToDetectorDistance> of {:.6g} mm, bends the detector "
        "away from the source",
        pose.radius, pose.source_detector));
  }
  if (std::abs(lattice.row_step.x) > 1e-9 * norm(lattice.row_step)) {
    throw InputError(
        "the direction in the images' header turns their columns of pixels off the cylinder's "
        "axis");
  }
}

void read_projection(pugi::xml_node projection, RtkPose& pose) {
  std::vector<double> matrix;
  for (const auto element : projection.children()) {
    if (local_name(element) == "matrix") matrix = numbers_in(element, 12);
    read_parameter(element, pose);
  }
  if (!matrix.empty()) {
    check_matrix(matrix, pose);
  } else if (pose.source_detector == 0 && pose.source_axis == 0) {
    throw InputError("has no <SourceToIsocenterDistance> or <SourceToDetectorDistance>");
  }
}

}  // namespace

std::vector<View> parse_rtk_xml(std::string_view xml, const PixelLattice& lattice, double radius) {
  const pugi::xml_document document = parse_xml(xml);
  const auto root = document.document_element();
  if (local_name(root) != "rtkthreedcirculargeometry") {
    throw InputError("has no <RTKThreeDCircularGeometry>");
  }
  if (const std::string_view version = root.attribute("version").value();
      version != "2" && version != "3") {
    throw InputError("has version " + excerpt(version) + "; RTK's versions 2 and 3 are supported");
  }

  RtkPose pose;
  std::vector<RtkPose> poses;
  for (const auto element : root.children()) {
    if (local_name(element) == "projection") {
      concerning(fmt::format("view {}", poses.size()), [&] { read_projection(element, pose); });
      poses.push_back(pose);
    } else {
      read_parameter(element, pose);
    }
  }
  if (poses.empty()) throw InputError("has no <Projection>");

  std::vector<View> views;
  for (RtkPose& each : poses) {
    // RTK keeps one radius for the whole scan, wherever the file states it.
    each.radius = pose.radius != 0 ? pose.radius : std::copysign(radius, each.source_detector);
    concerning(pose.radius != 0 ? "<RadiusCylindricalDetector>" : "--detector-radius",
               [&] { check_curve(each, lattice); });
    views.push_back(each.view(lattice));
  }
  return views;
}

}  // namespace conebeam::scanners
