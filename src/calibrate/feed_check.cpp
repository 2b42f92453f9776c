#include "calibrate/feed_check.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "calibrate/sampling.hpp"
#include "geometry/angles.hpp"

namespace conebeam::calibration {
namespace {

constexpr Detector profile_size{64, 48};
constexpr double profiles_per_turn = 24;

/// The least semblance that confirms a stated feed, and the least that lets a feed be estimated.
constexpr double least_to_confirm = 0.15;
constexpr double least_to_estimate = 0.35;

/// Parallax can put the best feed this far from the true one, as a fraction of the true one.
constexpr double parallax = 0.12;

/// The turns that the source has made at each view, since the first.
std::vector<double> turns_of(const Geometry& geometry) {
  std::vector<double> angles;
  for (const View& view : geometry.views()) {
    angles.push_back(degrees(std::atan2(view.source.y, view.source.x)));
  }
  std::vector<double> turns = unwrapped(angles);
  for (double& turn : turns) turn = std::abs(turn - angles.front()) / 360;
  return turns;
}

/// The derivative of each view's row sums, minus its mean over all views. Neither the source's
/// strength nor a fixed pattern on the detector affects the result.
std::vector<double> profile_slopes(std::span<const float> integrals, Detector size) {
  const auto rows = std::size_t(size.rows);
  std::vector<double> sums(integrals.size() / size.columns);
  for (std::size_t i = 0; i < sums.size(); ++i) {
    const auto row = integrals.subspan(i * size.columns, size.columns);
    sums[i] = std::accumulate(row.begin(), row.end(), 0.0);
  }
  const std::size_t views = sums.size() / rows;
  std::vector<double> slopes(sums.size());
  for (std::size_t row = 1; row + 1 < rows; ++row) {
    double mean = 0;
    for (std::size_t at = row; at < sums.size(); at += rows) {
      slopes[at] = sums[at + 1] - sums[at - 1];
      mean += slopes[at] / double(views);
    }
    for (std::size_t at = row; at < sums.size(); at += rows) slopes[at] -= mean;
  }
  return slopes;
}

}  // namespace

double row_height(const View& view) {
  if (view.parallel) return view.row_step.z;
  return view.row_step.z * std::hypot(view.source.x, view.source.y) /
         dot(view.first_pixel - view.source, view.normal());
}

FeedCheck::FeedCheck(const Scan& scan, const CalibrationLimits& limits) {
  const std::vector<double> turns = turns_of(scan.geometry);
  const Index count =
      std::min(std::clamp<Index>(std::lround(profiles_per_turn * turns.back()), 64, 512),
               scan.geometry.view_count());
  std::vector<Index> views(count);
  for (Index k = 0; k < count; ++k) {
    views[k] = k * scan.geometry.view_count() / count;
    turns_.push_back(turns[views[k]]);
  }
  const Scan small = binned_to(scan, profile_size);
  rows_ = small.geometry.detector().rows;
  row_height_ = row_height(small.geometry.views().front());
  slopes_ = profile_slopes(read_line_integrals(small, views, limits), small.geometry.detector());

  // The search covers pitches from 0.02 to 3, in steps of 1%.
  for (int step = 0; step < 505; ++step) {
    const double size = 0.02 * std::pow(1.01, step) * double(rows_) * row_height_;
    for (const double feed : {size, -size}) {
      if (const double value = semblance(feed); value > best_semblance_) {
        best_semblance_ = value;
        best_feed_ = feed;
      }
    }
  }
}

double FeedCheck::semblance(double feed) const {
  struct Height {
    double weight = 0;  // Σ w
    double sum = 0;     // Σ w s
    double energy = 0;  // Σ w s²
    double own = 0;     // Σ w² s²
  };
  // If the travel exceeds the total length of the profiles, no two of them overlap.
  const double speed = feed / row_height_;
  const double travel = std::abs(speed) * std::ranges::max(turns_);
  if (!(travel < double(slopes_.size()))) return 0;

  // Parallax grows towards the first and last rows, so those count less.
  std::vector<double> weights(rows_);
  for (std::size_t row = 0; row < rows_; ++row) {
    weights[row] = std::pow(std::sin(std::numbers::pi * (double(row) + 0.5) / double(rows_)), 2);
  }
  std::vector<Height> heights(std::size_t(travel) + rows_ + 1);
  for (std::size_t view = 0; view < turns_.size(); ++view) {
    const auto first = std::size_t(std::lround(speed * turns_[view] + (speed < 0 ? travel : 0)));
    for (std::size_t row = 0; row < rows_; ++row) {
      const double w = weights[row];
      const double s = slopes_[view * rows_ + row];
      Height& height = heights[first + row];
      height = {height.weight + w, height.sum + w * s, height.energy + w * s * s,
                height.own + w * w * s * s};
    }
  }
  double products = 0;
  double most = 0;
  for (const auto [weight, sum, energy, own] : heights) {
    products += sum * sum - own;
    most += weight * energy - own;
  }
  return most > 0 ? products / most : 0;
}

bool FeedCheck::supports(double feed) const {
  const double value = semblance(feed);
  const bool near_best =
      value > 0.8 * best_semblance_ || std::abs(best_feed_ - feed) < parallax * std::abs(feed);
  return near_best && value > least_to_confirm && semblance(-feed) < 0.5 * value;
}

bool FeedCheck::contradicts(double feed) const {
  return estimate() && !supports(feed) && semblance(feed) < 0.5 * best_semblance_;
}

std::optional<double> FeedCheck::estimate() const {
  if (best_semblance_ < least_to_estimate || !supports(best_feed_)) return {};
  return best_feed_;
}

}  // namespace conebeam::calibration
