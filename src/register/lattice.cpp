#include "register/lattice.hpp"

#include <algorithm>

#include "register/affine.hpp"

namespace conebeam {
namespace {

/// A cubic B-spline is 0 on a face of its domain if this many layers of control points are 0.
constexpr Index zero_layers = 3;

Index widest_fade(Size3 lattice) { return std::max<Index>(std::ranges::max(lattice) / 4, 4); }

void for_each_point(Size3 size, const auto& visit) {
  for (Index z = 0, at = 0; z < size[2]; ++z) {
    for (Index y = 0; y < size[1]; ++y) {
      for (Index x = 0; x < size[0]; ++x) visit(Size3{x, y, z}, at++);
    }
  }
}

}  // namespace

Grid lattice_over(const Grid& grid, Size3 cells, double spacing) {
  return {{cells[0] + 3, cells[1] + 3, cells[2] + 3},
          {spacing, spacing, spacing},
          grid.center,
          grid.axes};
}

Grid subdivided(const Grid& lattice) {
  const auto cells = [&](int a) { return 2 * (lattice.size[a] - 3); };
  return lattice_over(lattice, {cells(0), cells(1), cells(2)}, lattice.voxel.x / 2);
}

std::vector<float> resampled_spline(const Transform& transform, const Grid& lattice) {
  const kernels::Image spline = image_of(transform.coefficients.data(), transform.lattice);
  const Eigen::Affine3d to_indices = to_index(transform.lattice) * to_world(lattice);
  std::vector<float> coefficients(3 * lattice.voxels());
  for_each_point(lattice.size, [&](Size3 k, Index at) {
    const Eigen::Vector3d place =
        to_indices * Eigen::Vector3d(double(k[0]), double(k[1]), double(k[2]));
    const auto within = [&](int a) {
      return std::max(std::min(place[a], spline.size[a] - 2.0), 1.0);
    };
    double u[3];
    kernels::spline_at(spline, {within(0), within(1), within(2)}, u);
    for (int i = 0; i < 3; ++i) coefficients[i * lattice.voxels() + at] = float(u[i]);
  });
  return coefficients;
}

Size3 faded_size(Size3 lattice) {
  const Index more = 2 * (widest_fade(lattice) - 1 + zero_layers);
  return {lattice[0] + more, lattice[1] + more, lattice[2] + more};
}

void fade_out(Transform& transform) {
  const Grid old = transform.lattice;
  const auto coefficient = [&](int i, Index at) {
    return transform.coefficients[i * old.voxels() + at];
  };
  // Each face fades over three times the length of its longest vector, which is gentle enough not
  // to fold.
  Size3 below{1, 1, 1};
  Size3 above{1, 1, 1};
  for_each_point(old.size, [&](Size3 k, Index at) {
    const double length = std::hypot(coefficient(0, at), coefficient(1, at), coefficient(2, at));
    const Index cells = std::min(Index(std::ceil(3 * length / old.voxel.x)), widest_fade(old.size));
    for (int a = 0; a < 3; ++a) {
      if (k[a] == 0) below[a] = std::max(below[a], cells);
      if (k[a] == old.size[a] - 1) above[a] = std::max(above[a], cells);
    }
  });
  Grid wider = old;
  for (int a = 0; a < 3; ++a) {
    wider.size[a] += below[a] + above[a] + 2 * (zero_layers - 1);
    wider.center = wider.center + (double(above[a] - below[a]) / 2 * old.voxel[a]) * old.axes[a];
  }
  std::vector<float> faded(3 * wider.voxels());
  for_each_point(wider.size, [&](Size3 k, Index at) {
    Index from = 0;
    double share = 1;
    for (int a = 2; a >= 0; --a) {
      const Index place = k[a] - below[a] - (zero_layers - 1);
      const Index nearest = std::clamp<Index>(place, 0, old.size[a] - 1);
      share *=
          std::max(1 - double(place - nearest) / double(place < 0 ? -below[a] : above[a]), 0.0);
      from = from * old.size[a] + nearest;
    }
    for (int i = 0; i < 3 && share > 0; ++i)
      faded[i * wider.voxels() + at] = float(share * coefficient(i, from));
  });
  transform.lattice = wider;
  transform.coefficients = std::move(faded);
}

}  // namespace conebeam
