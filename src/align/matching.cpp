#include "align/matching.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <numeric>

#include "align/search.hpp"

namespace conebeam::alignment {
namespace {

/// The linear interpolations of FDK and of the projector blur a view about as the kernel
/// (b, 1 − 2b, b) does, with this b. The view gets the same blur before it is compared.
constexpr float blur = 0.15F;

/// Weights for the columns that a displaced detector has on both sides of the axis. The weights are
/// all 0 if too few of those columns lie clear of the margin to show a shift.
std::vector<float> overlap_of(const Geometry& geometry, double margin) {
  constexpr double least_reach = 3;
  const Orbit orbit = analyse_orbit(geometry);
  if (orbit.coverage != Coverage::offset) return {};
  std::vector<float> weights(geometry.detector().columns);
  const double reach = std::min(orbit.axis_column, double(weights.size() - 1) - orbit.axis_column);
  if (reach - margin < least_reach) return weights;
  for (Index x = 0; x < std::ssize(weights); ++x) {
    weights[x] = float(std::max(1 - std::pow((double(x) - orbit.axis_column) / reach, 2), 0.0));
  }
  return weights;
}

/// High-pass filters each row of an image by subtracting a blurred copy, which leaves the edges.
/// The blur is exponential, with a standard deviation of a twenty-fifth of the row.
void keep_edges(std::span<float> image, Index columns) {
  const auto memory = float(std::exp(-25 * std::numbers::sqrt2 / double(columns)));
  std::vector<float> smooth(columns);
  for (Index at = 0; at < std::ssize(image); at += columns) {
    const std::span<float> row = image.subspan(at, columns);
    // A residual has no values in its outermost columns.
    row.front() = row[1];
    row.back() = row[columns - 2];
    float level = row.front();
    for (Index x = 0; x < columns; ++x) smooth[x] = level = row[x] + memory * (level - row[x]);
    for (Index x = columns - 1; x >= 0; --x) {
      level = smooth[x] + memory * (level - smooth[x]);
      row[x] -= level;
    }
  }
}

/// Lowers the weights of the rays that a view attenuates most, since beam hardening and scatter
/// distort those most. The darkest ray keeps e⁻² of its weight.
void favour_bright_rays(std::span<float> weights, std::span<const float> view) {
  const float darkest = std::ranges::max(view);
  if (!(darkest > 0)) return;
  for (std::size_t k = 0; k < view.size(); ++k) {
    weights[k] *= std::exp(-2 * std::max(view[k], 0.0F) / darkest);
  }
}

double largest(const Series& values) {
  return std::abs(std::ranges::max(values, {}, [](double value) { return std::abs(value); }));
}

/// The mean of the images that `make` gives for each view. They are summed in a fixed number of
/// groups, so that the number of threads does not change the result.
std::vector<float> mean_image(Index views, Index pixels,
                              const std::function<void(Index, std::span<float>)>& make) {
  constexpr Index groups = 32;
  std::vector<float> sums(groups * pixels);
  tbb::parallel_for(Index{0}, groups, [&](Index group) {
    std::vector<float> image(pixels);
    for (Index view = group; view < views; view += groups) {
      make(view, image);
      for (Index k = 0; k < pixels; ++k) sums[group * pixels + k] += image[k];
    }
  });
  std::vector<float> mean(pixels);
  for (Index k = 0; k < groups * pixels; ++k) mean[k % pixels] += sums[k] / float(views);
  return mean;
}

}  // namespace

/// The weighted least-squares fit of a residual r, within one view, by the derivative g of an image
/// m. If the view is still shifted by δ, then r ≈ −δ g (Lucas and Kanade, IJCAI 1981).
class Matcher::Fit {
 public:
  void add(double w, double r, double m, double g) {
    w_ += w, r_ += w * r, m_ += w * m, g_ += w * g;
    rr_ += w * r * r, mm_ += w * m * m, gg_ += w * g * g, mr_ += w * m * r, gr_ += w * g * r;
  }

  [[nodiscard]] double curvature() const { return gg_; }

  // Products are taken about their means, because a change in the strength of the beam adds a
  // constant to a view. `floor` is added to the curvature.
  [[nodiscard]] double misfit() const { return rr_ - r_ * r_ / w_; }
  [[nodiscard]] double shift(double floor) const { return -(gr_ - g_ * r_ / w_) / (gg_ + floor); }
  [[nodiscard]] double bias(double floor) const {
    const double contrast = std::abs(mm_ - m_ * m_ / w_);
    return (mr_ - m_ * r_ / w_) / std::sqrt((contrast + floor) * (gg_ + floor));
  }

