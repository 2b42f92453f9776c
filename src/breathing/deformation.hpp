#pragma once

// The model of breathing. The reference volume shows each piece of tissue at its mean place y. At
// the phase φ, that tissue is at y + v(y, φ), where
//
//     v(y, φ) = Σₕ aₕ(y) cos 2πhφ + bₕ(y) sin 2πhφ.
//
// The vectors aₕ and bₕ are given on a lattice, and are linear between its nodes.

#include <vector>

#include "breathing/deformation_kernels.hpp"
#include "conebeam/grid.hpp"
#include "device/queue.hpp"

namespace conebeam::breathing {

struct MotionField {
  Grid lattice;
  std::vector<float> coefficients;  ///< [wave][z][y][x][component], in mm.

  /// The greatest displacement of any tissue from its mean place, in mm along each axis.
  [[nodiscard]] Vec3 reach() const;
};

/// The Fourier terms at a phase φ: 1, cos 2πφ, sin 2πφ, cos 4πφ and so on.
TermWeights terms_at(double phase);

Rescaling rescaling(const Grid& from, const Grid& to);
Samples samples_of(const float* values, const Grid& grid);

/// For each column of a grid, the lowest and the highest z index that falls on the rows of every
/// view.
std::vector<float> heights_seen(const Geometry& geometry, const Grid& grid);

/// A MotionField in a queue's memory.
class Deformation {
 public:
  /// If `heights` is given, from heights_seen() for the lattice, no displacement leads further out
  /// of that range of heights.
  Deformation(Queue& queue, const MotionField& motion, std::span<const float> heights = {});

  /// The number of floats that a Deformation holds in the queue's memory.
  static Index floats(const Grid& lattice);

  /// Maps the voxels of the reference to their places in a volume of one phase. The result stays
  /// valid until this function or into_reference() is called again.
  [[nodiscard]] Displacement into_phase(double phase, const Grid& reference, const Grid& volume);

  /// Maps the voxels of a volume of one phase to their places in the reference.
  [[nodiscard]] Displacement into_reference(double phase, const Grid& volume,
                                            const Grid& reference);

  [[nodiscard]] float* coefficients() const { return coefficients_.get(); }
  [[nodiscard]] MotionField read() const;

 private:
  void evaluate(double phase);
  [[nodiscard]] Displacement through(float* field, const Grid& from, const Grid& to);

  Queue& queue_;
  Grid lattice_;
  QueueArray<float> coefficients_;
  QueueArray<float> heights_;
  Memory field_;
  Memory inverse_;
};

}  // namespace conebeam::breathing
