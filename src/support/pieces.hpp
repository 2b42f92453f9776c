#pragma once

// Cutting runs of indices into pieces.

#include <algorithm>

#include "conebeam/types.hpp"

namespace conebeam {

constexpr Index divide_up(Index a, Index b) { return (a + b - 1) / b; }
constexpr Index round_up(Index a, Index b) { return divide_up(a, b) * b; }

constexpr Range overlap(Range a, Range b) {
  return {std::max(a.begin, b.begin), std::min(a.end, b.end)};
}

/// Piece number `index`, when `whole` is cut into pieces of `length`. The last piece may be short.
constexpr Range piece_of(Range whole, Index length, Index index) {
  const Index begin = whole.begin + index * length;
  return {begin, std::min(begin + length, whole.end)};
}

template <class Visit>
void for_each_piece(Range whole, Index length, const Visit& visit) {
  for (Index k = 0; k * length < whole.size(); ++k) visit(piece_of(whole, length, k));
}

}  // namespace conebeam
