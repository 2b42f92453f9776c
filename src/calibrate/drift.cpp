// Measures the open beam's intensity in each view, from patches of the detector that see only air.

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "calibrate/sampling.hpp"
#include "conebeam/error.hpp"
#include "conebeam/open_beam.hpp"

namespace conebeam {
namespace calibration {
namespace {

constexpr Index patch_columns = 64;
constexpr Index patch_rows = 16;

/// A patch counts as air only if its mean over the scan is within this fraction of the brightest.
constexpr double unevenness = 0.04;

/// Its mean must also be within this fraction of a neighbour's, which rules out an object's flank.
constexpr double flatness = 0.01;

bool has_flat_image(const Scan& scan) { return scan.exposure && scan.exposure->flat.size() > 1; }

/// The mean intensity above dark of each patch in each view. If the scan has a flat image, the
/// intensities are fractions of the flat's.
class Patches {
 public:
  Patches(const Scan& scan, const CalibrationLimits& limits) : views_(scan.geometry.view_count()) {
    const Index rows =
        std::clamp<Index>(max_sampled_pixels / (views_ * patch_columns), 1, patch_rows);
    Scan counts = scan;
    const bool relative = has_flat_image(scan);
    Exposure& exposure = counts.exposure.emplace(scan.exposure.value_or(Exposure{}));
    exposure.view_scale.clear();
    if (!relative) {
      // Binning weights each pixel by its flat, so with no flat image they all get the same beam.
      constexpr float beam = 1024;
      exposure.flat = exposure.dark;
      for (float& value : exposure.flat) value += beam;
    }
    const Scan coarse = binned_to(
        std::move(counts), {std::min(patch_columns, max_sampled_pixels / (views_ * rows)), rows});
    size_ = coarse.geometry.detector();
    dark_ = coarse.exposure->dark;

    std::vector<Index> views(views_);
    std::iota(views.begin(), views.end(), 0);
    values_ = read_views(coarse, views, limits, [&](Index, std::span<float> image) {
      for (Index patch = 0; patch < count(); ++patch) {
        const float value = image[patch] - float(dark(patch));
        const std::vector<float>& flat = coarse.exposure->flat;
        const float beam = relative ? flat[patch % std::ssize(flat)] - float(dark(patch)) : 1;
        image[patch] = value > 0 && beam > 0 ? value / beam : 0;
      }
    });
    means_.resize(count());
    for (Index i = 0; i < std::ssize(values_); ++i) {
      means_[i % count()] += values_[i] / double(views_);
    }
  }

  [[nodiscard]] Index count() const { return size_.pixels(); }
  [[nodiscard]] double mean(Index patch) const { return means_[patch]; }
  [[nodiscard]] double dark(Index patch) const { return dark_[patch % std::ssize(dark_)]; }

  /// The 99th percentile of some values. It stands in for the maximum, which may be a hot pixel.
  static double bright(std::vector<double> values) { return quantile(std::move(values), 0.99); }

  /// The median over the views of each view's brightest patch value.
  [[nodiscard]] double brightest() const { return peak_quantile(0.5); }

  /// The patches whose means over the scan are bright, and nearly equal to a neighbour's.
  [[nodiscard]] std::vector<Index> bright_and_level() const {
    // A faint object attenuates less than the beam's usual unevenness, so the limit also depends on
    // the object's contrast.
    const double brightest = bright(means_);
    const double least =
        brightest - std::min(unevenness * brightest, std::max(0.1 * contrast(), 2.5 * noise()));
    std::vector<Index> found;
    for (Index patch = 0; patch < count(); ++patch) {
      const auto level_with = [&](Index other) {
        return other >= 0 && other / size_.columns == patch / size_.columns &&
               std::abs(means_[other] - means_[patch]) < flatness * means_[patch];
      };
      if (means_[patch] >= least && !lies_between_walls(patch) &&
          (level_with(patch - 1) || level_with(patch + 1))) {
        found.push_back(patch);
      }
    }
    return found;
  }

  /// Whether the brightest patches lie on the flanks of an object that fills the view. The flanks
  /// of an object much wider than the view are so gentle that they look level. But they still
  /// darken inwards from every bright end of the rows, by a measurable fraction of the object's
  /// contrast.
  [[nodiscard]] bool only_flanks_are_bright() const {
    if (size_.columns < 3) return false;
    const double brightest = bright(means_);
    std::vector<double> steps;
    const double least_step = 0.5 * flatness * contrast();

    bool falls = false;
    for (const auto& [end, inwards] : {std::pair<Index, Index>{0, 1}, {size_.columns - 1, -1}}) {
      steps.clear();
      for (Index patch = end; patch < count(); patch += size_.columns) {
        if (means_[patch] < (1 - unevenness) * brightest) continue;
        steps.push_back(means_[patch] - means_[patch + inwards]);
      }
      if (steps.empty()) continue;
      falls = quantile(steps, 0.5) > least_step + noise() / std::sqrt(double(steps.size()));
      if (!falls) break;
    }
    return falls;
  }

