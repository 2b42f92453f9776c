#include "register/models.hpp"

#include <cmath>

namespace conebeam {
namespace {

/// Two rows for each axis: ones, and the coordinates in mm from the middle.
std::array<Banded, 3> moment_matrices(const Grid& grid) {
  std::array<Banded, 3> matrices;
  for (int a = 0; a < 3; ++a) {
    std::vector<float> places(grid.size[a]);
    for (Index k = 0; k < grid.size[a]; ++k) {
      places[k] = float((double(k) - 0.5 * double(grid.size[a] - 1)) * grid.voxel[a]);
    }
    matrices[a] = {grid.size[a], {{0, std::vector<float>(places.size(), 1)}, {0, places}}};
  }
  return matrices;
}

double radius_of(const Grid& grid) {
  const auto side = [&](int a) { return double(grid.size[a]) * grid.voxel[a]; };
  return std::hypot(side(0), side(1), side(2)) / 6;  // The deviation of one coordinate.
}

/// A turn about one of the world's axes, or its derivative by the angle.
Affine turn_about(int axis, double angle, bool derivative) {
  const double c = derivative ? -std::sin(angle) : std::cos(angle);
  const double s = derivative ? std::cos(angle) : std::sin(angle);
  const Affine one;
  const int first = (axis + 1) % 3;
  const int second = (axis + 2) % 3;
  Affine turn;
  turn.rows[axis] = (derivative ? 0 : 1) * one.rows[axis];
  turn.rows[first] = c * one.rows[first] + -s * one.rows[second];
  turn.rows[second] = s * one.rows[first] + c * one.rows[second];
  return turn;
}

std::array<Banded, 3> transposed(const std::array<Banded, 3>& matrices) {
  return {matrices[0].transposed(), matrices[1].transposed(), matrices[2].transposed()};
}

}  // namespace

LinearCost::LinearCost(Queue& queue, const Information& information, const Affine& start,
                       bool rigid)
    : queue_(queue),
      information_(information),
      start_(start),
      rigid_(rigid),
      radius_(radius_of(information.lattice())),
      moments_(queue, moment_matrices(information.lattice())),
      field_(queue.allocate(3 * information.lattice().voxels())),
      sums_(queue.allocate(24)) {}

Affine LinearCost::matrix(const float* x, int by_angle) const {
  Affine m;
  for (int i = 0; i < 3; ++i) {
    if (rigid_) {
      m = turn_about(i, x[3 + i] / radius_, i == by_angle) * m;
    } else {
      const float* row = x + 3 + 3 * i;
      m.rows[i].gradient = m.rows[i].gradient + Vec3{row[0], row[1], row[2]} / radius_;
    }
  }
  return m;
}

Affine LinearCost::map(const float* x) const {
  const Vec3 middle = information_.lattice().center;
  return start_ * shifted_by(middle + Vec3{x[0], x[1], x[2]}) * matrix(x) * shifted_by(-middle);
}

double LinearCost::operator()(const float* x, float* gradient) const {
  const double cost = information_.cost(map(x), nullptr, field_.get());
  float sums[3][8];
  moments_.apply(field_.get(), sums_.get());
  queue_.copy(sums_.get(), 24, sums[0]);

  // Those are by a move before M, and the parameters make one after it.
  const Affine m = matrix(x);
  const auto undo = dual_basis(m.rows[0].gradient, m.rows[1].gradient, m.rows[2].gradient);
  const auto& axes = information_.lattice().axes;
  std::array<Vec3, 3> by_row{};
  for (int i = 0; i < 3; ++i) {
    const auto sum = [&](int k) { return dot(undo[i], {sums[0][k], sums[1][k], sums[2][k]}); };
    gradient[i] = float(sum(0));
    by_row[i] = (sum(1) * axes[0] + sum(2) * axes[1] + sum(4) * axes[2]) / radius_;
  }
  for (int i = 0; i < 3; ++i) {
    if (rigid_) {
      const auto& [a, b, c] = matrix(x, i).rows;
      gradient[3 + i] = float(dot(a.gradient, by_row[0]) + dot(b.gradient, by_row[1]) +
                              dot(c.gradient, by_row[2]));
    } else {
      for (int j = 0; j < 3; ++j) gradient[3 + 3 * i + j] = float(by_row[i][j]);
    }
  }
  return cost;
}

Grid lattice_over(const Grid& grid, Size3 cells, double spacing) {
  return {{cells[0] + 3, cells[1] + 3, cells[2] + 3},
          {spacing, spacing, spacing},
          grid.center,
          grid.axes};
}

std::array<Banded, 3> spline_bases(const Grid& lattice, const Grid& samples) {
  const Affine among = to_index(lattice) * to_world(samples);
  const auto along = [&](int a) {
    return spline_basis(lattice.size[a], samples.size[a], among.rows[a].offset,
                        among.rows[a].gradient[a]);
  };
  return {along(0), along(1), along(2)};
}

SplineCost::SplineCost(Queue& queue, const Information& information, const Affine& affine,
                       const Grid& lattice, double bending)
    : information_(information),
      affine_(affine),
      lattice_(lattice),
      weight_(float(bending / (double(lattice.voxels()) * std::pow(lattice.voxel.x, 4)))),
      space_(queue, {lattice.size[0], lattice.size[1], 3 * lattice.size[2]}),
      spread_(queue, spline_bases(lattice, information.lattice())),
      collect_(queue, transposed(spline_bases(lattice, information.lattice()))),
      field_(queue.allocate(3 * information.lattice().voxels())) {}

double SplineCost::operator()(const float* x, float* gradient) const {
  spread_.apply(x, field_.get());
  const double cost = information_.cost(affine_, field_.get(), field_.get());
  collect_.apply(field_.get(), gradient);
  return cost + space_.each(kernels::Bend{gradient, image_of(x, lattice_), weight_});
}

}  // namespace conebeam
