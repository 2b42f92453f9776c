#include "register/local_correlation.hpp"

#include <cmath>

namespace conebeam {
namespace {

/// Rounding hides a window's variance below this share of the whole volume's.
constexpr float least_variance = 1e-5F;

/// A window's importance is halved at a variance floor. The floor is `floor_of_typical` times the
/// typical window's variance, which is mostly noise, plus `floor_of_whole` times the whole volume's
/// variance.
constexpr double floor_of_typical = 0.3;
constexpr double floor_of_whole = 5e-3;

/// This fraction of that floor is added to the moving variance, to keep it above 0. A larger one
/// would reward a warp for raising the variance, and so for swelling whatever is bright.
constexpr float moving_floor_share = 0.02F;

/// A triangle, five points wide along each axis.
Convolution correlation_window() {
  const Taps taps{2, {1 / 9.0F, 2 / 9.0F, 3 / 9.0F, 2 / 9.0F, 1 / 9.0F}};
  return {taps, taps, taps};
}

}  // namespace

LocalCorrelation::LocalCorrelation(Queue& queue, const VolumePair& pair, const Grid& lattice,
                                   const Eigen::Affine3d& start, const float* field)
    : Metric(queue, pair, lattice, start, field),
      window_(correlation_window()),
      fixed_values_(resampled(pair.fixed, Eigen::Affine3d::Identity(), nullptr)),
      moving_values_(resampled(pair.moving, start, field)),
      weights_(points_.make()),
      means_(points_.make()),
      variances_(points_.make()),
      importances_(points_.make(1)),
      sums_{points_.make(), points_.make(), points_.make()},
      spare_(points_.make()) {
  if (samples_ == 0) return;
  moving_scale_ = standardise(moving_values_.get());
  standardise(fixed_values_.get());  // The fixed volume comes last, so that its moments are kept.
}

LocalCorrelation::Scale LocalCorrelation::standardise(float* values) {
  const Moments all = moments_of(values);
  Scale scale{float(all.mean()),
              all.squares > 0 ? float(std::sqrt(double(all.count) / all.squares)) : 0};
  points_.each(kernels::StandardiseSamples{values, variances_.get(), included_.get(), scale.mean,
                                           scale.per_deviation});
  points_.assign(means_.get(), values);
  points_.assign(weights_.get(), included_.get());
  for (Memory* sums : {&weights_, &means_, &variances_}) sum_windows(*sums);
  const double logarithms = points_.each(kernels::WindowMoments{
      weights_.get(), means_.get(), variances_.get(), included_.get(), least_variance});
  scale.floor = float(floor_of_typical * std::exp(logarithms / double(samples_)) + floor_of_whole);
  points_.assign(sums_[0].get(), variances_.get());
  for (int pass = 0; pass < 2; ++pass) sum_windows(sums_[0]);
  points_.each(
      kernels::WeighWindows{importances_.get(), variances_.get(), sums_[0].get(), scale.floor});
  return scale;
}

void LocalCorrelation::sum_windows(Memory& values) const {
  const auto [x, y, z] = lattice_.size;
  queue_.convolve({int(x), int(y), int(z), {0, z}, {0, z}}, window_, values.get(), spare_.get());
  std::swap(values, spare_);
}

kernels::Windows LocalCorrelation::windows_at(const Eigen::Affine3d& affine, const float* field,
                                              float* gradients) const {
  points_.each(kernels::SampleProducts{sums_[0].get(), sums_[1].get(), sums_[2].get(), gradients,
                                       fixed_values_.get(), included_.get(), moving_.image(),
                                       index_map(moving_.grid, affine, field), moving_scale_.mean,
                                       moving_scale_.per_deviation});
  points_.assign(moving_values_.get(), sums_[0].get());
  for (Memory& sums : sums_) sum_windows(sums);
  return {
      weights_.get(), means_.get(),   variances_.get(), importances_.get(),
      sums_[0].get(), sums_[1].get(), sums_[2].get(),   moving_floor_share * moving_scale_.floor};
}

double LocalCorrelation::cost(const Eigen::Affine3d& affine, const float* field,
                              float* gradients) const {
  const double sum = points_.each(kernels::CorrelateWindows{windows_at(affine, field, gradients)});
  // The window is symmetric, so its sum is its own transpose.
  for (Memory& sums : sums_) sum_windows(sums);
  points_.each(kernels::CorrelationGradient{gradients, points_.size(), fixed_values_.get(),
                                            moving_values_.get(), sums_[0].get(), sums_[1].get(),
                                            sums_[2].get(), -1 / float(samples_)});
  return -sum / double(samples_);
}

double LocalCorrelation::agreement(const Eigen::Affine3d& affine, const float* field) const {
  const Memory unused = queue_.allocate(3 * points_.size());
  const kernels::Windows windows = windows_at(affine, field, unused.get());
  const double alike = points_.each(kernels::CorrelationVotes{windows, 1});
  const double opposite = points_.each(kernels::CorrelationVotes{windows, -1});
  // A window that matches well has about one vote, so the 0.1 keeps the result below 1 unless there
  // are several such windows.
  return (alike - opposite) / (alike + opposite + 0.1);
}

}  // namespace conebeam
