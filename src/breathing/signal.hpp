#pragma once

#include "align/view_stack.hpp"
#include "conebeam/breathing.hpp"

namespace conebeam::breathing {

/// Throws InputError if the options are out of range, or do not suit a scan of this many views.
void check_options(const BreathingOptions& options, Index views);

/// Returns the signal that the options give or, if they give none, the one that the views show,
/// with any doubts about it. The views' rows must lie across the axis. Throws InputError if a
/// signal is sought and the views show no breathing.
BreathingSignal find_or_check_signal(const alignment::ViewStack& views, const Orbit& orbit,
                                     const BreathingOptions& options);

}  // namespace conebeam::breathing
