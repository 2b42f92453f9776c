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

/// The affine map p ↦ (rows[0](p), rows[1](p), rows[2](p)).
struct Affine {
  std::array<LinearForm, 3> rows{{{{1, 0, 0}}, {{0, 1, 0}}, {{0, 0, 1}}}};

  constexpr Vec3 operator()(Vec3 p) const { return {rows[0](p), rows[1](p), rows[2](p)}; }
};

/// Maps a point p of the fixed volume to affine(p + u(p)) in the moving volume, as in ITK.
struct Transform {
  Affine affine;
  /// The grid of the control points of u, which is a cubic B-spline. u is 0 wherever any of the 4³
  /// control points that it needs lies outside this grid.
  Grid lattice;
  std::vector<float> coefficients;  ///< [component][z][y][x], in mm. Empty if there is no u.
  std::optional<Grid> fixed;        ///< The grid of the fixed volume.
  std::optional<Grid> moving;       ///< The grid of the moving volume.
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

/// The models of the transform. The search for each starts from the result of the one before.
enum class Model { rigid, affine, bspline };

struct RegistrationOptions {
  Model model = Model::bspline;  ///< The last model to be fitted.
  /// The spacing of the finest control points, in mm. Default: a 48th of the fixed volume's longest
  /// side, or three voxels if that is more.
  std::optional<double> spacing;
  /// A factor on the penalties for deformation. The default suits volumes of any size.
  double bending = 1;
  /// Starts with the centres of the volumes together, which lets volumes that lie far apart be
  /// registered.
  bool align_centers = false;
  /// Only points where the masks are not 0 are compared. The masks may be on any grids.
  std::optional<VolumeSource> fixed_mask;
  std::optional<VolumeSource> moving_mask;
  /// The transform that the search starts from. If it has a B-spline, its affine map is kept and
  /// the B-spline is refined.
  std::optional<Transform> start;
};

/// How the likeness of two volumes is measured.
enum class Similarity { mutual_information, local_correlation };

/// One level of the search, which runs from coarse to fine.
struct Level {
  Model model = Model::rigid;
  Index samples = 0;
  Index evaluations = 0;
  double information = 0;  ///< The mutual information at the end of the level, in nats.
  Similarity similarity = Similarity::mutual_information;  ///< The measure that was maximised.
};

struct Registration {
  Transform transform;
  /// The least Jacobian determinant over the fixed grid. At 0 or below, the transform folds.
  double least_jacobian = 0;
  std::string device;
  std::vector<Level> levels;
  std::vector<Diagnostic> warnings;
  std::vector<std::string> notes;  ///< Which scanned fields were found, and which measure was used.
};

/// Finds the transform from the fixed volume to the moving one. It maximises their local
/// correlation if their contrasts are alike, and otherwise their mutual information. Both volumes
/// are held in the device's memory. The fill value around a scanner's field of view is ignored.
/// Throws InputError if the volumes do not overlap, or if one is constant or is not finite within
/// its field of view.
Registration register_volumes(const VolumeSource& fixed, const VolumeSource& moving,
                              const RegistrationOptions& options = {},
                              const Processor& processor = Processor());

struct WarpOptions {
  bool labels = false;  ///< Takes the nearest voxel, instead of interpolating linearly.
  /// The value for points beyond the input, and for any NaN that fills the input around its field
  /// of view.
  float outside = 0;
  /// Applies the inverse transform, to map a volume from the fixed space into the moving one. A
  /// transform that folds has no inverse, so the result is then in doubt.
  bool inverse = false;
};

/// Gives each voxel of `grid` the moving volume's value at the voxel's transformed position.
void warp(const VolumeSource& moving, const Transform& transform, const Grid& grid,
          const VolumeTarget& out, const WarpOptions& options = {},
          const Processor& processor = Processor());

/// Returns the vector in mm from each voxel to its transformed position, as [component][z][y][x].
std::vector<float> displacement_field(const Transform& transform, const Grid& grid,
                                      const Processor& processor = Processor());

/// Writes the Jacobian determinant at each voxel of a grid: the volume of a small part in the
/// moving volume, over its volume in the fixed one.
void jacobian_determinant(const Transform& transform, const Grid& grid, const VolumeTarget& out,
                          const Processor& processor = Processor());

/// Maps points of the moving volume to the fixed one. If the transform folds, the result is in
/// doubt. Throws InputError if no point of the fixed volume maps to one of the points.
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
