#include "calibrate/opposite_rays.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <cmath>

#include "calibrate/survey.hpp"
#include "device/host_rows.hpp"
#include "geometry/angles.hpp"
#include "geometry/orbit_fit.hpp"
#include "views/flat_field.hpp"

namespace conebeam::calibration {
namespace {

constexpr Index most_views = 256;
constexpr Index most_columns = 512;

/// How many steps past either end of an arc a view is extrapolated. Half a turn of a parallel beam
/// has no other opposite rays.
constexpr double extrapolated_steps = 2.1;

/// Rays that rise by less than this count as lying in the source's plane.
constexpr double central_slope = 0.025;

Detector sample_size(Detector whole) {
  const Index columns = std::min(whole.columns, most_columns);
  return {columns, std::min<Index>(survey_samples / (most_views * columns), 128)};
}

/// Of a bin, the blur and the spline together, in binned pixels squared.
constexpr double blur_variance = 1.0 / 12 + 1 + 1.0 / 4;

/// A binomial blur, of one pixel's deviation, along lines whose pixels are `stride` apart.
void blur(std::span<float> image, Index length, Index stride) {
  for (int pass = 0; pass < 2; ++pass) {
    const std::vector<float> old(image.begin(), image.end());
    for (Index start = 0; start < std::ssize(image); start += length * stride) {
      for (Index k = 0; k < length; ++k) {
        const Index at = start + k * stride;
        const Index before = k > 0 ? stride : 0;
        const Index after = k < length - 1 ? stride : 0;
        for (Index i = at; i < at + stride; ++i) {
          image[i] = 0.5F * old[i] + 0.25F * (old[i - before] + old[i + after]);
        }
      }
    }
  }
}

/// The three pixels nearest to a place, and their shares in its value and its derivative.
struct Spline {
  Spline(float place, Index length) {
    place = std::clamp(place, 0.0F, float(length - 1));
    const auto nearest = Index(place + 0.5F);  // NOLINT(bugprone-incorrect-roundings)
    const float x = place - float(nearest);
    at = {std::max<Index>(nearest - 1, 0), nearest, std::min(nearest + 1, length - 1)};
    slopes = {x - 0.5F, -2 * x, x + 0.5F};
    weights = {0.5F * slopes[0] * slopes[0], 0.75F - x * x, 0.5F * slopes[2] * slopes[2]};
  }

  static float dot(std::array<float, 3> a, std::array<float, 3> b) {
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
  }

  std::array<Index, 3> at{};
  std::array<float, 3> weights{};
  std::array<float, 3> slopes{};
};

/// The k-th of a sequence that fills [0, 1) evenly.
double scattered(Index k, double irrational) { return std::fmod(0.5 + double(k) * irrational, 1); }

}  // namespace

/// Where taps fall on the detector, were the axis at some position. It follows with_axis().
class OppositeRays::Placement {
 public:
  Placement(const OppositeRays& rays, AxisPosition axis)
      : size_(rays.detector()),
        images_(rays.images_.data()),
        cos_(float(std::cos(radians(axis.tilt - rays.stated().tilt)))),
        sin_(float(std::sin(radians(axis.tilt - rays.stated().tilt)))),
        per_row_(float(1 / rays.aspect_)),
        lean_(float(blur_variance * (rays.aspect_ - 1 / rays.aspect_) *
                    std::sin(2 * radians(axis.tilt)) / 2)),
        row_(float(rays.pivot_[1])),
        column_(float(axis.column + (rays.pivot_[1] - size_.middle_row()) * rays.aspect_ *
                                        std::tan(radians(axis.tilt)))) {}

  [[nodiscard]] bool holds(const Pair& pair, float margin) const {
    // A few rows are all there is to read, wherever a ray falls.
    const bool thin = size_.rows < fewest_rows_for_tilt;
    return std::ranges::all_of(pair, [&](const Tap& tap) {
      return column(tap) >= margin && column(tap) <= float(size_.columns - 1) - margin &&
             (thin || (row(tap) >= margin && row(tap) <= float(size_.rows - 1) - margin));
    });
  }

  /// The value of a tap that it holds, and its derivative from row to row. A quadratic B-spline
  /// blurs alike wherever it falls; a straight line blurs least on the pixels themselves, and would
  /// draw the axis to where rays meet those.
  [[nodiscard]] std::array<float, 2> read(const Tap& tap) const {
    const Spline across(column(tap), size_.columns);
    const Spline down(row(tap), size_.rows);
    float sum = 0;
    float slope = 0;
    for (int j = 0; j < 3; ++j) {
      const float* line = images_ + (tap.view * size_.rows + down.at[j]) * size_.columns;
      const std::array pixels{line[across.at[0]], line[across.at[1]], line[across.at[2]]};
      const float value = Spline::dot(across.weights, pixels);
      slope += down.slopes[j] * value;
      sum += down.weights[j] * value + lean_ * down.slopes[j] * Spline::dot(across.slopes, pixels);
    }
    return {tap.weight * sum, tap.weight * slope};
  }

