#pragma once

#include <optional>

#include "conebeam/processor.hpp"

namespace conebeam::morphometry {

struct Threshold {
  double value = 0;
  Interval peaks;                   ///< The typical values of the background and of the material.
  std::optional<Diagnostic> doubt;  ///< Why the histogram does not bear the value out.
};

/// The value halfway between the two main peaks of the histogram, which is known as ISO-50 (Kruth
/// et al., CIRP Annals 60, 821, 2011). A blurred edge passes through it at the true surface. Throws
/// InputError if there are no two peaks.
Threshold find_threshold(const VolumeSource& volume, const Processor& processor);

}  // namespace conebeam::morphometry