  /// The beam's intensity in each view as a fraction of its mean, by the median over some patches.
  [[nodiscard]] std::vector<double> drift(const std::vector<Index>& patches) const {
    std::vector<double> scales(views_);
    std::vector<double> ratios(patches.size());
    for (Index view = 0; view < views_; ++view) {
      std::ranges::transform(patches, ratios.begin(),
                             [&](Index patch) { return at(view, patch) / means_[patch]; });
      scales[view] = quantile(ratios, 0.5);
    }
    return scales;
  }

  /// The noise of drift(), estimated from the disagreement between two halves of the patches.
  [[nodiscard]] double drift_noise(const std::vector<Index>& patches) const {
    std::array<std::vector<Index>, 2> halves;
    for (std::size_t k = 0; k < patches.size(); ++k) halves[k % 2].push_back(patches[k]);
    const std::vector<double> first = drift(halves[0]);
    const std::vector<double> second = drift(halves[1]);
    double squares = 0;
    for (Index view = 0; view < views_; ++view) squares += std::pow(first[view] - second[view], 2);
    return 0.5 * std::sqrt(squares / double(views_));
  }

  /// Whether a patch ever falls below the beam by more than its noise explains.
  [[nodiscard]] bool is_shadowed(Index patch, const std::vector<double>& scales) const {
    std::vector<double> excess(views_);
    std::vector<double> jumps(views_);
    for (Index view = 0; view < views_; ++view) {
      excess[view] = at(view, patch) / means_[patch] - scales[view];
      jumps[view] = std::abs(excess[view] - excess[std::max<Index>(view - 1, 0)]);
    }
    // The median change from view to view is about one standard deviation of the noise.
    return quantile(excess, 0.5) - std::ranges::min(excess) > flatness + 6 * quantile(jumps, 0.5);
  }

  /// Whether the brightest patches are as bright in nearly all views, to within a tenth.
  [[nodiscard]] bool is_steady() const { return peak_quantile(0.9) < 1.1 * peak_quantile(0.1); }

  /// A patch's value while nothing shades it. The patch must be clear in over half of the views.
  [[nodiscard]] double when_clear(Index patch) const {
    std::vector<double> values(views_);
    for (Index view = 0; view < views_; ++view) values[view] = at(view, patch);
    return quantile(values, 0.7);
  }

  /// Whether other patches are brighter than the supposed beam in some views, which shows that it
  /// is not the open beam.
  [[nodiscard]] bool is_exceeded(double level, const std::vector<double>& scales) const {
    std::vector<double> ratios;
    for (Index view = 0; view < views_; ++view) {
      if (scales[view] > 0) ratios.push_back(peak(view) / (level * scales[view]));
    }
    return ratios.empty() || quantile(ratios, 0.95) > 1.05 * quantile(ratios, 0.05);
  }

 private:
  [[nodiscard]] double contrast() const { return bright(means_) - quantile(means_, 0.02); }

  /// The median second difference of the patches' means, which is 1.65 standard deviations.
  [[nodiscard]] double noise() const {
    std::vector<double> second_differences{0};
    for (Index patch = 1; patch + 1 < count(); ++patch) {
      second_differences.push_back(
          std::abs(means_[patch - 1] - 2 * means_[patch] + means_[patch + 1]));
    }
    return quantile(second_differences, 0.5);
  }

  /// Whether a patch lies in the bore of a pipe that fills the view, which is bright and level like
  /// air. Both ends of its row are then darker, though not as dark as behind a collimator.
  [[nodiscard]] bool lies_between_walls(Index patch) const {
    const auto is_wall = [&](Index end) {
      return means_[end] > 0.15 * means_[patch] && means_[end] < 0.87 * means_[patch];
    };
    const Index first = patch - patch % size_.columns;
    return is_wall(first) && is_wall(first + size_.columns - 1);
  }

  [[nodiscard]] double at(Index view, Index patch) const { return values_[view * count() + patch]; }
  [[nodiscard]] double peak(Index view) const {
    const auto first = values_.begin() + view * count();
    return bright({first, first + count()});
  }

