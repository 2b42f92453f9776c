#pragma once

// Derives the breathing phase of each view from a trace of the body's position.

#include <span>

#include "breathing/series.hpp"
#include "conebeam/types.hpp"

namespace conebeam::breathing {

/// The strongest periodic component that two traces have in common.
struct Rhythm {
  double period = 0;  ///< In views. It is 0 if the traces have no such component.
  /// The fraction of the traces' common power that lies within a factor of 1.6 of the period.
  double share = 0;
};

/// Finds that component from the traces' cross-spectrum. Periods above `longest` views are ignored.
Rhythm find_rhythm(const Series& a, const Series& b, double longest);

/// The times, in views, at which a detrended trace with about that period has its crests.
Series find_crests(const Series& trace, double period);

/// Returns each view's phase, which rises linearly from 0 at one crest to 1 at the next. There must
/// be at least two crests.
Series phases_between(const Series& crests, const Series& troughs, Index views);

/// The breath that each view belongs to, counted from 0, if the phases are in the order of time.
std::vector<Index> count_breaths(std::span<const double> phases);

}  // namespace conebeam::breathing
