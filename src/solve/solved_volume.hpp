#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "conebeam/iterate.hpp"
#include "device/scratch.hpp"
#include "fbp/metal_patch.hpp"

namespace conebeam {

/// The voxels that a solver found, in memory or in a scratch file. The wanted grid is a part of
/// them.
struct SolvedVolume {
  /// Gives each slice of the wanted grid to the sink, roughly in order.
  void write(VolumeSink& sink) const;

  std::unique_ptr<Scratch> scratch;  ///< Null if the voxels are in memory.
  Memory voxels;                     ///< The voxels of the report's grid.
  SolverReport report;
  MetalPatch metal;  ///< The metal in the wanted grid. The solver saw views without it.
  Size3 wanted{};
  Size3 corner{};   ///< Where the wanted voxels start. Any outside the solved grid are air.
  int writers = 1;  ///< The number of threads whose slices fit in the budget.
};

/// A caller's settings for a job that needs scratch files.
struct ScratchHooks {
  std::filesystem::path nearby;  ///< A suitable folder for the files, or empty.
  /// If it is set, this gets the note about the files before the work starts, instead of the
  /// report.
  std::function<void(const std::string&)> on_note;
};

/// Like iterate() for a scan, but the result need not fit in memory. The budget leaves room for the
/// sink that the options describe.
SolvedVolume solve_scan(const Scan& scan, const Grid& grid, const SolverOptions& solver,
                        const FdkOptions& options, const ScratchHooks& hooks = {});

}  // namespace conebeam
