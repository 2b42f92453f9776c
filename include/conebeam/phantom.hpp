#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "conebeam/geometry.hpp"
#include "conebeam/scan.hpp"
#include "conebeam/types.hpp"

namespace conebeam {

struct Ellipsoid {
  Vec3 center;
  Vec3 radii;
  double attenuation = 0;  ///< In 1/mm, added to that of any ellipsoid it overlaps.
  double angle = 0;        ///< The rotation about z, in degrees, from +x towards +y.
};

constexpr Ellipsoid ball(Vec3 center, double radius, double attenuation) {
  return {center, {radius, radius, radius}, attenuation};
}

/// An object whose line integrals are known exactly.
struct Phantom {
  std::vector<Ellipsoid> ellipsoids;

  /// The 3D Shepp-Logan head, within `radius` mm of the origin. Its brain is about 0.02 /mm.
  static Phantom shepp_logan(double radius);

  /// A body of 0.02 /mm with marks that have no symmetry, so any mirroring or rotation shows.
  static Phantom asymmetric(double radius);

  [[nodiscard]] double attenuation_at(Vec3 point) const;

  /// The integral along the whole line through `point`.
  [[nodiscard]] double line_integral(Vec3 point, Vec3 direction) const;
};

/// Photon noise. A pixel's noise depends only on the seed and on its view, row and column.
struct Noise {
  double photons = 0;  ///< The photons per pixel in the open beam. 0 gives no noise.
  std::uint64_t seed = 0;
};

/// Returns a scan of float32 line integrals through the pixel centres. They are computed as they
/// are read.
Scan simulate(const Phantom& phantom, const Geometry& geometry, Noise noise = {});

}  // namespace conebeam
