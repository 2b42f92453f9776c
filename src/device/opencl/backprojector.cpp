#include "device/opencl/backprojector.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "conebeam/error.hpp"

namespace conebeam::opencl {
namespace {

constexpr Index widest_tile = 16;
constexpr Index narrowest_tile = 4;

Index tile_side(const Kernel& kernel, const Limits& limits) {
  for (Index side = widest_tile; side >= narrowest_tile; side /= 2) {
    if (side * side <= kernel.max_items()) return side;
  }
  throw Error(fmt::format("the work-groups of {} are too small to back-project", limits.model));
}

/// The column, row and depth forms of each view.
std::vector<LinearForm> matrix_forms(const FdkJob& job) {
  std::vector<LinearForm> forms;
  for (const auto& [column, row, depth] : job.matrices) {
    forms.insert(forms.end(), {column, row, depth});
  }
  return forms;
}

/// The depth, across, height and turn forms of each view of a helix.
std::vector<LinearForm> helical_forms(const FdkJob& job) {
  std::vector<LinearForm> forms;
  if (!job.helix) return forms;
  for (const auto& [depth, across, height, turn] : job.helix->views) {
    forms.insert(forms.end(), {depth, across, height, {{}, turn}});
  }
  return forms;
}

/// The finest power of two in which the kernel can move a matrix to any tile and any pixel without
/// overflowing 63 bits. For 4096 columns that is about 2⁻⁴⁷ of a pixel.
double fixed_point_unit(const FdkJob& job) {
  const Vec3 far{double(job.size[0] + widest_tile), double(job.size[1] + widest_tile),
                 double(job.size[2] + tile_depth)};
  const auto bound = [&](const LinearForm& form) {
    const auto [x, y, z] = form.gradient;
    return dot({std::abs(x), std::abs(y), std::abs(z)}, far) + std::abs(form.offset);
  };
  const auto pixels = double(std::max(job.filtered_columns, job.detector.rows));
  double largest = 0;
  for (const auto& [column, row, depth] : job.matrices) {
    largest = std::max(largest, std::max(bound(column), bound(row)) + pixels * bound(depth));
  }
  for (const LinearForm& form : helical_forms(job)) largest = std::max(largest, bound(form));
  return std::ldexp(1.0, std::ilogb(largest) - 61);
}

std::vector<cl_long> in_fixed_point(std::span<const LinearForm> forms, double unit) {
  std::vector<cl_long> entries;
  for (const auto& [gradient, offset] : forms) {
    for (const double entry : {gradient.x, gradient.y, gradient.z, offset}) {
      entries.push_back(std::llround(entry / unit));
    }
  }
  return entries;
}

}  // namespace

Index BackprojectionKernel::fixed_bytes(const FdkJob& job) {
  return Index(job.matrices.size() * (job.helix ? 3 + 4 : 3) * sizeof(cl_long4));
}

BackprojectionKernel::BackprojectionKernel(const FdkContext& context, const Card& card,
                                           Variant variant, const Queue& queue)
    : job_(context.job),
      queue_(queue),
      kernel_(card.kernel(variant, job_.helix ? "backproject_helix" : "backproject")),
      pacer_(card.limits().compute_units, context.stop),
      side_(tile_side(kernel_, card.limits())),
      unit_(fixed_point_unit(job_)),
      matrices_(make_table<cl_long>(card.context(), in_fixed_point(matrix_forms(job_), unit_))) {
  if (!job_.helix) return;
  window_ = make_table<HelicalWindow>(card.context(), {&job_.helix->window, 1});
  helix_ = make_table<cl_long>(card.context(), in_fixed_point(helical_forms(job_), unit_));
}

TimeSpan BackprojectionKernel::add(const FilteredBatch& batch, const Memory& voxels, Range slices,
                                   bool is_first) {
  const Index tiles = divide_up(job_.size[0], side_) * divide_up(job_.size[1], side_) *
                      divide_up(slices.size(), tile_depth);
  const Index cost = batch.views.size() * std::min(slices.size(), tile_depth);
  return pacer_.run(tiles, tiles, cost, [&](Range run) {
    const auto launch = [&](const auto&... helix) {
      return kernel_.launch(queue_, {run.size(), 1}, side_ * side_, run.begin, side_, batch.pixels,
                            int2(job_.filtered_columns, batch.rows.size()), batch.rows.begin,
                            matrices_, float(unit_), batch.views.begin, batch.views.size(), voxels,
                            int2(job_.size[0], job_.size[1]), slices.begin, slices.size(),
                            Index{is_first ? 1 : 0}, helix...);
    };
    return job_.helix ? launch(window_, helix_) : launch();
  });
}

}  // namespace conebeam::opencl
