#pragma once

// The element kernels of the two measures of similarity. Each element is one sample.

#include "register/warp_kernels.hpp"

namespace conebeam::kernels {

/// Excludes the samples that fall outside an image or, if the image has values, on a 0.
struct MaskSamples {
  float* included;
  Image mask;
  IndexMap index_map;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    float p[3];
    index_map(e, p);
    if (!mask.holds(p) || (mask.values && mask.nearest(p) == 0)) included[e.at] = 0;
  }
};

/// Maps values to a histogram's axis, which runs from 0 to `bins`.
struct HistogramAxis {
  float low;
  float per_value;
  int bins;

  CONEBEAM_HOST_DEVICE float operator()(float value) const {
    const float place = (value - low) * per_value;
    const float top = float(bins) - 0x1p-10F;
    return place > 0 ? (place < top ? place : top) : 0;
  }
};

/// Replaces each fixed sample by its bin, or by −1 if it is excluded.
struct BinFixed {
  float* samples;
  const float* included;
  HistogramAxis scale;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    samples[e.at] = included[e.at] != 0 ? float(int(scale(samples[e.at]))) : -1;
  }
};

/// Finds each sample's position on the histogram's moving axis, and the gradient of that position
/// by the sample's own vector.
struct SampleMoving {
  float* places;
  float* gradients;  ///< May be the index_map's field.
  const float* fixed_bins;
  Image image;
  IndexMap index_map;
  HistogramAxis scale;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    float by_index[3]{};
    float slope = 0;
    if (fixed_bins[e.at] >= 0) {
      float p[3];
      index_map(e, p);
      const float value = image.linear(p, by_index);
      places[e.at] = scale(value);
      slope = places[e.at] == (value - scale.low) * scale.per_value ? scale.per_value : 0;
    }
    index_map.pull_back(e, slope, by_index, gradients);
  }
};

/// Applies the chain rule. From SampleMoving's gradients, and the cost's derivative by each entry
/// of the joint histogram, it makes the cost's gradient by each sample's vector.
struct InformationGradient {
  float* gradients;
  JointSamples samples;
  const float* by_entry;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    float fraction = 0;
    const int entry = samples.locate(e.at, fraction);
    if (entry < 0) return;
    float slopes[4];
    cubic_slopes(fraction, slopes);
    float by_place = 0;
    for (int k = 0; k < 4; ++k) by_place += slopes[k] * by_entry[entry + k];
    for (int i = 0; i < 3; ++i) gradients[i * samples.count + e.at] *= by_place;
  }
};

/// Standardises the included samples, sets the others to 0, and also stores their squares.
struct StandardiseSamples {
  float* values;
  float* squares;
  const float* included;
  float mean;
  float per_deviation;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const float value = included[e.at] != 0 ? (values[e.at] - mean) * per_deviation : 0;
    values[e.at] = value;
    squares[e.at] = value * value;
  }
};

/// Turns the windows' sums of 1, f and f² into the reciprocal of the first, the mean and the
/// variance. The kernel sums the logarithms of the variances.
struct WindowMoments {
  float* weights;
  float* means;
  float* variances;
  const float* included;
  float least;  ///< A lower limit on the variance, above the level of rounding errors.

  CONEBEAM_HOST_DEVICE double operator()(Element e) const {
    const float weight = included[e.at] != 0 ? 1 / weights[e.at] : 0;
    const float mean = weight * means[e.at];
    const float variance = at_least(weight * variances[e.at] - mean * mean, least);
    weights[e.at] = weight;
    means[e.at] = mean;
    variances[e.at] = variance;
    return included[e.at] != 0 ? std::log(variance) : 0;
  }
};

/// Multiplies each window's importance by 3 v / (v + floor + 2 · the mean variance around it),
/// where v is its own variance. Noise then counts for little, and so does the faint tail of a
/// strong edge, whose shape depends on the blur alone.
struct WeighWindows {
  float* importances;
  const float* variances;
  const float* around;
  float floor;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    importances[e.at] *= 3 * variances[e.at] / (variances[e.at] + floor + 2 * around[e.at]);
  }
};

