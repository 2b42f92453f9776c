#include "register/models.hpp"

#include <cmath>

namespace conebeam {
namespace {

/// The matrices that take a field's moments. Each axis has two rows: one of ones, and one of the
/// coordinates in mm from the middle.
std::array<BandedMatrix, 3> moment_matrices(const Grid& grid) {
  std::array<BandedMatrix, 3> matrices;
  for (int a = 0; a < 3; ++a) {
    std::vector<float> places(grid.size[a]);
    for (Index k = 0; k < grid.size[a]; ++k) {
      places[k] = float((double(k) - 0.5 * double(grid.size[a] - 1)) * grid.voxel[a]);
    }
    matrices[a] = {grid.size[a], {{0, std::vector<float>(places.size(), 1)}, {0, places}}};
  }
  return matrices;
}

/// The standard deviation of a coordinate over the grid, as a root mean square over the three axes.
double radius_of(const Grid& grid) {
  const auto side = [&](int a) { return double(grid.size[a]) * grid.voxel[a]; };
  return std::hypot(side(0), side(1), side(2)) / 6;
}

using RowMajor3f = Eigen::Matrix<float, 3, 3, Eigen::RowMajor>;

/// The rotation R about one of the world's axes e, or its derivative by the angle, which is e × R.
Eigen::Matrix3d rotation_about(int axis, double angle, bool derivative) {
  const Eigen::Vector3d e = Eigen::Vector3d::Unit(axis);
  Eigen::Matrix3d rotation = Eigen::AngleAxisd(angle, e).matrix();
  for (int j = 0; j < 3 && derivative; ++j) rotation.col(j) = e.cross(rotation.col(j));
  return rotation;
}

std::array<BandedMatrix, 3> transposed(const std::array<BandedMatrix, 3>& matrices) {
  return {matrices[0].transposed(), matrices[1].transposed(), matrices[2].transposed()};
}

}  // namespace

LinearCost::LinearCost(Queue& queue, const Metric& metric, const Eigen::Affine3d& start, bool rigid)
    : queue_(queue),
      metric_(metric),
      start_(start),
      rigid_(rigid),
      radius_(radius_of(metric.lattice())),
      moments_(queue, moment_matrices(metric.lattice())),
      field_(queue.allocate(3 * metric.lattice().voxels())),
      sums_(queue.allocate(24)) {}

Eigen::Matrix3d LinearCost::matrix(const float* x, int by_angle) const {
  Eigen::Matrix3d m = Eigen::Matrix3d::Identity();
  if (!rigid_) return m + RowMajor3f::Map(x + 3).cast<double>() / radius_;
  for (int i = 0; i < 3; ++i) m = rotation_about(i, x[3 + i] / radius_, i == by_angle) * m;
  return m;
}

Eigen::Affine3d LinearCost::map(const float* x) const {
  const Vec3 middle = metric_.lattice().center;
  Eigen::Affine3d about_middle = translation_by(middle + Vec3{x[0], x[1], x[2]});
  about_middle.linear() = matrix(x);
  return start_ * about_middle * translation_by(-middle);
}

double LinearCost::operator()(const float* x, float* gradient) const {
  const double cost = metric_.cost(map(x), nullptr, field_.get());
  // The field holds the cost's gradient g by a move of each point. Column 0 of its moments is Σ g,
  // and columns 1, 2 and 4 are the sums of g times each of the lattice's coordinates.
  Eigen::Matrix<float, 3, 8, Eigen::RowMajor> moments;
  moments_.apply(field_.get(), sums_.get());
  queue_.copy(sums_.get(), moments.size(), moments.data());
  Eigen::Matrix3d by_coordinate;
  for (int a = 0; a < 3; ++a) by_coordinate.col(a) = moments.col(1 << a).cast<double>();

  // That move is applied before M, whereas the parameters act after M, where the gradient is M⁻ᵀ g.
  const Eigen::Matrix3d after = matrix(x).inverse().transpose();
  const Eigen::Vector3d by_shift = after * moments.col(0).cast<double>();
  const Eigen::Matrix3d by_matrix =
      after * by_coordinate * matrix_of_columns(metric_.lattice().axes).transpose() / radius_;
  Eigen::Vector3f::Map(gradient) = by_shift.cast<float>();
  if (rigid_) {
    for (int i = 0; i < 3; ++i) gradient[3 + i] = float(matrix(x, i).cwiseProduct(by_matrix).sum());
  } else {
    RowMajor3f::Map(gradient + 3) = by_matrix.cast<float>();
  }
  return cost;
}

std::array<BandedMatrix, 3> spline_bases(const Grid& lattice, const Grid& samples) {
  const Eigen::Affine3d to_indices = to_index(lattice) * to_world(samples);
  const auto along = [&](int a) {
    return spline_basis(lattice.size[a], samples.size[a], to_indices.translation()[a],
                        to_indices(a, a));
  };
  return {along(0), along(1), along(2)};
}

SplineCost::SplineCost(Queue& queue, const Metric& metric, const Eigen::Affine3d& affine,
                       const Grid& lattice, const Penalties& penalties, const float* start)
    : queue_(queue),
      metric_(metric),
      affine_(affine),
      lattice_(lattice),
      penalties_(penalties),
      space_(queue, {lattice.size[0], lattice.size[1], 3 * lattice.size[2]}),
      cells_(queue, {lattice.size[0] - 1, lattice.size[1] - 1, lattice.size[2] - 1}),
      to_samples_(queue, spline_bases(lattice, metric.lattice())),
      to_lattice_(queue, transposed(spline_bases(lattice, metric.lattice()))),
      field_(queue.allocate(3 * metric.lattice().voxels())),
      stresses_(queue.allocate(kernels::StrainEnergy::stresses_per_cell * lattice.voxels())),
      references_(queue.allocate(lattice.voxels())) {
  kernels::StrainEnergy at_start = strain_energy(start);
  at_start.sets_references = true;
  cells_.each(at_start);
}

kernels::StrainEnergy SplineCost::strain_energy(const float* x) const {
  const auto points = double(lattice_.voxels());
  return {stresses_.get(),
          image_of(x, lattice_),
          in_float(to_index(lattice_)),
          float(1 / lattice_.voxel.x),
          float(penalties_.variation / points),
          float(penalties_.volume / points),
          references_.get()};
}

double SplineCost::operator()(const float* x, float* gradient) const {
  to_samples_.apply(x, field_.get());
  const double cost = metric_.cost(affine_, field_.get(), field_.get());
  to_lattice_.apply(field_.get(), gradient);

  const kernels::Image spline = image_of(x, lattice_);
  const double weight =
      penalties_.bending / (double(lattice_.voxels()) * std::pow(lattice_.voxel.x, 4));
  const double bending = space_.each(kernels::BendingEnergy{gradient, spline, float(weight)});
  const double strain = cells_.each(strain_energy(x));
  queue_.for_each(lattice_.size, kernels::StrainGradient{gradient, stresses_.get(), spline});
  return cost + bending + strain;
}

}  // namespace conebeam
