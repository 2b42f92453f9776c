#pragma once

// The mean of a survey's views. Turning blurs the object in it but not the detector, so what stands
// out over one or two columns is taken to be a pixel's own steady error.

#include "views/stage.hpp"

namespace conebeam::mean_view {

constexpr Index sums_per_row(Index columns) { return 2 * columns; }

void add(Queue& queue, const SurveyBatch& batch);

/// The steady error of each pixel of a row. Those that are `stuck` are left out of the mean.
std::vector<float> steady_errors(std::span<const float> sums, const std::vector<bool>& stuck);

}  // namespace conebeam::mean_view
