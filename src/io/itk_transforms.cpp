// Each of ITK's linear transforms is p ↦ M (p − c) + c + t, with a matrix M, a centre c and a
// translation t. The kinds differ in how their parameters give these.

#include "io/itk_transforms.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "geometry/linear_algebra.hpp"
#include "io/images/placement.hpp"
#include "io/text.hpp"

namespace conebeam {
namespace {

using Numbers = std::span<const double>;

Vec3 three_at(Numbers numbers, Index first) {
  return {numbers[first], numbers[first + 1], numbers[first + 2]};
}

/// Builds the matrix of a linear function by applying the function to the three unit vectors.
Affine linear_map(const auto& apply) {
  const Vec3 x = apply(Vec3{1, 0, 0});
  const Vec3 y = apply(Vec3{0, 1, 0});
  const Vec3 z = apply(Vec3{0, 0, 1});
  Affine map;
  for (int i = 0; i < 3; ++i) map.rows[i] = {{x[i], y[i], z[i]}};
  return map;
}

/// Applies a map's matrix to a vector, without the map's offset.
Vec3 mapped_vector(const Affine& map, Vec3 v) {
  return {dot(map.rows[0].gradient, v), dot(map.rows[1].gradient, v), dot(map.rows[2].gradient, v)};
}

Affine with_offset(Affine map, Vec3 offset) {
  for (int i = 0; i < 3; ++i) map.rows[i].offset = offset[i];
  return map;
}

/// p ↦ outer(inner(p))
Affine composed(const Affine& outer, const Affine& inner) {
  const auto both = [&](Vec3 v) { return mapped_vector(outer, mapped_vector(inner, v)); };
  return with_offset(linear_map(both), outer(inner({})));
}

/// A versor is the vector part of a unit quaternion, whose real part is not negative.
Vec3 by_versor(Numbers p, Vec3 v) {
  const Vec3 vector = three_at(p, 0);
  const double squared = dot(vector, vector);
  if (squared > 1.001) throw InputError("its versor is longer than 1, so it is no rotation");
  return rotated(
      v, squared < 1 ? Quaternion{std::sqrt(1 - squared), vector} : Quaternion{0, unit(vector)});
}

/// M = Rz Rx Ry, or Rz Ry Rx if a fourth fixed parameter is set. The angles are in radians.
Vec3 by_euler_angles(const ItkTransform& part, Vec3 v) {
  const bool zyx = part.fixed.size() > 3 && part.fixed[3] != 0;
  for (const int a : {zyx ? 0 : 1, zyx ? 1 : 0, 2}) {
    v = rotated(v, Grid().axes[a], degrees(part.parameters[a]));
  }
  return v;
}

Vec3 by_matrix(const ItkTransform& part, Vec3 v) {
  const Numbers p = part.parameters;
  return {dot(three_at(p, 0), v), dot(three_at(p, 3), v), dot(three_at(p, 6), v)};
}

Vec3 stretched(Vec3 scales, Vec3 v) { return {scales.x * v.x, scales.y * v.y, scales.z * v.z}; }

/// M = R + S − I. ITK adds the scales to the rotation's diagonal, and does not multiply by them.
Vec3 by_scale_versor(const ItkTransform& part, Vec3 v) {
  return by_versor(part.parameters, v) + stretched(three_at(part.parameters, 6), v) - v;
}

/// M = R + S − I + K, where K holds six skews off the diagonal, row by row.
Vec3 by_scale_skew_versor(const ItkTransform& part, Vec3 v) {
  const Numbers k = Numbers(part.parameters).subspan(9);
  return by_scale_versor(part, v) +
         Vec3{k[0] * v.y + k[1] * v.z, k[2] * v.x + k[3] * v.z, k[4] * v.x + k[5] * v.y};
}

/// M = R S K, where K has ones on its diagonal and three skews above it.
Vec3 by_composed_scale_skew_versor(const ItkTransform& part, Vec3 v) {
  const Numbers p = part.parameters;
  const Vec3 skewed = v + Vec3{p[9] * v.y + p[10] * v.z, p[11] * v.z, 0};
  return by_versor(p, stretched(three_at(p, 6), skewed));
}

Vec3 by_rotation(const ItkTransform& part, Vec3 v) { return by_versor(part.parameters, v); }

Vec3 by_similarity(const ItkTransform& part, Vec3 v) {
  return part.parameters[6] * by_versor(part.parameters, v);
}

/// M v = q v q*, which also scales by |q|². The real part of q comes last.
Vec3 by_quaternion(const ItkTransform& part, Vec3 v) {
  const Vec3 u = three_at(part.parameters, 0);
  const double w = part.parameters[3];
  return (w * w - dot(u, u)) * v + 2 * dot(u, v) * u + 2 * w * cross(u, v);
}

Vec3 by_scales(const ItkTransform& part, Vec3 v) {
  return stretched(three_at(part.parameters, 0), v);
}

Vec3 by_logarithms(const ItkTransform& part, Vec3 v) {
  const Numbers p = part.parameters;
  return stretched({std::exp(p[0]), std::exp(p[1]), std::exp(p[2])}, v);
}

struct LinearKind {
  static constexpr Index nowhere = -1;

