#include "device/cpu/helical_tile.hpp"

#include <algorithm>
#include <cmath>

namespace conebeam::cpu {
namespace {

/// From one node of the lattice to the next, a voxel moves by at most this fraction of the window's
/// taper. The interpolation error grows with the square of the fraction, and mostly cancels over
/// the views.
constexpr double fast_cell = 0.1;
constexpr double exact_cell = 0.04;

/// helical_weight() clamps distances to this minimum.
constexpr double least_distance = 0.01;

/// Bounds on |form| within a box.
double least_size(const LinearForm& form, const Box& box) {
  return std::max({least(form, box), -most(form, box), 0.0});
}
double most_size(const LinearForm& form, const Box& box) {
  return std::max(most(form, box), -least(form, box));
}

double length_of(double x, double y) { return std::sqrt(x * x + y * y); }

/// The slices of a tile in which a view's own window may be above zero.
Range slices_seen(const HelicalWindow& window, const HelicalView& view, const Box& tile) {
  double near = std::max(least(view.depth, tile), least_distance);
  double far = std::max(most(view.depth, tile), least_distance);
  if (window.curved) {
    near = length_of(near, least_size(view.across, tile));
    far = length_of(far, most_size(view.across, tile));
  }
  const double bottom = window.middle - window.half;
  const double top = window.middle + window.half;

  // A voxel lies within the window only if its height above the first slice is from `low` to
  // `high`.
  const Box first{tile[0], tile[1], Range{tile[2].begin, tile[2].begin + 1}};
  const double low = std::min(bottom * near, bottom * far) - most(view.height, first);
  const double high = std::max(top * near, top * far) - least(view.height, first);

  const double rise = view.height.gradient.z;
  if (rise == 0) return low < 0 && high > 0 ? tile[2] : Range{};
  const auto slice_from = [&](double z) {
    return tile[2].begin + Index(std::ceil(std::clamp(z, 0.0, double(tile[2].size()))));
  };
  return {slice_from((rise > 0 ? low : high) / rise), slice_from((rise > 0 ? high : low) / rise)};
}

/// The number of lattice cells that a stack of tiles needs along one axis. Any view would give the
/// same answer, so the first is used.
int cells_along(int axis, const FdkJob& job, const Box& stack) {
  const HelicalWindow& window = job.helix->window;
  const HelicalView& view = job.helix->views.front();

  // The source moves on the helix's cylinder, so a voxel's distance from that cylinder bounds its
  // distance from any source.
  const double inwards = std::max(most(view.depth, stack) - 1, 1 - least(view.depth, stack));
  const double distance =
      std::max(1 - length_of(inwards, most_size(view.across, stack)), least_distance);

  // A ray's slope is height / distance, and both may change from one pillar to the next.
  const double step = length_of(view.depth.gradient[axis], view.across.gradient[axis]);
  const double steepest = std::abs(window.middle) + window.half;
  const double slope_step = (steepest * step + std::abs(view.height.gradient[axis])) / distance;

  const double cell = job.precision == Precision::exact ? exact_cell : fast_cell;
  const double per_step = std::min(slope_step / (cell * window.taper * window.half), 1.0);
  return std::max(1, int(std::ceil(per_step * double(stack[axis].size() - 1))));
}

}  // namespace

HelicalTile::HelicalTile(const FdkJob& job, Range views, const Box& tile)
    : job_(job), views_(views) {
  if (length_of(least_size(job.wanted.x, tile), least_size(job.wanted.y, tile)) > 1) return;

  for (Index index = 0; index < views.size(); ++index) {
    const Range seen = slices_seen(window(), view(index), tile);
    if (seen.empty()) continue;
    seen_[index] = seen;
    if (slices_.empty()) slices_ = seen;
    slices_ = {std::min(slices_.begin, seen.begin), std::max(slices_.end, seen.end)};
  }

  // The lattice is chosen for the grid's whole height, so that the result does not depend on the
  // slabs.
  const Box stack{tile[0], tile[1], Range{0, job.size[2]}};
  cells_ = {cells_along(0, job, stack), cells_along(1, job, stack)};
}

std::uint64_t HelicalTile::views_of(Range slices) const {
  std::uint64_t bits = 0;
  for (Index index = 0; index < views_.size(); ++index) {
    const Range seen = seen_[index];
    if (seen.begin < slices.end && slices.begin < seen.end) bits |= std::uint64_t{1} << index;
  }
  return bits;
}

}  // namespace conebeam::cpu
