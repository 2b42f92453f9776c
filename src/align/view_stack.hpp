#pragma once

// Smoothed and reduced copies of a scan's views, on which shifts are measured.

#include <span>
#include <vector>

#include "conebeam/alignment.hpp"
#include "conebeam/calibration.hpp"

namespace conebeam::alignment {

/// Maps the pixels of an output image onto those of an input, in columns and in rows. The two
/// images share a corner if the shift is zero.
struct Sampling {
  std::array<double, 2> scale{1, 1};  ///< The pitch of the output, in pixels of the input.
  Shift shift{};                      ///< Where the output starts, in pixels of the input.
};

/// Samples an image through a Gaussian that is just wide enough to prevent aliasing, and repeats
/// its edges. Unlike a mean over bins or a linear interpolation, that moves every feature by
/// exactly the same distance, and blurs it alike whatever the shift.
void resample(std::span<const float> in, Detector from, std::span<float> out, Detector to,
              const Sampling& sampling);

/// Line integrals of every view, as [view][row][column].
struct ViewStack {
  Geometry geometry;
  std::array<double, 2> scale;  ///< The size of a pixel, in columns and rows of the scan.
  std::vector<float> pixels;

  [[nodiscard]] std::span<const float> view(Index i) const {
    const Index count = geometry.detector().pixels();
    return std::span(pixels).subspan(i * count, count);
  }
};

/// The geometry of a detector with the same outline, but another number of pixels.
Geometry with_pixels(const Geometry& geometry, Detector size);

/// Reads all of a scan's views, and reduces them to a size.
ViewStack read_reduced(const Scan& scan, Detector size, const CalibrationLimits& limits);

ViewStack reduced(const ViewStack& views, Detector size);

/// The sampling that takes an image to another size with the same outline.
inline Sampling resizing(Detector from, Detector to) {
  return {{double(from.columns) / double(to.columns), double(from.rows) / double(to.rows)}};
}

}  // namespace conebeam::alignment
