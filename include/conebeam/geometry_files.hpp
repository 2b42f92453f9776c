#pragma once

#include <array>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "conebeam/geometry.hpp"
#include "conebeam/images.hpp"
#include "conebeam/types.hpp"

// Converts geometries to and from the formats of other programs. docs/rtk.md describes them.

namespace conebeam {

/// One view of ASTRA's cone_vec, cyl_cone_vec or parallel3d_vec.
struct ViewVectors {
  Vec3 source;       ///< The source or, for a parallel beam, the direction of the rays.
  Vec3 center;       ///< The middle of the detector.
  Vec3 column_step;  ///< For a curved detector, this is the tangent at its middle.
  Vec3 row_step;
  double radius = 0;  ///< The radius of a cylindrical detector, or 0 for a flat one.
};

std::vector<ViewVectors> to_vectors(const Geometry& geometry);
Geometry from_vectors(Detector detector, std::span<const ViewVectors> vectors,
                      bool parallel = false);

/// Returns each view's matrix from mm to pixels. Throws InputError for a curved detector, which no
/// matrix describes.
std::vector<ProjectionMatrix> to_matrices(const Geometry& geometry);

/// Returns text with one line for each view, which holds its matrix row by row.
std::string to_matrix_table(const Geometry& geometry);

/// Returns text with one line for each view, in the form of ASTRA's cone_vec, cyl_cone_vec or
/// parallel3d_vec.
std::string to_astra_table(const Geometry& geometry);

/// A geometry as RTK's XML, together with the facts that the XML cannot hold.
struct RtkGeometry {
  std::string xml;
  /// The pixel spacing that the images' header must state, with their rows in stored order.
  std::array<double, 2> spacing{};
  /// The origin that the header must state, which centres the images.
  std::array<double, 2> image_origin{};
  /// The x, y and z axes of the file's frame, expressed in the geometry's frame. They may differ
  /// because RTK's FDK needs an orbit about y, with columns that grow the way the gantry turns.
  std::array<Vec3, 3> axes{};
  Vec3 origin;  ///< The origin of the file's frame, in the geometry's frame.
};

/// Throws InputError, naming the view, for what RTK cannot describe: skewed detector axes, a pitch
/// or a radius that varies, or parallel rays that meet the detector at a slant.
RtkGeometry to_rtk(const Geometry& geometry);

/// Reads RTK's XML. The header in `images` places the pixels on the detector. If it states no
/// spacing or origin, pixels are 1 mm and the first is at the origin, as in ITK.
Geometry read_rtk_geometry(const std::filesystem::path& path, const ImageInfo& images);

}  // namespace conebeam
