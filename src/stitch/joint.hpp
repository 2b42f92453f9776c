#pragma once

#include "stitch/fit.hpp"

namespace conebeam::stitching {

/// How much of a volume's position its overlap with a neighbour determines.
enum class MatchKind {
  complete,
  /// The overlap shows x and y. Nothing in it changes along z, so any z fits equally well.
  uniform_along_z,
  featureless,
  unrelated,
};

/// The result of registering two neighbouring volumes. Whatever the overlap does not determine
/// stays as the grids state it.
struct Joint {
  MatchKind kind;
  Fit fit;

  [[nodiscard]] bool is_matched() const { return kind <= MatchKind::uniform_along_z; }
};

/// Fits each candidate pose of the coarse searches, and keeps the one that the overlap confirms.
Joint find_joint(const Pair& pair, const Lanes& lanes);

}  // namespace conebeam::stitching
