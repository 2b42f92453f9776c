#include "solve/noise.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <span>
#include <vector>

#include "device/space.hpp"
#include "support/order_statistics.hpp"

namespace conebeam {
namespace {

using kernels::NoiseSample;
using kernels::RayNoise;

constexpr Index sampled_views = 48;
constexpr Index sampled_slices = 32;

/// The lattice of noise samples in one view. The kernel's pointers are not set yet.
struct NoiseLattice {
  explicit NoiseLattice(Detector detector) {
    const std::array<Index, 2> sizes{detector.columns, detector.rows};
    constexpr std::array<Index, 2> most{128, 8};
    for (const int k : {0, 1}) {
      const Index reach = std::min<Index>((sizes.at(k) - 1) / 2, 2);
      const Index room = sizes.at(k) - 2 * reach;
      kernel.reach[k] = int(reach);
      kernel.strides[k] = int(divide_up(room, most.at(k)));
      box.at(k) = divide_up(room, kernel.strides[k]);
    }
  }

  kernels::SampleNoise kernel{};
  Size3 box{1, 1, 1};
};

std::vector<NoiseSample> sample_noise(const LinearProblem& problem) {
  const auto [columns, rows, views] = problem.A.view_box();
  auto [kernel, box] = NoiseLattice(problem.A.detector);
  const Index pairs = std::max<Index>(views - 1, 1);
  const Index count = std::min(pairs, sampled_views);
  const QueueArray<NoiseSample> samples(problem.arrays, count * box[0] * box[1]);
  kernel.next_view = views > 1 ? columns * rows : 0;
  for (Index k = 0; k < count; ++k) {
    kernel.view = {problem.y + k * pairs / count * columns * rows, int(columns), int(rows)};
    kernel.out = samples.get() + k * box[0] * box[1];
    problem.arrays.for_each(box, kernel);
  }
  return samples.read(count * box[0] * box[1]);
}

/// Estimates a variance from the median of the samples' magnitudes, which is robust against edges.
double variance_of(std::span<const NoiseSample> samples, const auto& magnitude) {
  std::vector<double> values(samples.size());
  std::ranges::transform(samples, values.begin(), magnitude);
  constexpr double median_of_normal = 0.6745;
  return std::pow(upper_median(values) / median_of_normal, 2);
}

/// Fits a RayNoise to samples that are sorted by their levels.
RayNoise fit_noise(std::span<const NoiseSample> samples, float top) {
  // The slope is that of a straight line through the logarithms of the groups' variances. A
  // detector's blur hides noise from adjacent pixels. The factor `hidden` corrects for that: it is
  // the least ratio, over the groups, of the variances at lags 2 and 1.
  constexpr Index groups = 8;
  const Index size = std::ssize(samples) / groups;
  std::array<double, groups> levels{};
  std::array<double, groups> logarithms{};
  double hidden = 16;
  for (Index k = 0; k < groups; ++k) {
    const auto group = samples.subspan(k * size, size);
    const double near = variance_of(group, [](const NoiseSample& s) { return s.differences[0]; });
    const double far = variance_of(group, [](const NoiseSample& s) { return s.differences[1]; });
    levels.at(k) = std::max(group[size / 2].level, 0.0F);
    logarithms.at(k) = std::log(near);
    hidden = std::clamp(far / near, 1.0, hidden);
  }
  const double mean_level = std::reduce(levels.begin(), levels.end()) / groups;
  double spread = 0;
  double covariance = 0;
  for (Index k = 0; k < groups; ++k) {
    spread += std::pow(levels.at(k) - mean_level, 2);
    covariance += (levels.at(k) - mean_level) * logarithms.at(k);
  }
  constexpr double most_growth = 14;  // The variance then grows by a factor of a million.
  RayNoise noise{.top = top};
  // If nearly all the samples are of air, they say nothing of the slope.
  const bool spans_the_object = levels.back() - levels.front() > 0.2 * top;
  if (spans_the_object)
    noise.slope = float(std::clamp(covariance / spread, 0.0, most_growth / top));
  std::ranges::fill(noise.open, float(hidden));
  return noise;
}

/// Fits the open beam's variance for each run of columns, since a bowtie filter shapes the beam.
void fit_columns(RayNoise& noise, std::span<const NoiseSample> samples, Index columns) {
  const auto in_the_open = [&](const NoiseSample& s) {
    return s.differences[0] * std::exp(-0.5 * noise.slope * std::clamp(s.level, 0.0F, noise.top));
  };
  std::array<std::vector<NoiseSample>, RayNoise::bins> bins;
  for (const NoiseSample& s : samples)
    bins.at(Index(s.column) * RayNoise::bins / columns).push_back(s);
  constexpr std::size_t enough = 100;
  for (int k = 0; k < RayNoise::bins; ++k) {
    noise.open[k] *=
        float(variance_of(bins.at(k).size() < enough ? samples : bins.at(k), in_the_open));
  }
}

}  // namespace

ScanNoise::ScanNoise(const LinearProblem& problem, const float* lengths,
                     std::optional<double> count)
    : photons(count) {
  const Space views(problem.arrays, problem.A.view_box());
  const double ratio =
      views.square(problem.y) / views.each(kernels::SumAlongRays{problem.y, lengths});
  if (std::isfinite(ratio) && ratio > 0) typical = ratio;
  const Vec3 voxel = problem.A.grid.voxel;
  floor = float(std::pow(3 * typical * std::max(voxel.x, voxel.y), 2));

  std::vector<NoiseSample> samples = sample_noise(problem);
  const auto is_continued = [&](const NoiseSample& s) {
    return Index(s.column) < problem.measured.begin || Index(s.column) >= problem.measured.end;
  };
  if (!std::ranges::all_of(samples, is_continued)) std::erase_if(samples, is_continued);
  std::ranges::sort(samples, {}, &NoiseSample::level);
  const float top = std::max(samples.back().level, std::numeric_limits<float>::min());
  const float low = samples[std::min<std::size_t>(samples.size() / 50, 10)].level;
  // Saturated or simulated air has no noise, and says nothing about the other rays.
  std::erase_if(samples, [](const NoiseSample& s) { return s.differences[0] == 0; });
  constexpr std::size_t fewest_samples = 64;
  if (count) {
    constexpr float darkest = 30;
    rays = {.slope = 1, .top = darkest};
    std::ranges::fill(rays.open, float(1 / *count));
  } else if (samples.size() >= fewest_samples) {
    rays = fit_noise(samples, top);
    fit_columns(rays, samples, problem.A.detector.columns);
    const float middle = rays.open[RayNoise::bins / 2];
    if (rays.slope > 0.5F && rays.slope < 2) photons = 1 / middle;
  }
  negative = low < -0.05F * top - 2 * std::sqrt(std::ranges::max(rays.open));
}

Index ScanNoise::floats(const System& A) {
  const Size3 box = NoiseLattice(A.detector).box;
  return sampled_views * box[0] * box[1] * Index{sizeof(NoiseSample) / sizeof(float)};
}

float ScanNoise::noise_like_floor() const { return floor * 0.02F; }

ObjectMeans::ObjectMeans(const LinearProblem& problem, const float* estimate, double typical)
    : problem_(problem),
      box_{problem.A.grid.size[0], problem.A.grid.size[1],
           std::min(problem.A.grid.size[2], sampled_slices)},
      object_(Space(problem.arrays, box_).make()),
      total_(problem.arrays.for_each(
          box_, kernels::MarkObject{slices_of(estimate), float(1 / typical), object_.get()})) {}

Index ObjectMeans::floats(const Grid& grid) {
  return 2 * grid.slice_voxels() * std::min(grid.size[2], sampled_slices);
}

double ObjectMeans::noise_in_gradient(const ViewSubsets& subsets, const RayNoise& noise,
                                      float added, float floor, float* rays, float* volume) const {
  const System part = subsets[0];
  const kernels::Integrals measured{problem_.y, int(part.detector.columns),
                                    int(part.detector.rows)};
  problem_.arrays.for_each(part.view_box(), kernels::SimulateNoise{measured, subsets.skipped(),
                                                                   noise, added, floor, rays});
  part.adjoint(rays, volume);
  return std::sqrt(mean(kernels::SumSquares{slices_of(volume), object_.get(), nullptr}) /
                   subsets.share(0));
}

void ObjectMeans::keep_to_the_field(const float* coverage) {
  const double usual =
      std::sqrt(mean(kernels::SumSquares{slices_of(coverage), object_.get(), nullptr}));
  total_ = problem_.arrays.for_each(
      box_, kernels::KeepWhere{slices_of(coverage), float(0.75 * usual), object_.get()});
}

double ObjectMeans::texture_of(const float* volume) const {
  return mean(kernels::SumSteps{slices_of(volume), object_.get(), int(box_[0]), int(box_[1])});
}

double ObjectMeans::change_of(const float* volume) {
  if (!before_) before_ = Space(problem_.arrays, box_).make();
  return std::sqrt(mean(kernels::SumSquares{slices_of(volume), object_.get(), before_.get()}));
}

kernels::SampledSlices ObjectMeans::slices_of(const float* volume) const {
  return {volume, box_[0] * box_[1], float(problem_.A.grid.size[2]) / float(box_[2])};
}

double ObjectMeans::mean(const ElementKernel& kernel) const {
  const double sum = problem_.arrays.for_each(box_, kernel);
  return total_ > 0 ? sum / total_ : 0;
}

}  // namespace conebeam
