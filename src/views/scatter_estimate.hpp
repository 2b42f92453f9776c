#pragma once

#include "views/scatter_removal_kernels.hpp"

namespace conebeam {

/// A scan's scatter and beam hardening, as src/physics finds them. The estimate is tied to rays and
/// not to pixel indices, so it still applies when the scan is turned, cropped, binned or thinned.
struct ScatterEstimate {
  /// All views of the scan. The images below span this geometry's detector.
  Geometry geometry;
  CoarseImages scatter;          ///< One image for each view. All four are as in ScatterCorrection.
  CoarseImages bone;             ///< One image for each view.
  CoarseImages bowtie;           ///< One image for all views.
  CoarseImages linearisation{};  ///< One set of images for all views.

  [[nodiscard]] Index table_bytes() const {
    return scatter.bytes() + bone.bytes() + bowtie.bytes() + linearisation.bytes();
  }

  /// The correction with pointers to the host's copies of the images.
  [[nodiscard]] ScatterCorrection correction() const {
    return {scatter.first(), bone.first(), bowtie.first(), linearisation.first()};
  }
};

}  // namespace conebeam
