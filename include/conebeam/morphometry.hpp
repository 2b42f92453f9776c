#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "conebeam/processor.hpp"

// Measures the shape of one material in a volume: its surface, its pores and the thickness of its
// walls.

namespace conebeam {

/// A closed void within the material.
struct Pore {
  Vec3 center;         ///< The mean position of its voxels, in world mm.
  double volume = 0;   ///< In mm³.
  double surface = 0;  ///< In mm².
  Index voxels = 0;

  /// The diameter of the sphere that has the same volume, in mm.
  [[nodiscard]] double diameter() const { return std::cbrt(6 * volume / std::numbers::pi); }

  /// The surface area of that sphere divided by the pore's own (Wadell, J. Geol. 43, 250, 1935). It
  /// is 1 for a spherical pore.
  [[nodiscard]] double sphericity() const {
    return std::numbers::pi * diameter() * diameter() / surface;
  }
};

/// One piece of a closed mesh that is delivered in order. Vertex numbers run on through all pieces,
/// and a triangle uses only vertices of its own piece and of the piece before. Seen from outside,
/// each triangle runs counter-clockwise.
struct MeshPiece {
  std::vector<std::array<float, 3>> vertices;  ///< In world mm.
  std::vector<std::array<std::uint32_t, 3>> triangles;
};

struct MorphometryOptions {
  /// Voxels that reach this value are material. Default: halfway between the histogram's two peaks.
  std::optional<double> threshold;
  /// Pores and specks of material that have fewer voxels than this are taken for noise.
  Index smallest = 8;
  /// Receives the local thickness in mm, which is 0 outside the material.
  std::optional<VolumeTarget> thickness;
  /// Receives the surface mesh, piece by piece.
  std::function<void(const MeshPiece&)> mesh;
  /// Where temporary files go. Default: the system's temporary folder.
  std::optional<std::filesystem::path> scratch;
};

/// Lengths are in mm, areas in mm² and volumes in mm³.
struct Morphometry {
  double threshold = 0;
  /// The histogram's peaks for the background and the material, if they gave the threshold.
  std::optional<Interval> peaks;
  double volume = 0;        ///< The volume of the material, without its pores.
  double surface = 0;       ///< The area of the whole closed mesh, pores included.
  double cut = 0;           ///< The part of that area where the volume's faces cut the material.
  std::vector<Pore> pores;  ///< The largest comes first.
  double porosity = 0;      ///< The pores' volume over that of material and pores together.
  /// The local thickness is the diameter of the largest sphere that fits in the material and holds
  /// a given voxel. These are its mean, deviation and maximum over the material's voxels.
  double thickness = 0;
  double thickness_deviation = 0;
  double greatest_thickness = 0;
  /// For each slice, take the circle with the same area as the slice's largest outline encloses.
  /// This is the median diameter of those circles, over the slices that hold material.
  double outer_diameter = 0;
  WorldBox bounds;  ///< The smallest box that holds the surface.
  std::vector<std::string> notes;
};

/// Measures a volume, on the host. Data that do not fit the processor's budget go to temporary
/// files. Without a threshold, fewer than two materials throw InputError, and more than two are a
/// doubt.
Morphometry measure(const VolumeSource& volume, const MorphometryOptions& options = {},
                    const Processor& processor = Processor());

/// The text of `conebeam measure --json`.
std::string to_json(const Morphometry& found);

}  // namespace conebeam
