#include "register/pyramid.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "volume/taps.hpp"

namespace conebeam {
namespace {

/// The σ along each axis of a grid. It is raised where the other volume's voxels are larger, so
/// that a feature is equally wide in both volumes.
Vec3 matched_blur(double sigma, const Grid& own, const Grid& other) {
  const auto along = [&](int a) {
    double square = -own.voxel[a] * own.voxel[a];
    for (int b = 0; b < 3; ++b)
      square += std::pow(dot(own.axes[a], other.axes[b]) * other.voxel[b], 2);
    const double side = double(own.size[a]) * own.voxel[a];
    return std::sqrt(sigma * sigma + std::clamp(square / 6, 0.0, side * side / 400));
  };
  return {along(0), along(1), along(2)};
}

}  // namespace

MemoryUse Pyramid::memory(const Queue& queue, const Grid& fixed, const Grid& moving,
                          const RegistrationOptions& options) {
  Index held = 2 * (fixed.voxels() + moving.voxels());
  for (const auto* mask : {&options.fixed_mask, &options.moving_mask}) {
    if (*mask) held += (*mask)->grid().voxels();
  }
  const Index largest = std::max(fixed.voxels(), moving.voxels());
  return queue.use_of(held * Index{sizeof(float)}) +
         queue.convolution_scratch(largest * Index{sizeof(float)}) +
         ScannedField::memory(queue, fixed) + ScannedField::memory(queue, moving);
}

Pyramid::Pyramid(const VolumeOperation& operation, const VolumeSource& fixed,
                 const VolumeSource& moving, const RegistrationOptions& options)
    : operation_(operation), queue_(operation.queue()) {
  pair_ = {load(fixed, fields_[0]), load(moving, fields_[1])};
  if (fields_[0]) pair_.fixed_field = &*fields_[0];
  if (fields_[1]) pair_.moving_field = &*fields_[1];
  if (options.fixed_mask) pair_.fixed_mask = load_mask(*options.fixed_mask);
  if (options.moving_mask) pair_.moving_mask = load_mask(*options.moving_mask);
}

DeviceVolume Pyramid::load(const VolumeSource& source, std::optional<ScannedField>& field) {
  Memory& owner = owners_.emplace_back();
  DeviceVolume volume{source.grid(), operation_.load(source, owner)};
  field = ScannedField::find(queue_, volume);
  if (field) {
    if (!owner) owner = queue_.allocate(volume.grid.voxels());
    field->extend(volume.voxels, owner.get());
    volume.voxels = owner.get();
    notes_.push_back(
        fmt::format("{} has {}; only what is within counts", source.name, field->description()));
  }
  const Moments all = queue_.measure({volume.voxels, volume.grid.voxels()});
  if (all.non_finite > 0) refuse_non_finite(source);
  if (all.min == all.max) {
    throw InputError(fmt::format("{} is constant{}, so there is nothing to register", source.name,
                                 field ? " within its field" : ""));
  }
  return volume;
}

DeviceVolume Pyramid::load_mask(const VolumeSource& source) {
  const DeviceVolume mask{source.grid(), operation_.load(source, owners_.emplace_back())};
  const Moments all = queue_.measure({mask.voxels, mask.grid.voxels()});
  if (all.non_finite > 0) refuse_non_finite(source);
  if (all.min == 0 && all.max == 0) throw InputError(source.name + " is a mask, but is empty");
  return mask;
}

VolumePair Pyramid::blurred(double sigma) {
  const auto blur = [&](const DeviceVolume& volume, const Grid& other, Memory& memory) {
    const auto [x, y, z] = volume.grid.size;
    if (!memory) memory = queue_.allocate(x * y * z);
    const Convolution taps =
        gaussian_taps(matched_blur(sigma, volume.grid, other), volume.grid, "the coarsest blur");
    queue_.convolve({int(x), int(y), int(z), {0, z}, {0, z}}, taps, volume.voxels, memory.get());
    return DeviceVolume{volume.grid, memory.get()};
  };
  VolumePair pair = pair_;
  pair.fixed = blur(pair_.fixed, pair_.moving.grid, blurs_[0]);
  pair.moving = blur(pair_.moving, pair_.fixed.grid, blurs_[1]);
  pair.margin = sigma;
  return pair;
}

}  // namespace conebeam