/// Interpolates each sample's moving value m, standardised as by StandardiseSamples, and stores m,
/// m², f m and the gradient of m.
struct SampleProducts {
  float* values;
  float* squares;
  float* products;
  float* gradients;  ///< May be the index_map's field.
  const float* fixed;
  const float* included;
  Image image;
  IndexMap index_map;
  float mean;
  float per_deviation;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    float by_index[3]{};
    float value = 0;
    if (included[e.at] != 0) {
      float p[3];
      index_map(e, p);
      value = (image.linear(p, by_index) - mean) * per_deviation;
    }
    values[e.at] = value;
    squares[e.at] = value * value;
    products[e.at] = value * fixed[e.at];
    index_map.pull_back(e, per_deviation, by_index, gradients);
  }
};

/// The statistics of the window about each sample.
struct Windows {
  const float* weights;  ///< This and the next two are the results of WindowMoments.
  const float* fixed_means;
  const float* fixed_variances;
  const float* importances;
  float* sums;  ///< This and the next two are the window sums of m, m² and f m.
  float* squares;
  float* products;
  float moving_floor;  ///< It is added to the moving variances, which may be 0.

  struct Fit {
    float moving_mean;
    float slope;        ///< cov(f, m) / var(m)
    float per_fixed;    ///< The window's importance divided by var(f).
    float correlation;  ///< The squared correlation, times the importance.
  };

  [[nodiscard]] CONEBEAM_HOST_DEVICE Fit fit(Index k) const {
    const float mean = weights[k] * sums[k];
    const float variance = at_least(weights[k] * squares[k] - mean * mean, 0) + moving_floor;
    const float covariance = weights[k] * products[k] - fixed_means[k] * mean;
    const float slope = covariance / variance;
    const float per_fixed = importances[k] / fixed_variances[k];
    return {mean, slope, per_fixed, slope * covariance * per_fixed};
  }
};

/// Sums the eighth powers of the correlations that have one sign. The high power suppresses the
/// weak correlations that arise by chance.
struct CorrelationVotes {
  Windows windows;
  float sign;

  CONEBEAM_HOST_DEVICE double operator()(Element e) const {
    const Windows::Fit fit = windows.fit(e.at);
    const float fourth = fit.correlation * fit.correlation;
    return fit.slope * sign > 0 ? fourth * fourth : 0;
  }
};

/// Sums the weighted squares c of the correlations. A window's c changes with the moving value of
/// one of its samples as a f − b m − d, times the sample's weight in the window. The kernel
/// replaces the window's three sums by a, b and d.
struct CorrelateWindows {
  Windows windows;

  CONEBEAM_HOST_DEVICE double operator()(Element e) const {
    const Windows::Fit fit = windows.fit(e.at);
    const float a = 2 * windows.weights[e.at] * fit.slope * fit.per_fixed;
    const float b = a * fit.slope;
    windows.sums[e.at] = a;
    windows.squares[e.at] = b;
    windows.products[e.at] = a * windows.fixed_means[e.at] - b * fit.moving_mean;
    return fit.correlation;
  }
};

/// Applies the chain rule, with a, b and d summed over the windows that hold each sample.
struct CorrelationGradient {
  float* gradients;
  Index stride;
  const float* fixed;
  const float* moving;
  const float* a;
  const float* b;
  const float* d;
  float factor;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const float by_value = factor * (a[e.at] * fixed[e.at] - b[e.at] * moving[e.at] - d[e.at]);
    for (int i = 0; i < 3; ++i) gradients[i * stride + e.at] *= by_value;
  }
};

using metric_list = KernelList<MaskSamples, BinFixed, SampleMoving, InformationGradient,
                               StandardiseSamples, WindowMoments, WeighWindows, SampleProducts,
                               CorrelationVotes, CorrelateWindows, CorrelationGradient>;

}  // namespace conebeam::kernels
