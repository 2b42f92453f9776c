#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "conebeam/diagnostic.hpp"
#include "conebeam/fdk.hpp"
#include "device/job.hpp"
#include "fbp/device_array.hpp"
#include "fbp/truncation_watch.hpp"

namespace conebeam {

/// A reconstruction as mathematics, before any device is chosen.
struct FdkProblem {
  Orbit orbit;  ///< Of the scan as it was given.
  Scan scan;    ///< With rows along the source's motion.
  std::function<void(Index view, std::span<float> table)> fill_table;
  FdkJob job;
  double depth_unit;                            ///< Of the job's matrices, in mm.
  Range slices;                                 ///< Those that are wanted.
  std::vector<Range> slice_rows;                ///< The detector rows that each slice needs.
  Index measured_pixels;                        ///< In one view as it was given.
  std::function<Index()> bad_pixels_in_source;  ///< Empty unless the source mends them itself.
  std::vector<std::string> notes;
  std::vector<Diagnostic> warnings;
  Corrections corrections;
  std::shared_ptr<const TruncationWatch> watch;  ///< Null if rows are extended.
  const DeviceSource* on_device = nullptr;       ///< The source of `scan`, if it is one.

  /// The memory that read_chunk() needs.
  [[nodiscard]] Index chunk_bytes(Index views, Index rows) const;

  /// Reads some rows of some views in parallel, with their weights. If they are to stay `in_place`
  /// on a device, it needs the memory for no rows.
  [[nodiscard]] Chunk read_chunk(Range views, Range rows, std::byte* memory,
                                 bool in_place = false) const;
};

/// The pose of a view's filtered image, with the scale that a job's weights assume.
View as_filtered(View view, Index left_margin, double depth_unit);

/// Throws InputError if a scan's parts disagree.
void validate(const Scan& scan);

/// Only the first step of a job, with weights of 1, for some rows of a scan on any orbit.
FdkProblem pose_reading(const Scan& scan, Corrections corrections, Range rows);

/// Throws InputError if FDK cannot serve the scan or the grid.
FdkProblem pose_problem(const Scan& scan, const Grid& grid, const FdkOptions& options);

}  // namespace conebeam