 private:
  [[nodiscard]] float column(const Tap& tap) const {
    return column_ + cos_ * tap.right + sin_ * tap.down;
  }
  [[nodiscard]] float row(const Tap& tap) const {
    return row_ + per_row_ * (cos_ * tap.down - sin_ * tap.right);
  }

  Detector size_;
  const float* images_;
  float cos_;
  float sin_;
  float per_row_;
  /// Binning and blurring smear along the detector's columns more than across them, which would
  /// draw the axis upright. This much of the mixed derivative turns the smear along the axis.
  float lean_;
  float row_;
  float column_;
};

OppositeRays::Match& OppositeRays::Match::operator+=(const Match& other) {
  misfit += other.misfit;
  energy += other.energy;
  count += other.count;
  skew += other.skew;
  return *this;
}

OppositeRays::OppositeRays(const Scan& scan, const SurveyLimits& limits)
    : scan_(binned_to(scan, sample_size(scan.geometry.detector()))),
      orbit_(analyse_orbit(scan_.geometry)) {
  const View& first = scan_.geometry.views().front();
  bin_ = norm(first.column_step) / norm(scan.geometry.views().front().column_step);
  aspect_ = norm(first.row_step) / norm(first.column_step);
  for (const View& view : scan_.geometry.views()) {
    const ProjectionMatrix matrix = view.matrix();
    const double share = 1 / (matrix.depth(orbit_.center) * double(scan_.geometry.view_count()));
    pivot_[0] += share * matrix.column(orbit_.center);
    pivot_[1] += share * matrix.row(orbit_.center);
  }
  choose_stops();
  if (!empty()) read_stops(limits);
}

void OppositeRays::choose_stops() {
  step_ = spread_of(orbit_.angles).step;
  const double half_width = detector().middle_column() * orbit_.resolution;
  const double fan =
      scan_.geometry.parallel() ? 0 : 2 * degrees(std::atan(half_width / orbit_.source_axis));
  // The middle of a short scan has no opposite rays.
  const double ends = orbit_.span - 180 + fan + extrapolated_steps * step_;
  if (ends < 0) return;

  std::vector<Stop> useful;
  for (Index view = 0; view < scan_.geometry.view_count(); ++view) {
    const double angle = wrap(orbit_.angles[view] - orbit_.start + 1e-6);
    if (std::min(angle, orbit_.span - angle) <= ends + step_) useful.push_back({angle, view});
  }
  std::ranges::stable_sort(useful, {}, &Stop::angle);
  const auto repeats = std::ranges::unique(
      useful, [&](const Stop& a, const Stop& b) { return b.angle - a.angle < 0.25 * step_; });
  useful.erase(repeats.begin(), repeats.end());
  if (useful.size() < 2) return;

  const Index count = std::min(std::ssize(useful), most_views);
  for (Index i = 0; i < count; ++i) {
    stops_.push_back(useful[i * (std::ssize(useful) - 1) / (count - 1)]);
  }
  widest_gap_ = 4 * step_ * double(useful.size()) / double(count);
}

void OppositeRays::read_stops(const SurveyLimits& limits) {
  std::vector<Index> views;
  for (const Stop& stop : stops_) {
    const View& view = scan_.geometry.views()[stop.view];
    const ViewFrame frame(view, {orbit_.axis, orbit_.center});
    frames_.push_back({view.matrix(), frame.outward, frame.tangent});
    views.push_back(stop.view);
  }
  const auto [columns, rows] = detector();
  const Band exposure = flat_field_tables(scan_.exposure ? &*scan_.exposure : nullptr, columns,
                                          {0, rows}, {0, columns});
  // A view's own scale only adds a constant, which contrasts do not show.
  images_ = survey(scan_, views, limits, [&, size = detector()](Index, std::span<float> image) {
    const std::vector<float> samples(image.begin(), image.end());
    for (Index at = 0; at < size.pixels(); at += size.columns) {
      const bool counts = scan_.exposure.has_value();
      const MeasuredRow<const float*, float> row{.samples = &samples[at],
                                                 .dark = counts ? &exposure.dark[at] : nullptr,
                                                 .gain = counts ? &exposure.gain[at] : nullptr,
                                                 .columns = int(size.columns)};
      mend_row(row, &image[at]);
    }
    blur(image, size.columns, 1);
    blur(image, size.rows, size.columns);
  });
}

OppositeRays::Tap OppositeRays::tap(Index stop, double weight, double offset, double height) const {
  const Frame& frame = frames_[stop];
  // Where the ray passes nearest to the axis, which is as far from one source as from the other.
  const double slope = scan_.geometry.parallel() ? 0 : offset / orbit_.source_axis;
  const Vec3 point = orbit_.field_center + height * orbit_.axis +
                     offset / (1 + slope * slope) * (frame.tangent + slope * frame.outward);
  const double depth = frame.matrix.depth(point);
  return {int(stop), float(weight), float(frame.matrix.column(point) / depth - pivot_[0]),
          float((frame.matrix.row(point) / depth - pivot_[1]) * aspect_)};
}

std::optional<OppositeRays::Pair> OppositeRays::pair(Index stop, double offset,
                                                     double height) const {
  const double fan =
      scan_.geometry.parallel() ? 0 : degrees(std::atan(offset / orbit_.source_axis));
  const double slack = extrapolated_steps * step_;
  const double angle = wrap(stops_[stop].angle + 180 - 2 * fan + slack) - slack;
  if (angle > stops_.back().angle + slack) return {};

  const Index after =
      std::clamp<Index>(std::ranges::upper_bound(stops_, angle, {}, &Stop::angle) - stops_.begin(),
                        1, std::ssize(stops_) - 1);
  const double gap = stops_[after].angle - stops_[after - 1].angle;
  if (gap > std::min(widest_gap_, 45.0)) return {};
  const double part = (angle - stops_[after - 1].angle) / gap;
  // Extrapolation is the poorer, so it serves only where the arc leaves little else.
  if (orbit_.span > 180 + slack && (part < -1e-3 || part > 1 + 1e-3)) return {};
  return Pair{tap(stop, 1, offset, height), tap(after - 1, 1 - part, -offset, height),
              tap(after, part, -offset, height)};
}

std::vector<OppositeRays::Fan> OppositeRays::fans(Index count, double reach, double spacing,
                                                  Heights heights) const {
  double span = orbit_.field_height * (1 - 1 / double(detector().rows));
  double middle = 0;
  if (heights == Heights::central) {
    span = std::min(span, 2 * central_slope * orbit_.source_axis);
    middle = dot(orbit_.center - orbit_.field_center, orbit_.axis);
  }
  std::vector<Fan> all(count);
  tbb::parallel_for(Index{0}, count, [&](Index k) {
    const Index stop = k * std::ssize(stops_) / count;
    const double height = middle + (scattered(k, 0.6180339887) - 0.5) * span;
    const double phase = scattered(k, 0.7548776662);
    for (Index ray = 0; ray < Index(2 * reach / spacing); ++ray) {
      const double offset = ((double(ray) + phase) * spacing - reach) * orbit_.resolution;
      if (const auto found = pair(stop, offset, height)) all[k].push_back(*found);
    }
  });
  std::erase_if(all, [](const Fan& fan) { return fan.empty(); });
  return all;
}

bool OppositeRays::skewed() const {
  return !scan_.geometry.parallel() && orbit_.arc < 360 &&
         orbit_.field_height > 2 * central_slope * orbit_.source_axis;
}

void OppositeRays::trim(Fan& fan, AxisPosition axis, double margin) const {
  const Placement placement(*this, axis);
  std::erase_if(fan, [&](const Pair& pair) { return !placement.holds(pair, float(margin)); });
}

OppositeRays::Match OppositeRays::match(const Fan& fan, AxisPosition axis, Index lag) const {
  const Placement placement(*this, axis);
  std::vector<std::array<float, 3>> values;
  values.reserve(fan.size());
  for (const Pair& pair : fan) {
    if (!placement.holds(pair, 0)) continue;
    const auto own = placement.read(pair[0]);
    const auto before = placement.read(pair[1]);
    const auto after = placement.read(pair[2]);
    values.push_back({own[0], before[0] + after[0], own[1] + before[1] + after[1]});
  }
  Match sums;
  double along = 0;
  double steepness = 1e-30;
  for (Index i = lag; i < std::ssize(values); ++i) {
    const double own = values[i][0] - values[i - lag][0];
    const double opposite = values[i][1] - values[i - lag][1];
    sums += {(own - opposite) * (own - opposite), own * own + opposite * opposite, 1};
    const double slope = values[i][2] - values[i - lag][2];
    along += (own - opposite) * slope;
    steepness += slope * slope;
  }
  if (skewed()) sums.skew = along * along / steepness;
  return sums;
}

}  // namespace conebeam::calibration
