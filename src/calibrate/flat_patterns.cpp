#include "calibrate/flat_patterns.hpp"

#include <tbb/parallel_for.h>

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <algorithm>
#include <cmath>
#include <utility>

#include "calibrate/sampling.hpp"

namespace conebeam::flat_patterns {
namespace {

using Eigen::MatrixXf, Eigen::VectorXf;

/// A robust standard deviation of some residuals, from the median magnitude of about 500 of them.
float spread_of(const Eigen::Ref<const VectorXf>& residuals) {
  constexpr float least = 1e-5F;
  std::vector<float> sizes{0};
  const Index step = residuals.size() / 500 | 1;
  for (Index i = 0; i < residuals.size(); i += step) sizes.push_back(std::abs(residuals[i]));
  return std::max(1.48F * calibration::quantile(std::move(sizes), 0.5), least);
}

}  // namespace

MatrixXf principal_mixes(const MatrixXf& frames, const VectorXf& beam) {
  const Index count = frames.cols();
  const VectorXf mean = frames.rowwise().mean();
  MatrixXf products(count, count);
  for (Index j = 0; j < count; ++j) {
    const VectorXf weighted = (frames.col(j) - mean).cwiseProduct(beam);
    for (Index k = j; k < count; ++k) products(k, j) = weighted.dot(frames.col(k) - mean);
  }
  // The eigenvalues are in ascending order. The first is 0, since the mean has been subtracted.
  const Eigen::SelfAdjointEigenSolver<MatrixXf> solver(products);
  const VectorXf& variances = solver.eigenvalues();

  // The eigenvalues of pure noise lie within a factor (1 ± √(frames / pixels))² of their mean
  // (Marchenko and Pastur). The lower eigenvalues are taken to be noise, and the margin allows for
  // a detector's blur.
  const float scatter = std::min(std::sqrt(float(count) / beam.sum()), 0.5F);
  const float noise = variances[1 + (count - 1) / 4] / std::pow(1 - scatter, 2.0F);
  const float least = std::max({1.5F * noise * std::pow(1 + scatter, 2.0F),
                                1e-5F * variances[count - 1], 1e-10F * beam.sum()});
  const Index kept = std::min<Index>((variances.array() > least).count(), most_patterns);
  return solver.eigenvectors().rightCols(kept) / std::sqrt(float(count));
}

WeightFit::WeightFit(Detector size, MatrixXf patterns, VectorXf beam)
    : patterns_(std::move(patterns)), beam_(std::move(beam)) {
  // Second differences ignore an object's gentle slopes. They are taken alternately along rows and
  // columns, and over 1 to 8 pixels, so that stripes of any direction and width show.
  for (Index pixel = 0; pixel < size.pixels(); ++pixel) {
    const Index x = pixel % size.columns;
    const Index y = pixel / size.columns;
    const Index reach = Index{1} << (x / 2 + y) % 4;
    const bool upright = (x + y) % 2 == 0 && y >= reach && y + reach < size.rows;
    if (!upright && (x < reach || x + reach >= size.columns)) continue;
    const Index step = upright ? reach * size.columns : reach;
    if (beam_[pixel - step] * beam_[pixel] * beam_[pixel + step] > 0) {
      differences_.push_back({pixel, step});
    }
  }
  make_design();
}

VectorXf WeightFit::features_of(const VectorXf& image) const {
  VectorXf features(differences_.size() + air_.size());
  Index at = 0;
  for (const auto& [pixel, step] : differences_) {
    features[at++] = image[pixel - step] - 2 * image[pixel] + image[pixel + step];
  }
  for (const Index pixel : air_) features[at++] = image[pixel];
  return features;
}

void WeightFit::make_design() {
  design_.resize(std::ssize(differences_) + std::ssize(air_), patterns_.cols() + 1);
  for (Index k = 0; k < patterns_.cols(); ++k) design_.col(k) = features_of(patterns_.col(k));
  design_.rightCols(1) = features_of(VectorXf::Ones(patterns_.rows()));
}

void WeightFit::find_air(const MatrixXf& views) {
  // Smoothness hardly constrains a broad pattern, which can therefore leave a slope in the air. So
  // the first choice of air is generous, and the second uses weights that were fitted to that air.
  const float amplitude = std::sqrt(patterns_.rowwise().squaredNorm().dot(beam_) / beam_.sum());
  choose_air(views, 0.01F + amplitude);
  if (has_air()) choose_air(views, 0.01F);
}

void WeightFit::choose_air(const MatrixXf& views, float tolerance) {
  MatrixXf weights(patterns_.cols(), views.cols());
  tbb::parallel_for(Index{0}, views.cols(),
                    [&](Index k) { weights.col(k) = (*this)(views.col(k)).weights; });
  const VectorXf mean = views.rowwise().mean() - patterns_ * weights.rowwise().mean();
  std::vector<float> lit;
  for (Index pixel = 0; pixel < mean.size(); ++pixel) {
    if (beam_[pixel] > 0) lit.push_back(mean[pixel]);
  }
  const float clearest = calibration::quantile(lit, 0.02);
  // The beam may fade, but a larger line integral than this more likely comes from the object.
  if (clearest > 0.25F) return;
  const float contrast = calibration::quantile(lit, 0.98) - clearest;
  const float noise = spread_of(features_of(mean).head(std::ssize(differences_)));
  const float most = clearest + tolerance * std::min(5 * contrast, 1.0F) + 2 * noise;
  air_.clear();
  for (Index pixel = 0; pixel < mean.size(); ++pixel) {
    if (beam_[pixel] > 0 && mean[pixel] < most) air_.push_back(pixel);
  }
  make_design();
}

WeightFit::Result WeightFit::operator()(const VectorXf& view) const {
  const Index differences = std::ssize(differences_);
  const Index air = std::ssize(air_);
  const Index count = patterns_.cols();
  VectorXf plain = features_of(view);
  if (air > 0) {
    plain.tail(air).array() -= calibration::quantile<float>({plain.end() - air, plain.end()}, 0.5);
  }
  // The noise of a line integral falls with the square root of the pixel's counts.
  VectorXf inverse_noise(differences + air);
  for (Index i = 0; i < inverse_noise.size(); ++i) {
    const Index pixel = i < differences ? differences_[i].pixel : air_[i - differences];
    inverse_noise[i] = std::sqrt(beam_[pixel] * std::exp(-std::max(view[pixel], 0.0F)));
  }

  VectorXf found = VectorXf::Zero(count + 1);
  VectorXf left = plain.cwiseProduct(inverse_noise);
  const auto unevenness = [&] {
    return spread_of(air > 0 ? left.tail(air) : left.head(differences));
  };
  const float before = unevenness();
  VectorXf weights(differences + air);
  Eigen::MatrixXd normal(count + 1, count + 1);
  Eigen::VectorXd right(count + 1);
  for (int pass = 0; pass < 4; ++pass) {
    // Cauchy's weights suppress the object's edges, and shadows that cross the air.
    for (const auto& [first, size] :
         {std::pair<Index, Index>{0, differences}, {differences, air}}) {
      const auto part = left.segment(first, size);
      const float spread = spread_of(part);
      weights.segment(first, size) = inverse_noise.segment(first, size).array().square() /
                                     (spread * spread + 0.25F * part.array().square());
    }
    for (Index j = 0; j <= count; ++j) {
      const VectorXf weighted = design_.col(j).cwiseProduct(weights);
      for (Index k = j; k <= count; ++k) normal(k, j) = weighted.dot(design_.col(k));
      right[j] = weighted.dot(plain);
      // This prior keeps a weight that the view does not determine near 0, its mean in the flats.
      normal(j, j) += 1;
    }
    found = normal.ldlt().solve(right).cast<float>();
    left = (plain - design_ * found).cwiseProduct(inverse_noise);
  }
  return {found.head(count), 1 - unevenness() / before};
}

}  // namespace conebeam::flat_patterns
