#pragma once

// The mean of a survey's views. The rotation blurs the object in the mean, but not the detector's
// defects. So a feature one or two columns wide is taken to be a pixel's constant error.

#include "views/stage.hpp"

namespace conebeam::mean_view {

constexpr Index sums_per_row(Index columns) { return 2 * columns; }

void add(Queue& queue, const SurveyBatch& batch);

/// The steady error of each pixel of a row. Those that are `stuck` are left out of the mean.
std::vector<float> steady_errors(std::span<const float> sums, const std::vector<bool>& stuck);

}  // namespace conebeam::mean_view
