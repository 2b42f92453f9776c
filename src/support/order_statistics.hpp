#pragma once

#include <algorithm>
#include <iterator>

#include "conebeam/types.hpp"

namespace conebeam {

/// The value that would be at index `rank` if the values were sorted. The call reorders the values.
template <class Values>
auto value_at_rank(Values& values, Index rank) {
  const auto nth = std::ranges::begin(values) + rank;
  std::ranges::nth_element(values, nth);
  return *nth;
}

/// The median of one or more values. For an even count, it is the greater of the middle two. The
/// call reorders the values.
template <class Values>
auto upper_median(Values& values) {
  return value_at_rank(values, std::ssize(values) / 2);
}

}  // namespace conebeam
