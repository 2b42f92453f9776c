#pragma once

#include "conebeam/iterate.hpp"
#include "solve/solver_devices.hpp"
#include "solve/system.hpp"

namespace conebeam {

/// The options for a first estimate. It refuses no doubts, and reports a progress of 0.
FdkOptions start_options_of(const FdkOptions& options);

/// Runs a solver on the device where its arrays fit best. It is constructed before any large array
/// exists, and throws InputError if the arrays would not fit.
class SolverRun {
 public:
  /// `host_floats` is what the caller will allocate in memory besides. With `scratch`, the solver's
  /// host arrays are files there, and the caller's may be too. CGLS is preconditioned if the
  /// problem is `of_a_scan` or supersampled, and is otherwise the textbook's.
  SolverRun(Geometry geometry, const Grid& grid, const SolverOptions& solver, FdkOptions options,
            const Place& y, const Place& x, Index host_floats, Scratch* scratch,
            bool of_a_scan = false);

  /// Declares that only these columns of y were measured, and that the others continue its rows.
  void set_measured_columns(Range columns) { measured_columns_ = columns; }

  /// `x` holds the first estimate, unless the start is zero. `bad_pixels` counts the mended pixels
  /// of y.
  SolverReport run(const float* y, float* x, Index bad_pixels = 0);

  /// The options for an FDK start on the same devices, within what the caller's arrays leave.
  [[nodiscard]] FdkOptions start_options() const;

  [[nodiscard]] const Queues& queues() const { return devices_.first; }
  [[nodiscard]] const Budgets& budgets() const { return budgets_; }

  /// The budget that the caller's arrays take, including the window on any scratch files.
  [[nodiscard]] Index host_bytes() const { return host_bytes_; }

  /// The bytes that the solver's own arrays take in the scratch files.
  [[nodiscard]] Index scratch_bytes() const { return scratch_bytes_; }

 private:
  /// Copies an array from the host to the card, or back.
  void transfer(const float* from, Index count, float* to);

  void solve(Queue& arrays, const float* y, float* x);

  /// Adds a warning or a doubt if the volume leaves too much of the projections `unexplained`. That
  /// fraction excludes noise and detail finer than a voxel.
  void check_fit(double unexplained);

  Geometry geometry_;
  Grid grid_;
  Range measured_columns_{0, geometry_.detector().columns};
  SolverOptions solver_;
  FdkOptions options_;
  Scratch* scratch_;
  Index scratch_bytes_ = 0;
  Index host_bytes_;
  Budgets budgets_;
  SolverDevices devices_;
  Queue& queue_;
  bool passes_through_ = false;  ///< The arrays stay on the host, and pass through a card.
  bool uploads_y_ = false;       ///< The solver runs on a card, and y must be uploaded first.
  bool uploads_x_ = false;
  std::optional<cluster::Ring> ring_;
  System system_;
  SolverReport report_;
};

}  // namespace conebeam
