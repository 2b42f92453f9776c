#include "register/warp.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "conebeam/error.hpp"
#include "register/affine.hpp"
#include "register/scanned_field.hpp"
#include "support/cancel.hpp"
#include "support/pieces.hpp"
#include "volume/operation.hpp"

namespace conebeam {
namespace {

/// The point that the transform takes to `point`, or the nearest that was found.
Vec3 preimage(const Transform& transform, Vec3 point) {
  const Eigen::Vector3d unbent = to_eigen(transform.affine).inverse() * to_eigen(point);
  const Grid lattice = checked_lattice(transform);
  const Eigen::Affine3d to_indices = to_index(lattice);
  const Eigen::Vector3d target = to_indices * unbent;
  double s[3];
  kernels::invert_spline(image_of(transform.coefficients.data(), lattice), in_float(to_indices),
                         {target.x(), target.y(), target.z()}, 1e-8, s);
  return to_vec3(unbent + to_world(lattice).linear() * (Eigen::Vector3d(s) - target));
}

/// The points at which a transform is tested for folds: four along each cell of the lattice, but at
/// most 512 along an axis. They cover the fixed volume if that is known, and otherwise the spline's
/// domain.
Grid fold_probes(const Transform& transform) {
  const Grid lattice = checked_lattice(transform);
  if (transform.coefficients.empty()) return {.size = {1, 1, 1}};
  Grid probes = transform.fixed.value_or(lattice);
  const double step = std::min({lattice.voxel.x, lattice.voxel.y, lattice.voxel.z}) / 4;
  double steps[3];
  for (int a = 0; a < 3; ++a) {
    const double side = double(probes.size[a] - (transform.fixed ? 0 : 3)) * probes.voxel[a];
    probes.size[a] = Index(std::clamp(std::ceil(side / step), 1.0, 512.0));
    steps[a] = side / double(probes.size[a]);
  }
  probes.voxel = {steps[0], steps[1], steps[2]};
  return probes;
}

/// The number of floats that require_inverse() needs beside the transform.
Index probe_floats(const Transform& transform) {
  const Grid probes = fold_probes(transform);
  return slab_slices(probes) * probes.slice_voxels();
}

/// Refuses an affine map that is singular, and raises a doubt about a B-spline that folds. A
/// reflection is allowed.
void require_inverse(const VolumeOperation& operation, const Transform& transform) {
  const double scale = to_eigen(transform.affine).linear().determinant();
  if (!(std::abs(scale) > 1e-12))
    throw InputError("the transform is singular, so it has no inverse");
  const Moments range =
      Displacements(operation.queue(), transform).jacobian_range(fold_probes(transform));
  if (const double least = scale > 0 ? range.min : -range.max; least <= 0) {
    operation.warn({fmt::format("the transform folds, so it has no inverse: its least Jacobian "
                                "determinant is {:.3g}",
                                least),
                    "register again with a greater --bending, or with the volumes swapped",
                    Severity::doubt});
  }
}

/// Whether the grid's points, once moved, all lie beyond one face of a volume.
bool misses_volume(const Grid& grid, const Transform& transform, bool inverse, const Grid& moving) {
  constexpr int steps = 8;
  const Affine to_indices = to_affine(to_index(moving));
  std::array<bool, 6> beyond{true, true, true, true, true, true};
  for (int k = 0; k < steps * steps * steps; ++k) {
    const auto at = [&](int step, int a) {
      return double(step % steps * (grid.size[a] - 1)) / (steps - 1);
    };
    const Vec3 from = grid.position({at(k, 0), at(k / steps, 1), at(k / steps / steps, 2)});
    const Vec3 p = to_indices(inverse ? preimage(transform, from) : transform(from));
    for (int a = 0; a < 3; ++a) {
      beyond[a] = beyond[a] && p[a] < -0.5;
      beyond[3 + a] = beyond[3 + a] && p[a] > double(moving.size[a]) - 0.5;
    }
  }
  return std::ranges::count(beyond, true) > 0;
}

/// The memory that a warp needs: `floats` of its own, a slab's field, and the transform on the host
/// and the queue.
MemoryUse warp_memory(const Queue& queue, const Transform& transform, const Grid& grid,
                      Index floats) {
  const Index coefficients = std::ssize(transform.coefficients);
  floats += 3 * slab_slices(grid) * grid.slice_voxels() + coefficients;
  return queue.use_of(floats * Index{sizeof(float)}) +
         MemoryUse{.host = coefficients * Index{sizeof(float)}};
}

/// The map from the indices within a slab of a grid to the world.
Eigen::Affine3d slab_to_world(const Grid& grid, Range slices) {
  return to_world(grid) * translation_by({0, 0, double(slices.begin)});
}

/// p ↦ affine(p) − p
Eigen::Affine3d displacement_of(Eigen::Affine3d affine) {
  affine.linear() -= Eigen::Matrix3d::Identity();
  return affine;
}

/// Calls `use` with each slab of a grid, and its field in the queue's memory.
void for_each_slab_field(Queue& queue, const Transform& transform, const Grid& grid, bool inverse,
                         const std::function<void(Range, const float*)>& use) {
  const Displacements displacements(queue, transform);
  const Memory field = queue.allocate(3 * slab_slices(grid) * grid.slice_voxels());
  for_each_piece({0, grid.size[2]}, slab_slices(grid), [&](Range slices) {
    check_cancelled();
    inverse ? displacements.fill_inverse(grid, slices, field.get())
            : displacements.fill(grid, slices, field.get());
    use(slices, field.get());
  });
}

/// A volume in the queue's memory, with `outside` in place of any fill of NaN around its field.
const float* load_finite(const VolumeOperation& operation, const VolumeSource& volume,
                         float outside, Memory& owner) {
  Queue& queue = operation.queue();
  const Index count = volume.grid().voxels();
  const float* const voxels = operation.load(volume, owner);
  if (queue.measure({voxels, count}).non_finite == 0) return voxels;
  const auto field = ScannedField::find_within_nan(queue, {volume.grid(), voxels});
  if (!field) refuse_non_finite(volume);
  if (!owner) owner = queue.allocate(count);
  field->fill_outside(voxels, outside, owner.get());
  if (queue.measure({owner.get(), count}).non_finite > 0) refuse_non_finite(volume);
  return owner.get();
}

}  // namespace

Grid checked_lattice(const Transform& transform) {
  if (transform.coefficients.empty()) return {};
  if (std::ssize(transform.coefficients) != 3 * transform.lattice.voxels()) {
    throw InputError("the transform needs three coefficients for each control point");
  }
  return transform.lattice;
}

Vec3 Transform::operator()(Vec3 point) const {
  const Grid control = checked_lattice(*this);
  const Vec3 index = to_vec3(to_index(control) * to_eigen(point));
  double u[3];
  kernels::spline_at(image_of(coefficients.data(), control), {index.x, index.y, index.z}, u);
  return affine(point + Vec3{u[0], u[1], u[2]});
}

Index slab_slices(const Grid& grid) {
  return std::clamp<Index>((Index{1} << 20) / grid.slice_voxels(), 1, grid.size[2]);
}

Displacements::Displacements(Queue& queue, const Transform& transform)
    : queue_(queue),
      affine_(transform.affine),
      lattice_(checked_lattice(transform)),
      coefficients_(queue.allocate(std::max<Index>(std::ssize(transform.coefficients), 1))) {
  queue.copy(transform.coefficients.data(), std::ssize(transform.coefficients),
             coefficients_.get());
}

void Displacements::fill(const Grid& grid, Range slices, float* field) const {
  const Eigen::Affine3d affine = to_eigen(affine_);
  const Eigen::Affine3d world = slab_to_world(grid, slices);
  queue_.for_each({grid.size[0], grid.size[1], slices.size()},
                  kernels::Displace{field, slices.size() * grid.slice_voxels(),
                                    in_float(displacement_of(affine) * world), in_float(affine),
                                    image_of(coefficients_.get(), lattice_),
                                    in_float(to_index(lattice_) * world)});
}

void Displacements::fill_inverse(const Grid& grid, Range slices, float* field) const {
  const Eigen::Affine3d back = to_eigen(affine_).inverse();
  const Eigen::Affine3d world = slab_to_world(grid, slices);
  queue_.for_each(
      {grid.size[0], grid.size[1], slices.size()},
      kernels::DisplaceBack{
          field, slices.size() * grid.slice_voxels(), in_float(displacement_of(back) * world),
          in_float(to_index(lattice_) * back * world), image_of(coefficients_.get(), lattice_),
          in_float(to_index(lattice_)), in_float(to_world(lattice_))});
}

void Displacements::fill_jacobian(const Grid& grid, Range slices, float* determinants) const {
  queue_.for_each({grid.size[0], grid.size[1], slices.size()},
                  kernels::Jacobian{determinants, float(to_eigen(affine_).linear().determinant()),
                                    image_of(coefficients_.get(), lattice_),
                                    in_float(to_index(lattice_) * slab_to_world(grid, slices)),
                                    in_float(to_index(lattice_))});
}

Moments Displacements::jacobian_range(const Grid& grid) const {
  const Memory determinants = queue_.allocate(slab_slices(grid) * grid.slice_voxels());
  Moments all;
  for_each_piece({0, grid.size[2]}, slab_slices(grid), [&](Range slices) {
    check_cancelled();
    fill_jacobian(grid, slices, determinants.get());
    all += queue_.measure({determinants.get(), slices.size() * grid.slice_voxels()});
  });
  return all;
}

void warp(const VolumeSource& moving, const Transform& transform, const Grid& grid,
          const VolumeTarget& out, const WarpOptions& options, const Processor& processor) {
  validate(grid);
  VolumeOperation operation(processor, {{"warps"}, {&moving}, {&out}});
  Queue& queue = operation.queue();
  const Index floats = std::max(moving.grid().voxels() + grid.voxels(),
                                options.inverse ? probe_floats(transform) : 0);
  operation.reserve(
      warp_memory(queue, transform, grid, floats) + ScannedField::memory(queue, moving.grid()),
      grid.slice_voxels());
  operation.run([&] {
    if (options.inverse) require_inverse(operation, transform);
    if (misses_volume(grid, transform, options.inverse, moving.grid())) {
      operation.warn({"the transform misses " + moving.name + ", so the result is empty",
                      options.inverse ? "its inverse takes a volume that lies as the fixed one did"
                                      : "it takes a volume that lies as the moving one did",
                      Severity::doubt});
    }
    Memory owner;
    const kernels::Image image =
        image_of(load_finite(operation, moving, options.outside, owner), moving.grid());
    const Moments all =
        options.labels ? queue.measure({image.values, moving.grid().voxels()}) : Moments{};
    if (options.labels && std::max(-all.min, all.max) >= 0x1p24F) {
      throw InputError(moving.name + " has labels past 16777215, which float32 cannot tell apart");
    }
    const Memory result = queue.allocate(grid.voxels());
    const Eigen::Affine3d to_indices = to_index(moving.grid());
    for_each_slab_field(
        queue, transform, grid, options.inverse, [&](Range slices, const float* field) {
          const kernels::IndexMap index_map{in_float(to_indices * slab_to_world(grid, slices)),
                                            in_float(to_indices), field,
                                            slices.size() * grid.slice_voxels()};
          queue.for_each({grid.size[0], grid.size[1], slices.size()},
                         kernels::Resample{result.get() + slices.begin * grid.slice_voxels(), image,
                                           index_map, options.labels, options.outside});
        });
    operation.store(result.get(), grid, out);
  });
}

std::vector<float> displacement_field(const Transform& transform, const Grid& grid,
                                      const Processor& processor) {
  validate(grid);
  VolumeOperation operation(processor, {{"warps"}});
  Queue& queue = operation.queue();
  operation.reserve(warp_memory(queue, transform, grid, 0) +
                    MemoryUse{.host = 3 * grid.voxels() * Index{sizeof(float)}});
  std::vector<float> field(3 * grid.voxels());
  operation.run([&] {
    for_each_slab_field(queue, transform, grid, false, [&](Range slices, const float* part) {
      const Index count = slices.size() * grid.slice_voxels();
      for (Index c = 0; c < 3; ++c) {
        queue.copy(part + c * count, count,
                   &field[c * grid.voxels() + slices.begin * grid.slice_voxels()]);
      }
    });
  });
  return field;
}

void jacobian_determinant(const Transform& transform, const Grid& grid, const VolumeTarget& out,
                          const Processor& processor) {
  validate(grid);
  VolumeOperation operation(processor, {{"warps"}, {}, {&out}});
  Queue& queue = operation.queue();
  operation.reserve(warp_memory(queue, transform, grid, grid.voxels()), grid.slice_voxels());
  operation.run([&] {
    const Displacements displacements(queue, transform);
    const Memory result = queue.allocate(grid.voxels());
    for_each_piece({0, grid.size[2]}, slab_slices(grid), [&](Range slices) {
      check_cancelled();
      displacements.fill_jacobian(grid, slices, result.get() + slices.begin * grid.slice_voxels());
    });
    operation.store(result.get(), grid, out);
  });
}

std::vector<Vec3> inverse_points(const Transform& transform, std::span<const Vec3> points,
                                 const Processor& processor) {
  VolumeOperation operation(processor, {.work = {"warps"}, .light = true});
  operation.reserve(
      warp_memory(operation.queue(), transform, {.size = {1, 1, 1}}, probe_floats(transform)));
  operation.run([&] { require_inverse(operation, transform); });
  const double tolerance = 1e-3 * checked_lattice(transform).voxel.x;
  std::vector<Vec3> found;
  for (const Vec3 point : points) {
    check_cancelled();
    found.push_back(preimage(transform, point));
    if (!(norm(transform(found.back()) - point) <= tolerance)) {
      throw InputError(
          fmt::format("the transform takes no point to ({:g}, {:g}, {:g}), which is at a fold or "
                      "at the edge of its B-spline",
                      point.x, point.y, point.z));
    }
  }
  return found;
}

}  // namespace conebeam
