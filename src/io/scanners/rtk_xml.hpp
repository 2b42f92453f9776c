#pragma once

#include <string_view>
#include <vector>

#include "conebeam/geometry.hpp"

namespace conebeam::scanners {

/// Where an image's pixels lie on RTK's detector, which the XML leaves to the image. In each
/// vector, x and y are RTK's u and v in mm.
struct PixelLattice {
  Vec3 origin;
  Vec3 column_step{1, 0, 0};
  Vec3 row_step{0, 1, 0};
};

/// Parses the views of an RTKThreeDCircularGeometry of version 2 or 3, in RTK's world frame.
/// `radius` is used if the file has no <RadiusCylindricalDetector>.
std::vector<View> parse_rtk_xml(std::string_view xml, const PixelLattice& lattice,
                                double radius = 0);

}  // namespace conebeam::scanners
