#pragma once

// Arithmetic on series that have one value for each view.

#include <vector>

namespace conebeam::breathing {

using Series = std::vector<double>;

/// Local linear regression: each value is replaced by that of the straight line that best fits its
/// neighbours, with Gaussian weights. Unlike a plain Gaussian mean, this follows a slope right up
/// to both ends.
Series smoothed(const Series& values, double sigma);

/// The values minus smoothed(values, sigma).
Series detrended(Series values, double sigma);

double mean_of(const Series& values);

/// The mean of the products of two series, which is their covariance if they are detrended.
double mean_product(const Series& a, const Series& b);

/// mean_product(), normalised to lie from −1 to 1. It is 0 if either series is all zeros.
double correlation(const Series& a, const Series& b);

}  // namespace conebeam::breathing
