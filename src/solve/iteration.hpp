#pragma once

#include "conebeam/iterate.hpp"
#include "solve/solver_devices.hpp"
#include "solve/system.hpp"

namespace conebeam {

/// The options for making a first estimate, which is never refused, and counts as no progress.
FdkOptions as_a_start(const FdkOptions& options);

/// Runs a solver where its arrays fit best. It is constructed before anything large exists, and
/// throws InputError if that would not fit.
class Iteration {
 public:
  /// `host_floats` are what the caller is going to allocate in memory besides. Given `scratch`, the
  /// solver's arrays on the host are files there, and so may the caller's be. A caller's own system
  /// of equations gets the textbook's CGLS where it can, and one that is `of_a_scan` never does.
  Iteration(Geometry geometry, const Grid& grid, const SolverOptions& solver, FdkOptions options,
            const Place& y, const Place& x, Index host_floats, Scratch* scratch,
            bool of_a_scan = false);

  /// Says that only these columns of y were measured, and that the others continue its rows.
  void set_measured_columns(Range columns) { measured_columns_ = columns; }

  /// `x` holds the first estimate, unless that is zero. So many `bad_pixels` of y were filled in.
  SolverReport run(const float* y, float* x, Index bad_pixels = 0);

  /// The options for an FDK start on the same devices, within what the caller's arrays leave.
  [[nodiscard]] FdkOptions start_options() const;

  [[nodiscard]] const Queues& queues() const { return devices_.first; }
  [[nodiscard]] const Budgets& budgets() const { return budgets_; }

  /// What the caller's arrays take of the budget, with the window on any scratch files.
  [[nodiscard]] Index host_bytes() const { return host_bytes_; }

  /// What its own arrays take of the scratch files.
  [[nodiscard]] Index scratch_bytes() const { return scratch_bytes_; }

 private:
  /// Copies an array from the host to the card, or back.
  void transfer(const float* from, Index count, float* to);

  void solve(Queue& arrays, const float* y, float* x);

  /// Takes the share of the projections that the volume does not explain, apart from noise and
  /// detail.
  void judge(double unexplained);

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
  bool uploads_y_ = false;  ///< The arrays stay on a card, and this one has to get there first.
  bool uploads_x_ = false;
  std::optional<cluster::Ring> ring_;
  System system_;
  SolverReport report_;
};

}  // namespace conebeam
