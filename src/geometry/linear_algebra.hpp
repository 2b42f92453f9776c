#pragma once

// Inverses and rotations of Vec3s. Eigen computes them, and stays out of this header.

#include <array>

#include "conebeam/types.hpp"

namespace conebeam {

/// The three vectors whose dot products with any v are its coordinates in the basis a, b, c. They
/// are the rows of the inverse of the matrix whose columns are a, b and c.
std::array<Vec3, 3> dual_basis(Vec3 a, Vec3 b, Vec3 c);

/// Rotates v about a unit axis by an angle in degrees, following the right-hand rule.
Vec3 rotated(Vec3 v, Vec3 axis, double angle);

/// A rotation, as a quaternion of unit length.
struct Quaternion {
  double real = 1;
  Vec3 vector;
};

Vec3 rotated(Vec3 v, const Quaternion& rotation);

/// The rotation that takes the world's axes to these, which must be orthonormal and right-handed.
/// Its real part is not negative.
Quaternion rotation_to(const std::array<Vec3, 3>& axes);

}  // namespace conebeam
