#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "conebeam/fdk.hpp"
#include "fbp/assignment.hpp"
#include "fbp/problem.hpp"
#include "fbp/survey.hpp"

namespace conebeam {

/// What one device did.
struct LaneResult {
  Index slices = 0;
  std::set<std::string> kernels;
  std::vector<Index> bad_pixels;  ///< For each detector row; 0 for those that it did not read.
  std::vector<Timeline::Span> spans;
};

/// Streams every slab from the problem's source, through one of the devices, to the sink.
std::vector<LaneResult> run_pipeline(const FdkProblem& problem, const std::optional<Survey>& survey,
                                     std::span<const Assignment> assignments, VolumeSink& sink,
                                     const Progress& progress);

}  // namespace conebeam
