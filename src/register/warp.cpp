#include "register/warp.hpp"

#include <algorithm>

#include "conebeam/error.hpp"
#include "register/affine.hpp"
#include "support/cancel.hpp"
#include "support/pieces.hpp"
#include "volume/operation.hpp"

namespace conebeam {
namespace {

/// The lattice, or one of size 0 if there is no spline.
Grid checked_lattice(const Transform& transform) {
  if (transform.coefficients.empty()) return {};
  if (std::ssize(transform.coefficients) != 3 * transform.lattice.voxels()) {
    throw InputError("the transform needs three coefficients for each control point");
  }
  return transform.lattice;
}

/// Whether the grid's points, once moved, all lie beyond one face of a volume.
bool misses(const Grid& grid, const Transform& transform, const Grid& moving) {
  constexpr int steps = 8;
  const Affine among = to_affine(to_index(moving));
  std::array<bool, 6> beyond{true, true, true, true, true, true};
  for (int k = 0; k < steps * steps * steps; ++k) {
    const auto at = [&](int step, int a) {
      return double(step % steps * (grid.size[a] - 1)) / (steps - 1);
    };
    const Vec3 p =
        among(transform(grid.position({at(k, 0), at(k / steps, 1), at(k / steps / steps, 2)})));
    for (int a = 0; a < 3; ++a) {
      beyond[a] = beyond[a] && p[a] < -0.5;
      beyond[3 + a] = beyond[3 + a] && p[a] > double(moving.size[a]) - 0.5;
    }
  }
  return std::ranges::count(beyond, true) > 0;
}

/// What a warp takes: so many floats, a slab's field, and the transform on the host and the queue.
MemoryUse warp_memory(const Queue& queue, const Transform& transform, const Grid& grid,
                      Index floats) {
  const Index coefficients = std::ssize(transform.coefficients);
  floats += 3 * slab_slices(grid) * grid.slice_voxels() + coefficients;
  return queue.use_of(floats * Index{sizeof(float)}) +
         MemoryUse{.host = coefficients * Index{sizeof(float)}};
}

/// From the indices within a slab of a grid to the world.
Eigen::Affine3d slab_to_world(const Grid& grid, Range slices) {
  return to_world(grid) * translation_by({0, 0, double(slices.begin)});
}

/// Calls `use` with each slab of a grid, and its field in the queue's memory.
void for_each_slab_field(Queue& queue, const Transform& transform, const Grid& grid,
                         const std::function<void(Range, const float*)>& use) {
  const Displacements displacements(queue, transform);
  const Memory field = queue.allocate(3 * slab_slices(grid) * grid.slice_voxels());
  for_each_piece({0, grid.size[2]}, slab_slices(grid), [&](Range slices) {
    check_cancelled();
    displacements.fill(grid, slices, field.get());
    use(slices, field.get());
  });
}

}  // namespace

Vec3 Transform::operator()(Vec3 point) const {
  const Grid control = checked_lattice(*this);
  const Vec3 among = to_vec3(to_index(control) * to_eigen(point));
  double u[3];
  kernels::spline_at(image_of(coefficients.data(), control), {among.x, among.y, among.z}, u);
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
  Eigen::Affine3d shift = affine;  // It becomes p ↦ affine(p) − p.
  shift.linear() -= Eigen::Matrix3d::Identity();
  const Eigen::Affine3d world = slab_to_world(grid, slices);
  queue_.for_each(
      {grid.size[0], grid.size[1], slices.size()},
      kernels::Displace{field, slices.size() * grid.slice_voxels(), in_float(shift * world),
                        in_float(affine), image_of(coefficients_.get(), lattice_),
                        in_float(to_index(lattice_) * world)});
}

void warp(const VolumeSource& moving, const Transform& transform, const Grid& grid,
          const VolumeTarget& out, const WarpOptions& options, const Processor& processor) {
  validate(grid);
  VolumeOperation operation(processor, {{"warps"}, {&moving}, {&out}});
  if (misses(grid, transform, moving.grid())) {
    operation.warn({"the transform misses " + moving.name + ", so the result is empty",
                    "it takes a volume that lies as the moving one did", Severity::doubt});
  }
  Queue& queue = operation.queue();
  operation.reserve(warp_memory(queue, transform, grid, moving.grid().voxels() + grid.voxels()),
                    grid.slice_voxels());
  operation.run([&] {
    Memory owner;
    const kernels::Image image = image_of(operation.load(moving, owner), moving.grid());
    const Moments all = queue.measure({image.values, moving.grid().voxels()});
    if (all.non_finite > 0) refuse_non_finite(moving);
    if (options.labels && std::max(-all.min, all.max) >= 0x1p24F) {
      throw InputError(moving.name + " has labels past 16777215, which float32 cannot tell apart");
    }
    const Memory result = queue.allocate(grid.voxels());
    const Eigen::Affine3d among = to_index(moving.grid());
    for_each_slab_field(queue, transform, grid, [&](Range slices, const float* field) {
      const kernels::IndexMap index_map{in_float(among * slab_to_world(grid, slices)),
                                        in_float(among), field,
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
    for_each_slab_field(queue, transform, grid, [&](Range slices, const float* part) {
      const Index count = slices.size() * grid.slice_voxels();
      for (Index c = 0; c < 3; ++c) {
        queue.copy(part + c * count, count,
                   &field[c * grid.voxels() + slices.begin * grid.slice_voxels()]);
      }
    });
  });
  return field;
}

}  // namespace conebeam
