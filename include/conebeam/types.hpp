#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>

namespace conebeam {

/// The type of counts and positions in stacks and volumes, which can exceed 32 bits.
using Index = std::int64_t;

/// Sizes are x first: {x, y, z} or {columns, rows, views}.
using Size3 = std::array<Index, 3>;

/// Input past these limits is refused.
inline constexpr Index max_image_side = Index{1} << 16;    ///< Pixels or voxels along one axis.
inline constexpr Index max_image_pixels = Index{1} << 30;  ///< In one view or slice.
inline constexpr Index max_views = Index{1} << 20;
/// The least and the greatest length, in mm. These limits keep products of lengths within the range
/// of a float.
inline constexpr double min_length = 1e-9;
inline constexpr double max_length = 1e12;

/// The indices from `begin` up to, but not including, `end`.
struct Range {
  Index begin = 0;
  Index end = 0;

  [[nodiscard]] constexpr Index size() const { return end - begin; }
  [[nodiscard]] constexpr bool empty() const { return end <= begin; }
  friend constexpr bool operator==(Range, Range) = default;
};

/// A point or direction.
struct Vec3 {
  double x = 0;
  double y = 0;
  double z = 0;

  constexpr double operator[](int axis) const { return axis == 0 ? x : axis == 1 ? y : z; }
  friend constexpr bool operator==(Vec3, Vec3) = default;
};

constexpr Vec3 operator+(Vec3 a, Vec3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
constexpr Vec3 operator-(Vec3 a, Vec3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
constexpr Vec3 operator-(Vec3 a) { return {-a.x, -a.y, -a.z}; }
constexpr Vec3 operator*(double s, Vec3 a) { return {s * a.x, s * a.y, s * a.z}; }
constexpr Vec3 operator/(Vec3 a, double s) { return {a.x / s, a.y / s, a.z / s}; }
constexpr double dot(Vec3 a, Vec3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
constexpr Vec3 cross(Vec3 a, Vec3 b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}
inline double norm(Vec3 a) { return std::sqrt(dot(a, a)); }
inline Vec3 unit(Vec3 a) { return a / norm(a); }
inline bool is_finite(Vec3 a) {
  return std::isfinite(a.x) && std::isfinite(a.y) && std::isfinite(a.z);
}

constexpr double radians(double angle) { return angle * (std::numbers::pi / 180); }
constexpr double degrees(double angle) { return angle * (180 / std::numbers::pi); }

}  // namespace conebeam
