#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "conebeam/diagnostic.hpp"
#include "conebeam/fdk.hpp"
#include "fbp/cone_terms.hpp"
#include "fbp/fill.hpp"
#include "fbp/helical.hpp"
#include "fbp/metal_patch.hpp"
#include "views/chain.hpp"

namespace conebeam {

/// The mathematical description of a reconstruction, before any device is chosen.
struct FdkProblem {
  Orbit orbit;       ///< The orbit of the scan as it was given.
  StageChain chain;  ///< Its output views have their rows along the source's motion.
  FdkJob job;        ///< The devices' work, which includes the chain's last row program.
  std::function<void(Index view, std::span<float> table)> fill_table;
  double depth_unit;              ///< The unit of depth in the job's matrices, in mm.
  Range slices;                   ///< The slices to reconstruct.
  std::vector<Range> slice_rows;  ///< For each slice, the rows of the chain's output that it needs.
  std::vector<std::string> notes;
  std::vector<Diagnostic> warnings;
  std::optional<OutsideFill> fill;                ///< Absent if every voxel keeps its value.
  std::shared_ptr<const HelicalProblem> helix{};  ///< Null for any other orbit.
  std::optional<ConeTerms> cone_terms{};          ///< Present if they were asked for.
  std::shared_ptr<const MetalPatch> metal{};      ///< Null until a run makes it, or without metal.

  /// The views that some slices need.
  [[nodiscard]] Range views_of(Range some) const {
    return helix ? helix->views_of(some) : Range{0, std::ssize(job.matrices)};
  }

  /// The number of voxel updates: the pairs of a wanted voxel and a view that is added to it.
  [[nodiscard]] double updates() const {
    if (helix) return std::max(helix->updates(slices), 1.0);
    return double(job.slice_voxels() * slices.size()) * double(job.matrices.size());
  }

  /// Applies the cone terms, the metal patch and the outside fill to a summed slice.
  void finish_slice(Index z, std::span<float> slice) const {
    if (cone_terms) cone_terms->apply(z, slice);
    if (metal) metal->apply(z, slice);
    if (fill) fill->apply(z, slice);
  }

  /// Null unless the views go through a ViewDerivative on their way to the filter.
  [[nodiscard]] const ViewDerivative::Tables* derivative() const {
    return helix ? helix->derivative() : nullptr;
  }
};

/// The pose of a view's filtered image, with the scale that a job's weights assume.
View as_filtered(View view, Index left_margin, double depth_unit);

/// Builds the problem. Throws InputError if FDK cannot reconstruct the scan on this grid.
FdkProblem pose_problem(const Scan& scan, const Grid& grid, const FdkOptions& options);

}  // namespace conebeam
