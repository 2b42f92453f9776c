#include "breathing/flow.hpp"

namespace conebeam::breathing {
namespace {

constexpr double flow_stiffness = 0.01;     ///< The α of the equation in flow.hpp.
constexpr double flow_yield_strain = 0.05;  ///< The strain at which w starts to fall.
constexpr double flow_decay = 0.2;          ///< L, as a share of the grid's width.
constexpr int relaxation_sweeps = 12;

// A phase is seen from few directions, so its residual overstates some errors and hardly shows
// others. Short steps keep the overstated errors stable, and momentum speeds up the correction of
// the others.
constexpr double step_length = 0.8;
constexpr double momentum = 0.4;

}  // namespace

Grid lattice_for(const Grid& grid) {
  Grid lattice = grid;
  for (Index& size : lattice.size) size = divide_up(size - 1, node_step) + 1;
  lattice.voxel = node_step * grid.voxel;
  lattice.center = lattice.center + (grid.origin() - lattice.origin());
  return lattice;
}

std::vector<float> field_heights(const CoarseProblem& problem) {
  const Grid& grid = problem.grid;
  std::vector<float> heights = heights_seen(problem.geometry, grid);
  const double radius = analyse_orbit(problem.geometry).field_radius / grid.voxel.x;
  const double middle = 0.5 * double(grid.size[0] - 1);
  for (Index y = 0; y < grid.size[1]; ++y) {
    for (Index x = 0; x < grid.size[0]; ++x) {
      if (std::hypot(double(x) - middle, double(y) - middle) < radius) continue;
      heights[2 * (y * grid.size[0] + x)] = INFINITY;
    }
  }
  return heights;
}

FlowSolver::FlowSolver(Queue& queue, const CoarseProblem& problem)
    : queue_(queue),
      grid_(problem.grid),
      lattice_(lattice_for(grid_)),
      heights_(queue, field_heights(problem)),
      systems_(queue, lattice_.voxels()) {}

Index FlowSolver::floats(const Grid& grid) {
  return 2 * grid.slice_voxels() +
         lattice_for(grid).voxels() *
             (Index{sizeof(NodeSystem)} / Index{sizeof(float)} + 6 * Index{waves});
}

void FlowSolver::step(const ViewFit& fit, Deformation& motion) {
  const double contrast = fit.contrast();
  if (contrast == 0) return;

  GatherFlow gather{.systems = systems_.get(),
                    .coefficients = motion.coefficients(),
                    .nodes = lattice_.voxels(),
                    .reference = samples_of(fit.reference(), grid_),
                    .residuals = fit.residuals() + grid_.voxels(),
                    .heights = heights_.get(),
                    .per_residual = float(step_length / contrast)};
  CoupleNodes couple{.systems = systems_.get(),
                     .coefficients = samples_of(motion.coefficients(), lattice_),
                     .stiffness = float(flow_stiffness),
                     .yield = float(flow_yield_strain)};
  for (int a = 0; a < 3; ++a) {
    gather.per_difference[a] = float(0.5 / (grid_.voxel[a] * contrast));
    couple.per_mm[a] = float(1 / lattice_.voxel[a]);
  }
  queue_.for_each(lattice_.size, gather);
  queue_.for_each(lattice_.size, couple);

  const auto [x, y, z] = lattice_.size;
  const Space space(queue_, {3 * x, y, waves * z});
  float* const coefficients = motion.coefficients();
  Memory before = queue_.allocate(space.size());
  space.assign(before.get(), coefficients);
  const double length = flow_decay * double(grid_.size[0]) * grid_.voxel.x;
  for (int half = 0; half < 2 * relaxation_sweeps; ++half) {
    queue_.for_each({divide_up(x, 2), y, harmonics * z},
                    RelaxFlow{motion.coefficients(),
                              systems_.get(),
                              {int(x), int(y), int(z)},
                              half % 2,
                              float(flow_stiffness / (length * length))});
  }
  if (earlier_) {
    space.combine(earlier_.get(), 1, before.get(), -1, earlier_.get());
    space.combine(coefficients, 1, coefficients, momentum, earlier_.get());
  }
  earlier_ = std::move(before);
}

}  // namespace conebeam::breathing
