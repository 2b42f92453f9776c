#pragma once

#include <span>
#include <vector>

#include "conebeam/scan.hpp"

namespace conebeam {

/// One row of one view, as it is stored.
struct SampledRow {
  Index view;
  Index row;
  std::vector<float> values;
};

/// Reads about a hundred rows, spread evenly over the views and the detector. They show what kind
/// of scan this is at little cost.
std::vector<SampledRow> sample_rows(const ProjectionSource& source);

/// Reads the same detector rows from the given views.
std::vector<SampledRow> sample_rows(const ProjectionSource& source, std::span<const Index> views);

}  // namespace conebeam
