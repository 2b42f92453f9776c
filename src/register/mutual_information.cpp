#include "register/mutual_information.hpp"

#include <cmath>
#include <vector>

namespace conebeam {

MutualInformation::MutualInformation(Queue& queue, const VolumePair& pair, const Grid& lattice,
                                     int bins, const Eigen::Affine3d& start, const float* field)
    : Metric(queue, pair, lattice, start, field),
      fixed_bins_(resampled(pair.fixed, Eigen::Affine3d::Identity(), nullptr)),
      places_(resampled(pair.moving, start, field)),
      by_entry_(queue.allocate(JointSamples{.bins = bins}.entries())),
      moving_scale_(scale_of(places_.get(), bins)) {
  points_.each(
      kernels::BinFixed{fixed_bins_.get(), included_.get(), scale_of(fixed_bins_.get(), bins)});
}

/// The axis spans at most four standard deviations to either side of the mean. Otherwise a few
/// extreme values, such as those of metal, would take up most of the bins.
kernels::HistogramAxis MutualInformation::scale_of(const float* values, int bins) const {
  const Moments all = moments_of(values);
  const double reach = 4 * std::sqrt(all.squares / double(all.count));
  const double low = std::fmax(all.min, all.mean() - reach);
  const double high = std::fmin(all.max, all.mean() + reach);
  return {float(low), high > low ? float(bins / (high - low)) : 0, bins};
}

double MutualInformation::cost(const Eigen::Affine3d& affine, const float* field,
                               float* gradients) const {
  points_.each(kernels::SampleMoving{places_.get(), gradients, fixed_bins_.get(), moving_.image(),
                                     index_map(moving_.grid, affine, field), moving_scale_});
  const JointSamples samples{fixed_bins_.get(), places_.get(), points_.size(), moving_scale_.bins};
  const std::vector<double> joint = queue_.joint_histogram(samples);

  // I = Σ p(f, m) log(p(f, m) / p(f) p(m)). Moving a point changes neither p(f) nor the sum of all
  // p, so the derivative of I by p(f, m) can be taken to be the logarithm alone.
  const int columns = samples.bins + 3;
  std::vector<double> of_fixed(samples.bins);
  std::vector<double> of_moving(columns);
  double total = 0;
  for (int k = 0; k < samples.entries(); ++k) {
    of_fixed[k / columns] += joint[k];
    of_moving[k % columns] += joint[k];
    total += joint[k];
  }
  std::vector<float> by_entry(samples.entries());
  double information = 0;
  for (int k = 0; k < samples.entries(); ++k) {
    if (!(joint[k] > 0)) continue;
    const double ratio =
        std::log(joint[k] * total / (of_fixed[k / columns] * of_moving[k % columns]));
    information += joint[k] / total * ratio;
    by_entry[k] = float(-ratio / total);
  }
  queue_.copy(by_entry.data(), samples.entries(), by_entry_.get());
  points_.each(kernels::InformationGradient{gradients, samples, by_entry_.get()});
  return -information;
}

}  // namespace conebeam
