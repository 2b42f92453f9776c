#pragma once

// Fits a model to one ball's shadow, to find its centre to a small fraction of a pixel.

#include <optional>
#include <span>
#include <vector>

#include "calibrate/balls/pose.hpp"

namespace conebeam::balls {

/// The line integrals of one view.
struct Image {
  Detector size;
  std::vector<float> pixels;

  [[nodiscard]] float at(Index column, Index row) const {
    return pixels[row * size.columns + column];
  }
};

/// The shadow of a ball. At a distance ρ from its centre, rays cross a fraction c = √(1 − ρ² / r²)
/// of the ball's diameter, and the line integral is `linear` · c + `quadratic` · c². The second
/// term models beam hardening, and the rim is rounded off over `softness` pixels to model blur.
struct Shadow {
  Pixel center;       ///< Where the ray through the ball's centre lands.
  double radius = 0;  ///< In pixels.
  double linear = 0;
  double quadratic = 0;
  double softness = 0.3;
  double error = 0;   ///< The standard error of each of the centre's coordinates, in pixels.
  double misfit = 0;  ///< The root mean square of what the model leaves unexplained.

  [[nodiscard]] double height() const { return linear + quadratic; }

  /// The radius of the patch of pixels that a fit reads.
  [[nodiscard]] double reach() const { return 1.4 * radius + 4; }
};

/// The standard deviation, in pixels, of the Gaussian that must smooth an image before shadows are
/// fitted to it.
inline constexpr double fitting_blur = 0.7;

/// Fits a shadow and the background under it, starting from a guess. Pixels that `others` cover are
/// left out. Returns nothing if the fit diverges.
std::optional<Shadow> fit_shadow(const Image& image, const View& view, Shadow guess,
                                 std::span<const Shadow> others = {});

/// Adds a multiple of a shadow to an image.
void add_shadow(Image& image, const View& view, const Shadow& shadow, double factor);

}  // namespace conebeam::balls
