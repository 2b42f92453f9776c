#pragma once

// Joseph's projector, one ray at a time, in double.

#include <tbb/parallel_for.h>

#include <algorithm>
#include <array>
#include <vector>

#include "device/ray_pass.hpp"
#include "device/reference/reference_slabs.hpp"
#include "geometry/facets.hpp"
#include "geometry/voxel_frame.hpp"

namespace conebeam::reference {

/// Calls visit(voxel, weight) for each entry in one row of the matrix A.
template <class Visit>
void walk_ray(const Projection& part, Index ray, const Visit& visit) {
  const auto [row, column] = std::div(ray % part.detector.pixels(), part.detector.columns);
  const Facets facets(part.views[ray / part.detector.pixels()], part.detector, part.facet_arc);
  const View in_mm = facets.from(column).view;
  const View view = VoxelFrame(part.grid).plane(in_mm);
  const Vec3 d = view.ray(double(column), double(row));
  const Vec3 start = view.parallel ? view.pixel(double(column), double(row)) : view.source;
  const int a =
      std::ranges::max({0, 1, 2}, {}, [&](int i) { return axis_bias(i) * std::abs(d[i]); });
  const int b = first_across(a);
  const int c = second_across(a);
  const double length = norm(in_mm.ray(double(column), double(row))) / std::abs(d[a]);

  const Size3 size = part.grid.size;
  const Size3 strides{1, size[0], size[0] * size[1]};
  for (Index plane = 0; plane < size[a]; ++plane) {
    const double t = (first_coordinate(size[a]) + double(plane) - start[a]) / d[a];
    if (!view.parallel && t <= 0) continue;
    const double at_b = start[b] + t * d[b] - first_coordinate(size[b]);
    const double at_c = start[c] + t * d[c] - first_coordinate(size[c]);
    for (const double i : {std::floor(at_b), std::floor(at_b) + 1}) {
      for (const double j : {std::floor(at_c), std::floor(at_c) + 1}) {
        if (i < 0 || i >= double(size[b]) || j < 0 || j >= double(size[c])) continue;
        visit(plane * strides[a] + Index(i) * strides[b] + Index(j) * strides[c],
              length * (1 - std::abs(at_b - i)) * (1 - std::abs(at_c - j)));
      }
    }
  }
}

class ReferenceQueue final : public SlabQueue {
 public:
  [[nodiscard]] std::string device() const override { return "reference"; }

  [[nodiscard]] Traits traits() const override {
    return {.samples_per_piece = 3e7, .voxels_per_piece = 1e7};
  }

  [[nodiscard]] std::unique_ptr<ImageFilter> image_filter(Size3 box,
                                                          std::span<const float> response) override;
  [[nodiscard]] FdkNeeds fdk_needs(const FdkJob& job) const override;
  [[nodiscard]] std::unique_ptr<RowFilter> row_filter(const FdkContext& context) override;
  [[nodiscard]] std::unique_ptr<Backprojector> backprojector(const FdkContext& context) override;

  void project(const Projection& part, const float* volume, float* views) override {
    tbb::parallel_for(Index{0}, rays_of(part), [&](Index ray) {
      double sum = views[ray];
      walk_ray(part, ray, [&](Index voxel, double weight) { sum += weight * volume[voxel]; });
      views[ray] = float(sum);
    });
  }

  void project_back(const Projection& part, const float* views, float* volume) override {
    std::vector<double> sums(volume, volume + part.grid.voxels());
    for (Index ray = 0; ray < rays_of(part); ++ray) {
      walk_ray(part, ray, [&](Index voxel, double weight) { sums[voxel] += weight * views[ray]; });
    }
    std::ranges::copy(sums, volume);
  }

 private:
  static Index rays_of(const Projection& part) {
    return std::ssize(part.views) * part.detector.pixels();
  }
};

}  // namespace conebeam::reference
