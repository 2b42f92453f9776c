#include "register/warp.hpp"

#include <algorithm>

#include "conebeam/error.hpp"
#include "register/affine.hpp"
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

}  // namespace

Vec3 Transform::operator()(Vec3 point) const {
  const Grid control = checked_lattice(*this);
  const Vec3 among = to_vec3(to_index(control) * to_eigen(point));
  double u[3];
  kernels::spline_at(image_of(coefficients.data(), control), {among.x, among.y, among.z}, u);
  return affine(point + Vec3{u[0], u[1], u[2]});
}

Memory displacements(Queue& queue, const Transform& transform, const Grid& grid) {
  const Grid lattice = checked_lattice(transform);
  const Index count = std::ssize(transform.coefficients);
  const Memory coefficients = queue.allocate(std::max<Index>(count, 1));
  queue.copy(transform.coefficients.data(), count, coefficients.get());

  const Eigen::Affine3d affine = to_eigen(transform.affine);
  Eigen::Affine3d shift = affine;  // It becomes p ↦ affine(p) − p.
  shift.linear() -= Eigen::Matrix3d::Identity();
  Memory field = queue.allocate(3 * grid.voxels());
  queue.for_each(grid.size,
                 kernels::Displace{field.get(), grid.voxels(), in_float(shift * to_world(grid)),
                                   in_float(affine), image_of(coefficients.get(), lattice),
                                   in_float(to_index(lattice) * to_world(grid))});
  return field;
}

void warp(const VolumeSource& moving, const Transform& transform, const Grid& grid,
          const VolumeTarget& out, const WarpOptions& options, const Processor& processor) {
  validate(grid);
  const VolumeOperation operation(processor, {{"warps"}, {&moving}, {&out}});
  if (misses(grid, transform, moving.grid())) {
    operation.warn({"the transform misses " + moving.name + ", so the result is empty",
                    "it takes a volume that lies as the moving one did", Severity::doubt});
  }
  operation.require_room(moving.grid().voxels() + 4 * grid.voxels());
  operation.run([&] {
    Queue& queue = operation.queue();
    Memory owner;
    const kernels::Image image = image_of(operation.load(moving, owner), moving.grid());
    const Moments all = queue.measure({image.values, moving.grid().voxels()});
    if (all.non_finite > 0) refuse_non_finite(moving);
    if (options.labels && std::max(-all.min, all.max) >= 0x1p24F) {
      throw InputError(moving.name + " has labels past 16777215, which float32 cannot tell apart");
    }
    const Memory field = displacements(queue, transform, grid);
    const Memory result = queue.allocate(grid.voxels());
    const Eigen::Affine3d among = to_index(moving.grid());
    const kernels::IndexMap index_map{in_float(among * to_world(grid)), in_float(among),
                                      field.get(), grid.voxels()};
    queue.for_each(grid.size, kernels::Resample{result.get(), image, index_map, options.labels,
                                                options.outside});
    operation.store(result.get(), grid, out);
  });
}

std::vector<float> displacement_field(const Transform& transform, const Grid& grid,
                                      const Processor& processor) {
  validate(grid);
  const VolumeOperation operation(processor, {{"warps"}});
  operation.require_room(3 * grid.voxels());
  std::vector<float> field(3 * grid.voxels());
  operation.run([&] {
    operation.queue().copy(displacements(operation.queue(), transform, grid).get(),
                           std::ssize(field), field.data());
  });
  return field;
}

}  // namespace conebeam
