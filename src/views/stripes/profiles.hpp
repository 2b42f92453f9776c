#pragma once

// Filters along one detector row, which the searches for stripes share.

#include <optional>
#include <span>
#include <valarray>
#include <vector>

#include "support/pieces.hpp"

namespace conebeam::stripes {

/// A value for each column.
using Profile = std::valarray<float>;

/// A profile for each block of consecutive views.
using Profiles = std::vector<Profile>;

inline Index length(const Profile& profile) { return Index(profile.size()); }

Profile larger(Profile a, const Profile& b);
Profile smaller(Profile a, const Profile& b);

/// The values of some columns. Those beyond the ends of the profile are left out.
Profile part_of(const Profile& profile, Range columns);

/// The values `distance` columns further on. Beyond its ends, the profile is extended by point
/// reflection about its last value, so that it keeps its slope.
Profile shifted(const Profile& profile, Index distance);

/// The negated second difference 2 p(c) − p(c − lag) − p(c + lag), which is 0 for a straight line.
Profile second_difference(const Profile& profile, Index lag);

/// The mean, maximum and median within `reach` columns of each column. A wide median is taken at
/// intervals, from a sample of its columns, and interpolated.
Profile running_mean(const Profile& profile, Index reach);
Profile running_max(const Profile& profile, Index reach);
Profile running_median(const Profile& profile, Index reach);

/// Each column's values over the blocks, in ascending order.
Profiles sorted_across(Profiles blocks);

/// Each column's median over the blocks.
Profile median_across(Profiles blocks);

/// For each block, each column's median over the blocks within `reach` of it.
Profiles running_median_across(const Profiles& blocks, Index reach);

/// Replaces the values of the `missing` columns by straight lines between the others.
void bridge(Profile& profile, const std::vector<bool>& missing);

/// The standard deviation of zero-mean Gaussian values, divided by their median magnitude.
inline constexpr float sigma_per_median = 1.4826F;

/// Reflection about the rotation axis. An object that is concentric with the axis casts the same
/// shadow on both sides of it, while a fault of the detector lies on one side only.
struct Mirror {
  std::optional<double> axis_column;  ///< Absent if the row does not cross an axis.

  /// Whether a column's mirror image lies on a detector of so many columns.
  [[nodiscard]] bool sees(Index column, Index columns) const;

  /// The profile's value at the mirror image of a column, or 0 if that is off the detector.
  [[nodiscard]] float at(const Profile& profile, double column) const;

  [[nodiscard]] Profile image_of(const Profile& profile) const;
};

}  // namespace conebeam::stripes