 private:
  double w_ = 1e-30;
  double r_ = 0, m_ = 0, g_ = 0;
  double rr_ = 0, mm_ = 0, gg_ = 0, mr_ = 0, gr_ = 0;
};

Matcher::Matcher(const ViewStack& views, const Estimate& start, Comparison comparison,
                 const ShiftSearch& search)
    : views_(views),
      size_(views.geometry.detector()),
      comparison_(comparison),
      reprojection_(views.geometry, is_truncated(views), search) {
  const auto margin = [&](int way) { return 2 + largest(start.shifts[way]) / views.scale[way]; };
  overlap_ = overlap_of(views.geometry, margin(0));
  const std::vector<float> across = edge_window(size_.columns, margin(0));
  for (const float down :
       edge_window(size_.rows, margin(1) + reprojection_.surroundings().unsure_rows)) {
    for (const float weight : across) window_.push_back(down * weight);
  }
}

Shift Matcher::shift_of(const Estimate& estimate, Index view, double sign) const {
  return {sign * estimate.shifts[0][view] / views_.scale[0],
          sign * estimate.shifts[1][view] / views_.scale[1]};
}

std::vector<float> Matcher::residual_of(Index view) const {
  const auto [columns, rows] = size_;
  const float row_blur = views_.geometry.parallel() ? 0 : blur;
  std::vector<float> residual(size_.pixels());
  for (Index y = 0; y < rows; ++y) {
    const float* above = reprojection_.given_row(view, std::max<Index>(y - 1, 0));
    const float* below = reprojection_.given_row(view, std::min(y + 1, rows - 1));
    const float* p = reprojection_.given_row(view, y);
    const float* q = reprojection_.result_row(view, y);
    for (Index x = 1; x + 1 < columns; ++x) {
      residual[y * columns + x] = p[x] - q[x] + blur * (p[x - 1] - 2 * p[x] + p[x + 1]) +
                                  row_blur * (above[x] - 2 * p[x] + below[x]);
    }
  }
  return residual;
}

std::array<Matcher::Fit, 3> Matcher::fit(Index view, std::span<const float> residual,
                                         std::span<const float> steady) const {
  const auto [columns, rows] = size_;
  std::vector<float> mean(size_.pixels());
  for (Index y = 0; y < rows; ++y) {
    const float* p = reprojection_.given_row(view, y);
    const float* q = reprojection_.result_row(view, y);
    for (Index x = 0; x < columns; ++x) mean[y * columns + x] = 0.5F * (p[x] + q[x]);
  }

  // The fit in columns subtracts the mean residual, which an uneven beam causes.
  std::vector<float> weights = window_;
  std::vector<float> image = mean;
  std::vector<float> difference(size_.pixels());
  std::ranges::transform(residual, steady, difference.begin(), std::minus());
  if (comparison_ == Comparison::edges) {
    favour_bright_rays(weights, mean);
    keep_edges(image, columns);
    keep_edges(difference, columns);
  }

  // The fit in rows works on derivatives along the axis. Edges show the shift there, while the
  // smooth errors of beam hardening and of the cone angle count for little.
  std::array<Fit, 3> fits;
  for (Index y = 0; y < rows; ++y) {
    const Index up = y > 0 ? -columns : 0;
    const Index down = y + 1 < rows ? columns : 0;
    for (Index x = 1; x + 1 < columns; ++x) {
      const Index k = y * columns + x;
      const float* r = &residual[k];
      const float* m = &mean[k];
      fits[0].add(weights[k], difference[k], image[k], 0.5 * (image[k + 1] - image[k - 1]));
      fits[1].add(window_[k], 0.5 * (r[down] - r[up]), 0.5 * (m[down] - m[up]),
                  m[down] - 2 * m[0] + m[up]);
    }
  }
  if (overlap_.empty()) return fits;

  if (comparison_ != Comparison::edges) {
    keep_edges(image, columns);
    keep_edges(difference, columns);
  }
  for (Index y = 0; y < rows; ++y) {
    for (Index x = 1; x + 1 < columns; ++x) {
      const Index k = y * columns + x;
      fits[2].add(window_[k] * overlap_[x], difference[k], image[k],
                  0.5 * (image[k + 1] - image[k - 1]));
    }
  }
  return fits;
}

Mismatch Matcher::measure(const Estimate& estimate) {
  const Index count = views_.geometry.view_count();
  const Index pixels = size_.pixels();
  tbb::parallel_for(Index{0}, count, [&](Index view) {
    std::vector<float> clean(pixels);
    std::vector<float> moved(pixels);
    std::ranges::transform(views_.view(view), estimate.pattern, clean.begin(), std::minus());
    resample(clean, size_, moved, size_, {.shift = shift_of(estimate, view, 1)});
    reprojection_.set_view(view, moved);
  });
  reprojection_.run(comparison_ == Comparison::edges);

  // Errors of FDK and of the projector move with the object, and would be mistaken for a fixed
  // pattern. They are estimated as the mean residual in the object's frame, and are subtracted
  // before the residuals are shifted back to the detector's frame.
  std::vector<std::array<Fit, 3>> fits(count);
  const std::vector<float> with_object = mean_image(
      count, pixels,
      [&](Index view, std::span<float> out) { std::ranges::copy(residual_of(view), out.begin()); });
  const std::vector<float> with_detector =
      mean_image(count, pixels, [&](Index view, std::span<float> out) {
        std::vector<float> own = residual_of(view);
        fits[view] = fit(view, own, with_object);
        for (Index k = 0; k < pixels; ++k) own[k] = window_[k] * (own[k] - with_object[k]);
        resample(own, size_, out, size_, {.shift = shift_of(estimate, view, -1)});
      });

  // Only the shifts distinguish a fixed pattern from a part of the object that is round about the
  // axis, and they do so poorly for wide features. So the pattern is also drawn towards zero.
  constexpr float decay = 0.1F;
  Mismatch mismatch{.step = {.pattern = with_detector}};
  for (Index k = 0; k < pixels; ++k) mismatch.step.pattern[k] -= decay * estimate.pattern[k];
  for (const std::array<Fit, 3>& own : fits) {
    // The floor keeps the shift bounded in a direction that has no edges.
    const double floor = 1e-4 * (own[0].curvature() + own[1].curvature()) + 1e-30;
    for (const int way : {0, 1}) {
      const double scale = views_.scale[way];
      mismatch.step.shifts[way].push_back(scale * std::clamp(own[way].shift(floor), -2.0, 2.0));
      mismatch.biases[way].push_back(scale * own[way].bias(floor));
    }
    if (!overlap_.empty()) {
      mismatch.overlap_step.push_back(views_.scale[0] * std::clamp(own[2].shift(floor), -2.0, 2.0));
    }
    mismatch.misfit += own[0].misfit();
  }
  return mismatch;
}

}  // namespace conebeam::alignment
