#pragma once

#include <array>

#include "align/view_stack.hpp"
#include "breathing/series.hpp"

namespace conebeam::breathing {

/// How the body moves along the rotation axis, as the Amsterdam shroud shows it (Zijp, Sonke and
/// van Herk, Proc. ICCR, 507, 2004). Each view is summed across its columns and differentiated
/// along its rows, and the edges in that profile are followed from view to view.
struct Shroud {
  /// The views' rows must lie across the axis.
  explicit Shroud(const alignment::ViewStack& views);

  /// The mean position of the edges, in rows from where they were in the first view. Edges that
  /// stand still count too, so this moves less than the diaphragm does.
  Series position;
  /// `position` from the even columns alone and from the odd ones alone, which share no noise.
  std::array<Series, 2> halves;
  Series attenuation;  ///< The sum of each view's line integrals.
};

}  // namespace conebeam::breathing
