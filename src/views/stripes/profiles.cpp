#include "views/stripes/profiles.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "device/measured_row.hpp"
#include "support/order_statistics.hpp"

namespace conebeam::stripes {
namespace {

/// An index that is reflected at both ends of a list, without repeating them.
Index reflected(Index index, Index count) {
  return std::clamp<Index>(index < count ? std::abs(index) : 2 * count - 2 - index, 0, count - 1);
}

void put_in_order(Profile& low, Profile& high) {
  for (Index c = 0; c < length(low); ++c) {
    const float a = low[c];
    const float b = high[c];
    low[c] = a < b ? a : b;
    high[c] = a > b ? a : b;
  }
}

Profile narrow_median(const Profile& profile, Index reach) {
  const Index count = length(profile);
  Profiles copies;
  for (Index k = -reach; k <= reach; ++k) {
    Profile& copy = copies.emplace_back(profile.shift(int(k)));
    for (Index c = 0; c < std::min(reach, count); ++c) {
      for (const Index end : {c, count - 1 - c}) copy[end] = profile[reflected(end + k, count)];
    }
  }
  return median_across(std::move(copies));
}

}  // namespace

Profile larger(Profile a, const Profile& b) {
  for (Index c = 0; c < length(a); ++c) a[c] = std::max(a[c], b[c]);
  return a;
}

Profile smaller(Profile a, const Profile& b) {
  for (Index c = 0; c < length(a); ++c) a[c] = std::min(a[c], b[c]);
  return a;
}

Profile part_of(const Profile& profile, Range columns) {
  const Range part = overlap(columns, {0, length(profile)});
  return part.empty() ? Profile() : Profile(&profile[part.begin], part.size());
}

Profile shifted(const Profile& profile, Index distance) {
  const Index count = length(profile);
  Profile moved = profile.shift(int(distance));
  const Index end = distance < 0 ? 0 : count - 1;
  for (Index k = 0; k < std::min(std::abs(distance), count); ++k) {
    const Index c = distance < 0 ? k : end - k;
    moved[c] = 2 * profile[end] - profile[reflected(c + distance, count)];
  }
  return moved;
}

Profile second_difference(const Profile& profile, Index lag) {
  return 2.0F * profile - shifted(profile, -lag) - shifted(profile, lag);
}

Profile running_mean(const Profile& profile, Index reach) {
  // The window is built from sums over runs of 1, 2, 4, … values. A sliding sum would need
  // subtraction, which loses small values beside large ones.
  const auto window_sums = [reach](const Profile& values) {
    Profile runs(values.size() + 2 * reach);
    std::ranges::copy(values, &runs[reach]);
    Profile sums(values.size());
    Index done = 0;
    for (Index run = 1; run <= 2 * reach + 1; run *= 2) {
      if (((2 * reach + 1) & run) != 0) {
        for (Index c = 0; c < length(sums); ++c) sums[c] += runs[c + done];
        done += run;
      }
      for (Index c = 0; c + run < length(runs); ++c) runs[c] += runs[c + run];
    }
    return sums;
  };
  Profile mean = window_sums(profile);
  const int last = int(profile.size()) - 1;
  for (int c = 0; c <= last; ++c) {
    mean[c] /= float(std::min(c, int(reach)) + std::min(last - c, int(reach)) + 1);
  }
  return mean;
}

Profile running_max(const Profile& profile, Index reach) {
  Profile most = profile;
  for (Index done = 0; done < reach;) {
    const Index step = std::min(done + 1, reach - done);
    const Profile before = most;
    for (Index c = step; c < length(most); ++c) most[c] = std::max(most[c], before[c - step]);
    for (Index c = step; c < length(most); ++c) {
      most[c - step] = std::max(most[c - step], before[c]);
    }
    done += step;
  }
  return most;
}

Profile running_median(const Profile& profile, Index reach) {
  if (reach <= 8) return narrow_median(profile, reach);
  const Index stride = divide_up(reach, 64);
  const auto median_at = [&](Index column) {
    const Range near = overlap({column - reach, column + reach + 1}, {0, length(profile)});
    Profile window = profile[std::slice(near.begin, divide_up(near.size(), stride), stride)];
    return upper_median(window);
  };
  const Index last = length(profile) - 1;
  Profile medians(median_at(0), profile.size());
  for (Index from = 0; from < last; from += reach) {
    const Index to = std::min(from + reach, last);
    const float slope = (median_at(to) - medians[from]) / float(to - from);
    for (Index c = from + 1; c <= to; ++c) medians[c] = medians[from] + slope * float(c - from);
  }
  return medians;
}

Profiles sorted_across(Profiles blocks) {
  // Batcher's merge exchange (Knuth, The Art of Computer Programming 3, 5.2.2) takes the same steps
  // in every column, so it is vectorised.
  const std::size_t count = blocks.size();
  const std::size_t top = std::bit_ceil(count) / 2;
  for (std::size_t p = top; p > 0; p /= 2) {
    for (std::size_t q = top, r = 0, d = p; d > 0; d = q - p, q /= 2, r = p) {
      for (std::size_t k = 0; k + d < count; ++k) {
        if ((k & p) == r) put_in_order(blocks[k], blocks[k + d]);
      }
    }
  }
  return blocks;
}

Profile median_across(Profiles blocks) {
  const Profiles sorted = sorted_across(std::move(blocks));
  return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2.0F;
}

Profiles running_median_across(const Profiles& blocks, Index reach) {
  Profiles medians;
  for (Index k = 0; k < std::ssize(blocks); ++k) {
    Profiles near;
    for (Index j = k - reach; j <= k + reach; ++j) {
      near.push_back(blocks[reflected(j, std::ssize(blocks))]);
    }
    medians.push_back(median_across(std::move(near)));
  }
  return medians;
}

void bridge(Profile& profile, const std::vector<bool>& missing) {
  const Index count = length(profile);
  for (Index first = 0; first < count; ++first) {
    if (!missing[first]) continue;
    Index end = first;
    while (end < count && missing[end]) ++end;
    const float after = end < count ? profile[end] : 0;
    const float left = first > 0 ? profile[first - 1] : after;
    const float right = end < count ? after : left;
    for (Index c = first; c < end; ++c) {
      profile[c] = interpolate_bad_run(left, right, int(first), int(end), int(c));
    }
    first = end;
  }
}

bool Mirror::sees(Index column, Index columns) const {
  const double image = 2 * axis_column.value_or(-1) - double(column);
  return image >= 0 && image <= double(columns - 1);
}

float Mirror::at(const Profile& profile, double column) const {
  const double image = 2 * axis_column.value_or(-double(profile.size())) - column;
  if (image < 0 || image > double(length(profile) - 1)) return 0;
  const Index left = std::min(Index(image), length(profile) - 2);
  return profile[left] + float(image - double(left)) * (profile[left + 1] - profile[left]);
}

Profile Mirror::image_of(const Profile& profile) const {
  Profile image(profile.size());
  for (Index c = 0; c < length(image); ++c) image[c] = at(profile, double(c));
  return image;
}

}  // namespace conebeam::stripes