  std::string_view name;
  Index parameters;
  Vec3 (*matrix)(const ItkTransform&, Vec3);  ///< Null if M is the identity, which needs no centre.
  Index translation;                          ///< Where t starts among the parameters.
  Index centre = nowhere;                     ///< Where c starts, unless it is a fixed parameter.
};

constexpr LinearKind linear_kinds[] = {
    {"IdentityTransform", 0, nullptr, LinearKind::nowhere},
    {"TranslationTransform", 3, nullptr, 0},
    {"Euler3DTransform", 6, by_euler_angles, 3},
    {"CenteredEuler3DTransform", 9, by_euler_angles, 6, 3},
    {"VersorTransform", 3, by_rotation, LinearKind::nowhere},
    {"VersorRigid3DTransform", 6, by_rotation, 3},
    {"QuaternionRigidTransform", 7, by_quaternion, 4},
    {"Similarity3DTransform", 7, by_similarity, 3},
    {"ScaleTransform", 3, by_scales, LinearKind::nowhere},
    {"ScaleLogarithmicTransform", 3, by_logarithms, LinearKind::nowhere},
    {"ScaleVersor3DTransform", 9, by_scale_versor, 3},
    {"ScaleSkewVersor3DTransform", 15, by_scale_skew_versor, 3},
    {"ComposeScaleSkewVersor3DTransform", 12, by_composed_scale_skew_versor, 3},
    {"AffineTransform", 12, by_matrix, 9},
    {"CenteredAffineTransform", 15, by_matrix, 12, 9},
    {"FixedCenterOfRotationAffineTransform", 12, by_matrix, 9},
    {"MatrixOffsetTransformBase", 12, by_matrix, 9},
    {"Rigid3DTransform", 12, by_matrix, 9},
    {"ScalableAffineTransform", 12, by_matrix, 9},
};

/// Whether a transform is of the named class, in three dimensions. ITK appends the order to the
/// class name of a B-spline that is not cubic, so such a B-spline never matches.
bool is_kind(const ItkTransform& part, std::string_view name) {
  const std::string kind = lower(part.kind);
  return kind == lower(name) + "_double_3_3" || kind == lower(name) + "_float_3_3";
}

Affine linear_from(const ItkTransform& part) {
  const auto* kind = std::ranges::find_if(
      linear_kinds, [&](const LinearKind& known) { return is_kind(part, known.name); });
  if (kind == std::end(linear_kinds)) {
    throw InputError(fmt::format(
        "its {} is not read; save a linear transform or a cubic B-spline, in three dimensions",
        excerpt(part.kind)));
  }
  const bool fixed_centre = kind->matrix != nullptr && kind->centre == LinearKind::nowhere;
  const std::size_t most_fixed = kind->matrix == by_euler_angles ? 4 : 3;
  if (std::ssize(part.parameters) != kind->parameters || part.fixed.size() > most_fixed ||
      (fixed_centre && part.fixed.size() < 3)) {
    throw InputError(fmt::format(
        "is cut off or damaged: its {} has {} parameters and {} fixed ones, but needs {} and {}",
        kind->name, part.parameters.size(), part.fixed.size(), kind->parameters,
        fixed_centre ? 3 : 0));
  }
  const auto among_parameters = [&](Index first) {
    return first == LinearKind::nowhere ? Vec3{} : three_at(part.parameters, first);
  };
  const Vec3 centre = fixed_centre ? three_at(part.fixed, 0) : among_parameters(kind->centre);
  const Affine map = linear_map([&](Vec3 v) { return kind->matrix ? kind->matrix(part, v) : v; });
  return with_offset(map, centre + among_parameters(kind->translation) - map(centre));
}

/// Makes a transform apply a linear map L first. With p ↦ A (p + u(p)) before, it becomes
/// A (L p + u(L p)) = A L (p + L⁻¹ u(L p)), and L⁻¹ u(L p) is a B-spline too: its lattice and its
/// coefficients are those of u, taken through L⁻¹.
void prepend_linear(Transform& transform, const Affine& map) {
  transform.affine = composed(transform.affine, map);
  if (transform.coefficients.empty()) return;
  const auto columns = dual_basis(map.rows[0].gradient, map.rows[1].gradient, map.rows[2].gradient);
  const auto undo = [&](Vec3 v) { return v.x * columns[0] + v.y * columns[1] + v.z * columns[2]; };
  Grid& lattice = transform.lattice;
  lattice.center = undo(lattice.center - map({}));
  for (Vec3& axis : lattice.axes) axis = undo(axis);
  images::normalise_axes(lattice.voxel, lattice.axes);
  concerning("the transform that its B-spline follows cannot be inverted",
             [&] { validate(lattice); });
  const Index count = lattice.voxels();
  std::vector<float>& c = transform.coefficients;
  for (Index k = 0; k < count; ++k) {
    const Vec3 moved = undo({c[k], c[count + k], c[2 * count + k]});
    for (int a = 0; a < 3; ++a) c[a * count + k] = float(moved[a]);
  }
}

void prepend_spline(Transform& transform, const ItkTransform& spline) {
  if (!transform.coefficients.empty()) {
    throw InputError("has several B-splines, and only one is read; warp by each in turn");
  }
  transform.lattice = itk_grid_from(spline.fixed);
  transform.coefficients.assign(spline.parameters.begin(), spline.parameters.end());
  if (std::ssize(spline.parameters) != 3 * transform.lattice.voxels()) {
    throw InputError("its B-spline does not have three parameters for each control point");
  }
}

}  // namespace

Transform compose_itk_transforms(std::span<const ItkTransform> list) {
  const bool composite = is_kind(list.front(), "CompositeTransform");
  if (composite && list.size() == 1) throw InputError("is cut off");
  const bool affine_and_spline = list.size() == 2 && is_kind(list[0], "AffineTransform") &&
                                 is_kind(list[1], "BSplineTransform");
  if (!composite && list.size() > 1 && !affine_and_spline) {
    throw InputError(
        "lists several transforms, but not how they combine; save one, or a CompositeTransform");
  }
  // ITK applies the last of a composite's transforms first.
  Transform transform;
  for (const ItkTransform& part : list.subspan(composite ? 1 : 0)) {
    is_kind(part, "BSplineTransform") ? prepend_spline(transform, part)
                                      : prepend_linear(transform, linear_from(part));
  }
  const auto is_number = [](float value) { return std::isfinite(value); };
  if (!is_finite(transform.affine({1, 1, 1})) ||
      !std::ranges::all_of(transform.coefficients, is_number)) {
    throw InputError("its parameters are too large, or are not numbers");
  }
  return transform;
}

std::vector<double> itk_numbers_of(const Grid& grid) {
  std::vector<double> numbers(grid.size.begin(), grid.size.end());
  for (const Vec3 v : {grid.origin(), grid.voxel}) numbers.insert(numbers.end(), {v.x, v.y, v.z});
  for (int i = 0; i < 3; ++i) {
    for (const Vec3 axis : grid.axes) numbers.push_back(axis[i]);
  }
  return numbers;
}

Grid itk_grid_from(std::span<const double> numbers) {
  const Numbers n = numbers;
  if (n.size() != 18) throw InputError(fmt::format("a grid has 18 numbers, not {}", n.size()));
  const auto count = [&](int a) { return Index(std::clamp(n[a], 0.0, 1e9)); };
  Grid grid{.size = {count(0), count(1), count(2)},
            .voxel = three_at(n, 6),
            .axes = {{{n[9], n[12], n[15]}, {n[10], n[13], n[16]}, {n[11], n[14], n[17]}}}};
  grid.center = three_at(n, 3) - grid.origin();
  validate(grid);
  return grid;
}

}  // namespace conebeam
