#include "register/metric.hpp"

namespace conebeam {

Metric::Metric(Queue& queue, const VolumePair& pair, const Grid& lattice,
               const Eigen::Affine3d& start, const float* field)
    : queue_(queue),
      moving_(pair.moving),
      lattice_(lattice),
      points_(queue, lattice.size),
      included_(points_.make(1)) {
  const auto way_to = [&](const Grid& grid, bool moves) {
    return moves ? index_map(grid, start, field)
                 : index_map(grid, Eigen::Affine3d::Identity(), nullptr);
  };
  const auto keep_in_mask = [&](const DeviceVolume& mask, bool moves) {
    points_.each(kernels::MaskSamples{included_.get(), mask.image(), way_to(mask.grid, moves)});
  };
  const auto keep_in_field = [&](const ScannedField& scanned, const Grid& grid, bool moves) {
    const auto margin = [&](int a) { return float(pair.margin / grid.voxel[a]); };
    points_.each(kernels::MaskByField{
        included_.get(), scanned.spans(), way_to(grid, moves), {margin(0), margin(1), margin(2)}});
  };
  keep_in_mask({moving_.grid}, true);
  if (pair.fixed_mask) keep_in_mask(*pair.fixed_mask, false);
  if (pair.moving_mask) keep_in_mask(*pair.moving_mask, true);
  if (pair.fixed_field != nullptr) keep_in_field(*pair.fixed_field, pair.fixed.grid, false);
  if (pair.moving_field != nullptr) keep_in_field(*pair.moving_field, moving_.grid, true);
  samples_ = Index(points_.square(included_.get()));
}

kernels::IndexMap Metric::index_map(const Grid& to, const Eigen::Affine3d& affine,
                                    const float* field) const {
  const Eigen::Affine3d from_world = to_index(to) * affine;
  return {in_float(from_world * to_world(lattice_)), in_float(from_world), field, points_.size()};
}

Memory Metric::resampled(const DeviceVolume& volume, const Eigen::Affine3d& affine,
                         const float* field) const {
  Memory values = queue_.allocate(points_.size());
  points_.each(
      kernels::Resample{values.get(), volume.image(), index_map(volume.grid, affine, field)});
  return values;
}

Moments Metric::moments_of(const float* values) const {
  return queue_.measure({.values = values, .count = points_.size(), .mask = included_.get()});
}

}  // namespace conebeam
