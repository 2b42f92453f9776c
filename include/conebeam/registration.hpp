#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "conebeam/diagnostic.hpp"
#include "conebeam/pose.hpp"
#include "conebeam/processor.hpp"

namespace conebeam {

/// p ↦ (rows[0](p), rows[1](p), rows[2](p))
struct Affine {
  std::array<LinearForm, 3> rows{{{{1, 0, 0}}, {{0, 1, 0}}, {{0, 0, 1}}}};

  constexpr Vec3 operator()(Vec3 p) const { return {rows[0](p), rows[1](p), rows[2](p)}; }
};

/// Takes a point p of the fixed volume to affine(p + u(p)) in the moving one, as in ITK.
struct Transform {
  Affine affine;
  /// The control points of u, a cubic B-spline. It is 0 where it lacks any of the 4³ that it needs.
  Grid lattice;
  std::vector<float> coefficients;  ///< [component][z][y][x], in mm. Empty if there is no u.
  std::optional<Grid> fixed;        ///< The grid that it was found on.
  std::optional<Grid> moving;       ///< The grid of the other volume.
  /// The frames of reference of the two volumes, if they were DICOM series.
  PatientFrame fixed_frame{};
  PatientFrame moving_frame{};

  [[nodiscard]] Vec3 operator()(Vec3 point) const;
};

/// A rigid transform as a user would state it. The point p of the fixed volume lies at
/// R (p − center) + center + shift in the moving one, with the rotation R of a Pose.
struct RigidMotion {
  Vec3 center;  ///< The middle of the fixed volume or, if its grid is unknown, the origin.
  Pose pose;
};

/// Returns nothing if the transform stretches, mirrors or bends.
std::optional<RigidMotion> rigid_motion(const Transform& transform);

/// Each starts from the one before.
enum class Model { rigid, affine, bspline };

struct RegistrationOptions {
  Model model = Model::bspline;  ///< The last.
  /// Of the finest control points, in mm. Default: a 48th of the fixed volume's longest side, or
  /// three voxels if that is more.
  std::optional<double> spacing;
  double bending = 1;  ///< A factor on the penalties, which suit any size of volume.
  /// Start with the volumes' middles together, and so take volumes that lie apart.
  bool align_centers = false;
  /// Only points where these are not 0 count. They may be on any grids.
  std::optional<VolumeSource> fixed_mask;
  std::optional<VolumeSource> moving_mask;
  /// Where the search starts. If it has a B-spline, its affine map is kept and that is refined.
  std::optional<Transform> start;
};

/// How the likeness of two volumes is measured.
enum class Similarity { mutual_information, local_correlation };

/// One step from coarse to fine.
struct Level {
  Model model = Model::rigid;
  Index samples = 0;
  Index evaluations = 0;
  double information = 0;  ///< The mutual information that it ended with, in nats.
  Similarity similarity = Similarity::mutual_information;  ///< What it maximised.
};

struct Registration {
  Transform transform;
  double least_jacobian = 0;  ///< Over the fixed grid. At 0 or below, the transform folds.
  std::string device;
  std::vector<Level> levels;
  std::vector<Diagnostic> warnings;
  std::vector<std::string> notes;  ///< Which scanned fields were found, and which measure was used.
};

/// Maximises the local correlation of volumes whose contrasts are alike, and otherwise their mutual
/// information, with both in the device's memory. The fill around a scanned field is left out.
/// Throws InputError if they do not overlap, or one is constant or is not finite within its field.
Registration register_volumes(const VolumeSource& fixed, const VolumeSource& moving,
                              const RegistrationOptions& options = {},
                              const Processor& processor = Processor());

struct WarpOptions {
  bool labels = false;  ///< Take the nearest voxel, in place of interpolating linearly.
  float outside = 0;    ///< For points beyond the input, and for a fill of NaN around its field.
  /// Take a volume that lies as the fixed one did to the moving one. A transform that folds is a
  /// doubt, since it has no inverse.
  bool inverse = false;
};

/// Gives each voxel of a grid the moving volume's value at its transformed place.
void warp(const VolumeSource& moving, const Transform& transform, const Grid& grid,
          const VolumeTarget& out, const WarpOptions& options = {},
          const Processor& processor = Processor());

/// [component][z][y][x]: the vector in mm from each voxel to its transformed place.
std::vector<float> displacement_field(const Transform& transform, const Grid& grid,
                                      const Processor& processor = Processor());

/// Writes the Jacobian determinant at each voxel of a grid: the volume of a small part in the
/// moving volume, over its volume in the fixed one.
void jacobian_determinant(const Transform& transform, const Grid& grid, const VolumeTarget& out,
                          const Processor& processor = Processor());

/// Takes points of the moving volume to the fixed one. A transform that folds is a doubt. Throws
/// InputError if there is a point to which the transform takes none.
std::vector<Vec3> inverse_points(const Transform& transform, std::span<const Vec3> points,
                                 const Processor& processor = Processor());

/// The text of ITK's .tfm, with the two grids in comments.
std::string to_itk_text(const Transform& transform);

/// The bytes of a DICOM Spatial Registration object, which files a rigid transform under the
/// patient and study of the fixed series. Throws InputError unless both volumes are DICOM series.
std::string to_spatial_registration(const Transform& transform, const ImageStack& fixed,
                                    const ImageStack& moving);

/// Reads ITK's text: an affine transform, a cubic B-spline, or the two in that order.
Transform read_transform(const std::filesystem::path& path);

/// Reads a table with x, y and z in mm on each line, or elastix's list of points.
std::vector<Vec3> read_points(const std::filesystem::path& path);

}  // namespace conebeam