  [[nodiscard]] double peak_quantile(double fraction) const {
    std::vector<double> peaks(views_);
    for (Index view = 0; view < views_; ++view) peaks[view] = peak(view);
    return quantile(peaks, fraction);
  }

  Index views_;
  Detector size_;
  std::vector<float> dark_;
  std::vector<float> values_;
  std::vector<double> means_;
};

struct MeasuredBeam : FoundExposure {
  double noise = 0;  ///< The relative noise of each view's scale.
};

MeasuredBeam measure_beam(const Scan& scan, const CalibrationLimits& limits) {
  const Patches patches(scan, limits);
  if (!(patches.brightest() > 0)) throw InputError("the views are no brighter than the dark image");
  const auto median = [&](const std::vector<Index>& among, double (Patches::*of)(Index) const) {
    std::vector<double> values(among.size());
    std::ranges::transform(among, values.begin(),
                           [&](Index patch) { return (patches.*of)(patch); });
    return quantile(values, 0.5);
  };

  const bool relative = has_flat_image(scan);
  MeasuredBeam found{{scan.exposure.value_or(Exposure{})}};
  const std::vector<Index> mostly_air =
      patches.only_flanks_are_bright() ? std::vector<Index>() : patches.bright_and_level();
  std::vector<Index> air = mostly_air;
  if (!air.empty()) {
    const std::vector<double> scales = patches.drift(air);
    std::erase_if(air, [&](Index patch) { return patches.is_shadowed(patch, scales); });
  }
  if (air.size() > 1) {
    const std::vector<double> scales = patches.drift(air);
    const double level = median(air, &Patches::mean);
    found.saw_air = !patches.is_exceeded(level, scales);
    if (found.saw_air) {
      if (!relative) found.exposure.flat = {float(level + median(air, &Patches::dark))};
      found.noise = patches.drift_noise(air);
      found.exposure.view_scale.clear();
      // A view with no beam has only bad pixels, whatever its scale.
      for (const double scale : scales) {
        found.exposure.view_scale.push_back(scale > 0 ? float(relative ? level * scale : scale)
                                                      : 1);
      }
      return found;
    }
  }
  if (relative) return found;
  found.exposure.view_scale.clear();
  // The rods of a sample holder may shade every patch in some view. The beam's level can then still
  // be measured, if it is steady.
  found.saw_air = mostly_air.size() > 1 && patches.is_steady();
  const double level =
      found.saw_air ? median(mostly_air, &Patches::when_clear) : patches.brightest();
  found.exposure.flat = {float(level + quantile(found.exposure.dark, 0.5))};
  return found;
}

double mean_scale(const std::vector<float>& scales) {
  return std::accumulate(scales.begin(), scales.end(), 0.0) / double(scales.size());
}

bool drifts(const MeasuredBeam& beam) {
  // A smaller drift changes no voxel by as much as its noise.
  constexpr double least_drift = 0.001;
  const std::vector<float>& scales = beam.exposure.view_scale;
  if (!beam.saw_air || scales.empty()) return false;
  const double mean = mean_scale(scales);
  double squares = 0;
  for (const float scale : scales) squares += std::pow(scale / mean - 1, 2);
  return std::sqrt(squares / double(scales.size())) > std::max(3 * beam.noise, least_drift);
}

}  // namespace
}  // namespace calibration

FoundExposure find_exposure(const Scan& scan, const CalibrationLimits& limits) {
  auto beam = calibration::measure_beam(scan, limits);
  return {std::move(beam.exposure), beam.saw_air};
}

std::optional<Exposure> find_drift(const Scan& scan, const CalibrationLimits& limits) {
  using namespace calibration;
  constexpr Index samples = 40;
  // The step is odd, so that a beam that alternates from view to view is not missed.
  const Index step = scan.geometry.view_count() / samples | 1;
  if (step > 1 && !drifts(measure_beam(every_nth_view(scan, step), limits))) return {};
  MeasuredBeam beam = measure_beam(scan, limits);
  if (!drifts(beam)) return {};
  // Patches that never come near the flat may see a uniform absorber, such as a bath, instead of
  // air. Their changes still show those of the source, so only their mean is divided out.
  std::vector<float>& scales = beam.exposure.view_scale;
  if (std::ranges::max(scales) < 0.9) {
    const auto mean = float(mean_scale(scales));
    for (float& scale : scales) scale /= mean;
  }
  return std::move(beam.exposure);
}

}  // namespace conebeam
