#pragma once

#include "views/stage.hpp"

namespace conebeam {

/// The stage that removes specks that stand out by `threshold` times the noise, from views of size
/// `detector`. It writes line integrals or, with `as_transmission`, transmissions.
std::shared_ptr<const ViewStage> spot_stage(const Geometry& geometry, Detector detector,
                                            double threshold, bool as_transmission = false);

}  // namespace conebeam
