#pragma once

#include <optional>
#include <vector>

#include "conebeam/calibration.hpp"

namespace conebeam::calibration {

/// Tests a helix's feed against its views. The orbit's axis must be z, as it is for every orbit
/// that is built from options.
///
/// The sum of a row of line integrals is nearly the object's mass at that row's height, from any
/// side. So the profile of those sums slides along the detector as the object travels, and the
/// right feed lines up the profiles of all views. The test needs neither the axis nor the sense of
/// rotation, and works at any pitch. A cone beam's parallax limits its accuracy to a few per cent
/// of the feed.
class FeedCheck {
 public:
  /// Reads a sample of the views.
  FeedCheck(const Scan& scan, const CalibrationLimits& limits);

  /// Whether the views line up under this feed, and not under its opposite.
  [[nodiscard]] bool supports(double feed) const;

  /// Whether the views line up far better under another feed.
  [[nodiscard]] bool contradicts(double feed) const;

  /// The feed that fits best, if the views support it.
  [[nodiscard]] std::optional<double> estimate() const;

 private:
  /// The semblance of the profiles when they are shifted by a feed (Neidell and Taner, Geophysics
  /// 36, 1971), leaving out each profile's product with itself. It is 1 if the profiles all agree,
  /// and 0 if they are unrelated.
  [[nodiscard]] double semblance(double feed) const;

  std::size_t rows_ = 0;
  double row_height_ = 0;       ///< The distance between rows along z, at the axis.
  std::vector<double> turns_;   ///< The turns from the first view to each sampled view.
  std::vector<double> slopes_;  ///< The profiles' derivatives, as [view][row].
  double best_feed_ = 0;
  double best_semblance_ = 0;
};

/// The distance in mm between neighbouring rows of a view, along z at the axis.
double row_height(const View& view);

}  // namespace conebeam::calibration
