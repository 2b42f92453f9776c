#include "align/modes.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "calibrate/sampling.hpp"
#include "geometry/angles.hpp"

namespace conebeam::alignment {
namespace {

/// The bands end at these numbers of cycles in a turn.
constexpr std::array band_ends{5.5, 11.5, 23.5};

/// A slow shift of the columns mostly bends the object, and leaves only a little of the misfit that
/// a jitter of the same size would. So errors in the data cause larger errors in the slow bands.
/// These factors are the ratios of the true errors to the biases, in the real scans of the tests.
constexpr std::array amplification_of_values{4.0, 2.0, 1.5};
constexpr std::array amplification_of_edges{1.5, 1.0, 1.0};

/// An uncertainty below this many pixels is too small to matter.
constexpr double negligible_uncertainty = 0.1;

/// A band is significant if it is this many times larger than its uncertainty.
constexpr double significance_ratio = 1.5;

double inner(const Series& a, const Series& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

void add(Series& sum, double factor, const Series& part) {
  for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += factor * part[i];
}

/// Takes out of a series the part that an orthonormal basis spans, and returns that part.
Series extract(Series& series, const std::vector<Series>& basis) {
  Series part(series.size());
  for (const Series& mode : basis) add(part, inner(series, mode), mode);
  add(series, -1, part);
  return part;
}

Series centred(Series values) {
  const double mean = std::reduce(values.begin(), values.end()) / double(values.size());
  for (double& value : values) value -= mean;
  return values;
}

/// Sets the shifts and biases of outlying views to 0, so that a few blank or corrupt views do not
/// decide for the rest.
void zero_outlying_views(Series& shifts, Series& biases) {
  Series sizes = biases;
  for (double& size : sizes) size = std::abs(size);
  const double limit = std::max(5 * calibration::quantile(sizes, 0.9), 1.0);
  for (std::size_t view = 0; view < sizes.size(); ++view) {
    if (sizes[view] > limit) shifts[view] = biases[view] = 0;
  }
}

/// cos(cycles · β − phase), where β is each view's angle from the start of the arc.
Series wave(const Orbit& orbit, double cycles, double phase = 0) {
  const double half_gap = 0.5 * (360 - orbit.span);
  Series values;
  for (const double angle : orbit.angles) {
    const double along = wrap(angle - orbit.start + half_gap) - half_gap;
    values.push_back(std::cos(radians(cycles * along - phase)));
  }
  return values;
}

}  // namespace

double root_mean_square(const Series& values) {
  return std::sqrt(inner(values, values) / double(values.size()));
}

Modes::Modes(const Orbit& orbit, int way, Comparison comparison) {
  // A whole turn has Fourier modes, and an arc those of the cosine transform.
  const bool whole_turn = orbit.arc >= 360;
  const double spacing = whole_turn ? 1 : 180 / orbit.span;
  const auto add_modes = [&](Band& band, int k) {
    add_mode(band, wave(orbit, k * spacing));
    if (whole_turn) add_mode(band, wave(orbit, k, 90));
  };
  // These come first, so that they are not made orthogonal to any others.
  for (int k = 0; k * spacing < 2.5; ++k) add_modes(outline_, k);

  for (int k = 0; k * spacing < band_ends.front(); k += 2) add_modes(even_, k);

  const bool columns = way == 0;
  add_mode(translation_, wave(orbit, columns ? 1 : 0));
  if (columns) add_mode(translation_, wave(orbit, 1, 90));

  const auto& amplification =
      comparison == Comparison::edges ? amplification_of_edges : amplification_of_values;
  bands_.resize(band_ends.size() + 1);
  for (int k = 0; k * spacing < band_ends.back(); ++k) {
    const auto number = std::ranges::upper_bound(band_ends, k * spacing) - band_ends.begin();
    // An even mode moves opposite views apart, so it shows however slow it is. These modes get the
    // last band, which has no amplification.
    const bool shows_in_opposites =
        columns && number == 0 && orbit.coverage == Coverage::full && k % 2 == 0;
    Band& band = shows_in_opposites ? bands_.back() : bands_[number];
    if (columns && !shows_in_opposites) band.amplification = amplification.at(number);
    add_modes(band, k);
  }
}

void Modes::add_mode(Band& band, Series mode) {
  extract(mode, band.basis);
  extract(mode, translation_.basis);
  for (const Band& other : bands_) extract(mode, other.basis);
  // A mode that the others nearly span is skipped. A band is also limited to about an eighth of the
  // views, which leaves most degrees of freedom to the jitter.
  if (root_mean_square(mode) < 1e-3 || 8 * band.basis.size() > mode.size()) return;
  const double length = std::sqrt(inner(mode, mode));
  for (double& value : mode) value /= length;
  band.basis.push_back(std::move(mode));
}

void Modes::remove_translation(Series& shifts) const { extract(shifts, translation_.basis); }

void Modes::replace_even(Series& shifts, Series other) const {
  extract(shifts, even_.basis);
  add(shifts, 1, extract(other, even_.basis));
}

std::vector<double> Modes::band_biases(Series biases) const {
  extract(biases, outline_.basis);
  std::vector<double> sizes;
  sizes.reserve(bands_.size() + 1);
  for (const Band& band : bands_) sizes.push_back(root_mean_square(extract(biases, band.basis)));
  // A bias in one mode also shifts its neighbours, so the slowest band takes on the biases of the
  // next band and of the even modes.
  sizes.front() = std::hypot(sizes[0], sizes[1], sizes.back());
  sizes.push_back(root_mean_square(biases));
  return sizes;
}

double Modes::slow_bias(Series biases) const {
  Series shifts(biases.size());
  zero_outlying_views(shifts, biases);
  return band_biases(std::move(biases)).front();
}

ShiftEvidence Modes::keep_supported(Series& shifts, Series biases) const {
  zero_outlying_views(shifts, biases);
  Series rest = std::exchange(shifts, Series(shifts.size()));
  ShiftEvidence evidence{.measured = true};
  const auto judge = [&](const Series& part, double bias, double amplification) {
    const double uncertainty = amplification * bias;
    const double size = root_mean_square(part);
    const bool clear = size > significance_ratio * uncertainty;
    if (!clear && uncertainty > negligible_uncertainty) {
      evidence.left_out = std::hypot(evidence.left_out, size);
      return;
    }
    add(shifts, 1, part);
    evidence.uncertainty = std::hypot(evidence.uncertainty, uncertainty);
    if (clear) evidence.clear = std::hypot(evidence.clear, root_mean_square(centred(part)));
  };

  const std::vector<double> sizes = band_biases(std::move(biases));
  for (std::size_t k = 0; k < bands_.size(); ++k) {
    if (bands_[k].basis.empty()) continue;
    judge(extract(rest, bands_[k].basis), sizes[k], bands_[k].amplification);
  }
  judge(rest, sizes.back(), 1);
  return evidence;
}

}  // namespace conebeam::alignment
