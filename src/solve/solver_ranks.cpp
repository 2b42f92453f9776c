#include "solve/solver_ranks.hpp"

#include <array>
#include <cmath>

#include "device/space.hpp"
#include "run/cluster/lockstep_queue.hpp"

namespace conebeam {
namespace {

/// Throws InputError unless this rank's problem matches the root's. Ranks may find the scan under
/// different names, so its size and its sum of squares are compared.
void require_same_as_root(const LinearProblem& problem) {
  const System& A = problem.A;
  const std::array shape{A.grid.size, A.view_box()};
  const double energy = Space(problem.arrays, A.view_box()).square(problem.y);
  const auto roots_shape = A.ring->from_root(shape);
  const double roots_energy = A.ring->from_root(energy);
  // A sum that is not finite passes, and is refused later with its own cause.
  if (shape != roots_shape || std::abs(energy - roots_energy) > 1e-3 * roots_energy) {
    throw InputError(
        "its projections, or the voxels to solve for, are not those of rank 0. If each process has "
        "its own scan and output, set CONEBEAM_MPI=off");
  }
}

}  // namespace

void in_lockstep(const LinearProblem& problem, Start start,
                 const std::function<void(Queue&)>& solve) {
  const cluster::Ring* ring = problem.A.ring;
  Queue& own = problem.arrays;
  if (ring == nullptr) return solve(own);
  require_same_as_root(problem);
  if (start != Start::zero) {
    const Grid& grid = problem.A.grid;
    ring->all_gather(problem.x, grid.size[2], grid.slice_voxels(), &own);
  }
  cluster::LockstepQueue arrays(own, *ring);
  solve(arrays);
  ring->close();
}

}  // namespace conebeam
