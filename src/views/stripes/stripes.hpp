#pragma once

// The stripes of one detector row's sinogram, which would draw rings about the axis.
//
// The views are averaged in a few blocks along the orbit. The object moves from block to block and
// the detector does not, so a stripe is what stays in place. An object that is concentric with the
// axis stays in place too, but on both sides of the axis. The kinds of stripe are those of Vo,
// Atwood and Drakopoulos (Optics Express 26, 28396, 2018). docs/corrections.md has the rules.

#include "views/stripes/profiles.hpp"

namespace conebeam::stripes {

/// A sinogram, averaged in blocks of views. The searches subtract what they find from `means`.
struct Sinogram {
  Profiles means;      ///< Each block's mean line integrals.
  Profiles roughness;  ///< Each block's mean of |p(v − 1) − 2 p(v) + p(v + 1)| over its views v.
  Mirror mirror;
  /// At 1, the searches remove what the data support. Larger values require less evidence.
  float sensitivity = 1;
  std::vector<bool> faulty;  ///< The columns that cannot be corrected, and are to be interpolated.
  float tallest_band = 0;    ///< The height of the tallest stripe that was found on its own.

  [[nodiscard]] Index columns() const { return length(means.front()); }
  [[nodiscard]] Index blocks() const { return std::ssize(means); }

  /// Whether some columns that have no mirror image may be the shadow of a thin wall around the
  /// axis. A wall makes a peak, as a stripe does, but also a step: the rays on one side of the peak
  /// cross the wall, and those on the other side do not.
  [[nodiscard]] bool may_be_wall(Range run) const;
};

/// The searches get line integrals scaled to a maximum of 1. Values below this are rounding error.
inline constexpr float negligible = 1e-5F;

/// A stripe that comes and goes must show in this many blocks. The tip of a small feature's
/// sinusoid, where it turns back, is as straight as a stripe for one or two.
inline constexpr Index least_blocks = 3;

/// These mark as faulty the pixels that change far less (stuck) or far more (flickering) from view
/// to view than their neighbours do.
void find_stuck_pixels(Sinogram& sinogram);
void find_flickering_pixels(Sinogram& sinogram);

/// Marks as faulty the runs of up to three pixels that are far off in only some of the blocks.
void find_erratic_pixels(Sinogram& sinogram);

/// Removes steady stripes of any width that have sharp edges.
void remove_sharp_bands(Sinogram& sinogram);

/// Removes steady stripes with soft edges, as from dust on a scintillator.
void remove_soft_bands(Sinogram& sinogram);

/// Removes stripes with sharp edges whose height changes along the orbit.
void remove_partial_bands(Sinogram& sinogram);

/// Removes the many weak stripes that come from a small error in every pixel's gain.
void remove_dense_stripes(Sinogram& sinogram);

/// The stripes and faulty pixels found in one row.
struct Stripes {
  Profile steady;  ///< Each pixel's mean error.
  Profiles drift;  ///< Each block's error, minus `steady`.
  std::vector<bool> faulty;
  float tallest_band = 0;
};

/// Runs the searches. The search for dense stripes runs only if `with_dense` is set. Values that
/// are not finite are interpolated first.
Stripes find_stripes(Sinogram sinogram, bool with_dense = true);

}  // namespace conebeam::stripes
