#include "register/mutual_information.hpp"

#include <cmath>
#include <vector>

namespace conebeam {

MutualInformation::MutualInformation(Queue& queue, const VolumePair& pair, const Grid& lattice,
                                     int bins, const Eigen::Affine3d& start, const float* field)
    : queue_(queue),
      moving_(pair.moving),
      lattice_(lattice),
      points_(queue, lattice.size),
      fixed_bins_(points_.make()),
      places_(points_.make()),
      by_entry_(queue.allocate(JointSamples{.bins = bins}.entries())) {
  const Eigen::Affine3d identity = Eigen::Affine3d::Identity();
  const Memory counts = points_.make(1);
  const auto restrict_to = [&](const Grid& grid, const float* mask, bool moves) {
    const kernels::IndexMap way =
        moves ? index_map(grid, start, field) : index_map(grid, identity, nullptr);
    points_.each(kernels::MaskSamples{counts.get(), image_of(mask, grid), way});
  };
  restrict_to(moving_.grid, nullptr, true);
  if (pair.fixed_mask) restrict_to(pair.fixed_mask->grid, pair.fixed_mask->voxels, false);
  if (pair.moving_mask) restrict_to(pair.moving_mask->grid, pair.moving_mask->voxels, true);

  points_.each(
      kernels::Resample{places_.get(), moving_.image(), index_map(moving_.grid, start, field)});
  moving_scale_ = scale_of(places_.get(), counts.get(), bins);
  float* const fixed = fixed_bins_.get();
  points_.each(
      kernels::Resample{fixed, pair.fixed.image(), index_map(pair.fixed.grid, identity, nullptr)});
  samples_ = Index(
      points_.each(kernels::BinFixed{fixed, counts.get(), scale_of(fixed, counts.get(), bins)}));
}

kernels::IndexMap MutualInformation::index_map(const Grid& to, const Eigen::Affine3d& affine,
                                               const float* field) const {
  const Eigen::Affine3d from_world = to_index(to) * affine;
  return {in_float(from_world * to_world(lattice_)), in_float(from_world), field, points_.size()};
}

/// The axis spans at most four standard deviations to either side of the mean. Otherwise a few
/// extreme values, such as those of metal, would take up most of the bins.
kernels::HistogramAxis MutualInformation::scale_of(const float* values, const float* counts,
                                                   int bins) const {
  const Moments all = queue_.measure({.values = values, .count = points_.size(), .mask = counts});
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
