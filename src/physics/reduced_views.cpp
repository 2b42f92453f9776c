#include "physics/reduced_views.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "calibrate/sampling.hpp"
#include "conebeam/orbit.hpp"
#include "support/pieces.hpp"

namespace conebeam::physics {
namespace {

constexpr Index most_reduced_views = 180;
constexpr Index sample_step = 37;  // A prime, so that the sample drifts across the columns.

/// Where a pixel's centre lies along a side, from 0 to 1.
float centre_of(Index pixel, Index pixels) { return (float(pixel) + 0.5F) / float(pixels); }

/// A row with no good pixel is read as exactly 0, and would cut a slit through the body for the
/// beam to shine through. So up to three such rows between good ones get the values of the row
/// above.
void fill_dead_rows(std::span<float> image, Detector size) {
  constexpr Index most_dead_rows = 3;
  const auto row = [&](Index y) { return image.subspan(y * size.columns, size.columns); };
  std::optional<Index> last_good;
  for (Index y = 0; y < size.rows; ++y) {
    if (std::ranges::all_of(row(y), [](float p) { return p == 0; })) continue;
    if (last_good && y - *last_good - 1 <= most_dead_rows) {
      for (Index dead = *last_good + 1; dead < y; ++dead) {
        std::ranges::copy(row(*last_good), row(dead).begin());
      }
    }
    last_good = y;
  }
}

}  // namespace

Scan reduced_scan(const Scan& scan, double pixels) {
  const Detector whole = scan.geometry.detector();
  const View& view = scan.geometry.views().front();
  const double column_pitch = norm(view.column_step);
  const double row_pitch = norm(view.row_step);
  const double pitch =
      std::max(double(whole.columns) * column_pitch, double(whole.rows) * row_pitch) / pixels;
  // A side keeps enough pixels for little to be lost with its last, incomplete bin.
  const auto bin = [&](double own_pitch, Index count) {
    return std::max<Index>(std::min<Index>(std::lround(pitch / own_pitch), count / 32), 1);
  };
  // If the detector changes sides from each view to the next, the step must be odd to sample both
  // sides.
  const Index step = divide_up(scan.geometry.view_count(), most_reduced_views) |
                     Index(analyse_orbit(scan.geometry).alternates);
  return binned(every_nth_view(scan, step), bin(column_pitch, whole.columns),
                bin(row_pitch, whole.rows));
}

ReducedViews::ReducedViews(const Scan& reduced, double water, const CalibrationLimits& limits)
    : size_(reduced.geometry.detector()), views_(reduced.geometry.view_count()), water_(water) {
  std::vector<Index> all(views_);
  std::iota(all.begin(), all.end(), 0);
  line_integrals_ = calibration::read_line_integrals(reduced, all, limits);
  paths_.resize(line_integrals_.size());
  const bool drifts = reduced.exposure && !reduced.exposure->view_scale.empty();
  for (Index view = 0; view < views_; ++view) {
    const auto image = std::span(line_integrals_).subspan(view * size_.pixels(), size_.pixels());
    fill_dead_rows(image, size_);
    if (!drifts) continue;
    const float offset = std::log(reduced.exposure->view_scale[view]);
    for (float& p : image) p += offset;
  }
}

Index ReducedViews::bytes(const Geometry& geometry) {
  const Index rays = geometry.view_count() * geometry.detector().pixels();
  return rays * Index{2 * sizeof(float)} + rays / sample_step * Index{5 * sizeof(RaySignals)};
}

void ReducedViews::correct(const ScatterEstimate& estimate) {
  const ScatterCorrection correction = estimate.correction();
  const auto per_water = float(1 / water_);
  tbb::parallel_for(Index{0}, views_ * size_.rows, [&](Index line) {
    const float v = centre_of(line % size_.rows, size_.rows);
    const auto view = int(line / size_.rows);
    for (Index x = 0, at = line * size_.columns; x < size_.columns; ++x, ++at) {
      paths_[at] =
          per_water * correction(line_integrals_[at], view, centre_of(x, size_.columns), v);
    }
  });
}

double ReducedViews::typical_path() const {
  double sum = 0;
  double squares = 0;
  for (const double path : paths_) {
    if (path <= 0) continue;
    sum += path;
    squares += path * path;
  }
  return sum > 0 ? squares / sum : 0;
}

std::vector<RaySignals> ReducedViews::sample(const ScatterEstimate& estimate) const {
  constexpr float least_line_integral = 0.2F;
  const ScatterCorrection correction = estimate.correction();
  std::vector<RaySignals> rays;
  for (Index at = 0; at < std::ssize(line_integrals_); at += sample_step) {
    if (!(line_integrals_[at] > least_line_integral)) continue;
    const float measured = ScatterCorrection::transmission(line_integrals_[at]);
    const auto view = int(at / size_.pixels());
    const float scatter =
        correction.scatter_at(view, centre_of(at % size_.columns, size_.columns),
                              centre_of(at / size_.columns % size_.rows, size_.rows));
    rays.push_back({measured, scatter, ScatterCorrection::primary(measured, scatter), view});
  }
  return rays;
}

}  // namespace conebeam::physics
