#include "calibrate/opposite_rays.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "calibrate/helical_stretch.hpp"
#include "calibrate/sampling.hpp"
#include "calibrate/smoothing.hpp"
#include "geometry/angles.hpp"
#include "geometry/orbit_fit.hpp"
#include "support/cancel.hpp"

namespace conebeam::calibration {
namespace {

constexpr Index most_views = 256;
constexpr Index most_columns = 512;

/// Views are extrapolated by up to this many angular steps past either end of an arc. Without that,
/// half a turn of a parallel beam would have no opposite rays.
constexpr double extrapolated_steps = 2.1;

/// Rays whose slope to the source's plane is less than this count as lying in that plane.
constexpr double central_slope = 0.025;

Detector sample_size(Detector whole) {
  const Index columns = std::min(whole.columns, most_columns);
  return {columns, std::min<Index>(max_sampled_pixels / (most_views * columns), 128)};
}

/// The variances of a bin's box, the binomial blur and the B-spline add up to this, in binned
/// pixels squared.
constexpr double blur_variance = 1.0 / 12 + 1 + 1.0 / 4;

}  // namespace

/// Reads the sampled views as if the axis were at a trial position. It moves the detector in the
/// same way as with_axis().
class OppositeRays::Interpolator {
 public:
  Interpolator(const OppositeRays& rays, AxisPosition axis)
      : size_(rays.detector()),
        too_few_rows_(rays.too_few_rows()),
        images_(rays.images_.data()),
        cos_(float(std::cos(radians(axis.tilt - rays.stated().tilt)))),
        sin_(float(std::sin(radians(axis.tilt - rays.stated().tilt)))),
        per_row_(float(1 / rays.aspect_)),
        shear_(float(blur_variance * (rays.aspect_ - 1 / rays.aspect_) *
                     std::sin(2 * radians(axis.tilt)) / 2)),
        row_(float(rays.pivot_[1])),
        column_(float(axis.column + (rays.pivot_[1] - size_.middle_row()) * rays.aspect_ *
                                        std::tan(radians(axis.tilt)))) {}

  [[nodiscard]] bool holds(const RayPair& pair, float margin) const {
    return std::ranges::all_of(pair, [&](const RaySample& sample) {
      return column(sample) >= margin && column(sample) <= float(size_.columns - 1) - margin &&
             (too_few_rows_ ||
              (row(sample) >= margin && row(sample) <= float(size_.rows - 1) - margin));
    });
  }

  /// The value of a sample on the detector, and its derivative from row to row. A quadratic
  /// B-spline blurs equally at every position. Linear interpolation blurs least at the pixels'
  /// centres, and would bias the axis towards positions at which the rays meet them.
  [[nodiscard]] std::array<float, 2> read(const RaySample& sample) const {
    const SplineWeights across(column(sample), size_.columns);
    const SplineWeights down(row(sample), size_.rows);
    float sum = 0;
    float slope = 0;
    for (int j = 0; j < 3; ++j) {
      const float* line = images_ + (sample.view * size_.rows + down.at[j]) * size_.columns;
      const std::array pixels{line[across.at[0]], line[across.at[1]], line[across.at[2]]};
      const float value = SplineWeights::dot(across.weights, pixels);
      slope += down.slopes[j] * value;
      sum += down.weights[j] * value +
             shear_ * down.slopes[j] * SplineWeights::dot(across.slopes, pixels);
    }
    return {sum, slope};
  }

 private:
  [[nodiscard]] float column(const RaySample& sample) const {
    return column_ + cos_ * sample.right + sin_ * sample.down;
  }
  [[nodiscard]] float row(const RaySample& sample) const {
    return row_ + per_row_ * (cos_ * sample.down - sin_ * sample.right);
  }

  Detector size_;
  bool too_few_rows_;
  const float* images_;
  float cos_;
  float sin_;
  float per_row_;
  /// Binned pixels are not square, so the blur is longer in one direction, which would bias the
  /// tilt towards zero. Adding this multiple of the mixed derivative aligns the blur with the trial
  /// axis.
  float shear_;
  float row_;
  float column_;
};

OppositeRays::Match& OppositeRays::Match::operator+=(const Match& other) {
  misfit += other.misfit;
  energy += other.energy;
  count += other.count;
  vertical_misfit += other.vertical_misfit;
  blend_gain += other.blend_gain;
  return *this;
}

OppositeRays::OppositeRays(const Scan& scan, const CalibrationLimits& limits)
    : scan_(binned_to(scan, sample_size(scan.geometry.detector()))),
      helix_(fit_helix(scan_.geometry)) {
  const Geometry circle = helix_ ? unwound(scan_.geometry, helix_->axis.direction) : scan_.geometry;
  orbit_ = analyse_orbit(circle);
  const View& first = scan_.geometry.views().front();
  bin_ = norm(first.column_step) / norm(scan.geometry.views().front().column_step);
  aspect_ = norm(first.row_step) / norm(first.column_step);
  const View& whole = scan.geometry.views().front();
  dropped_height_ = (double(scan.geometry.detector().rows) * norm(whole.row_step) -
                     double(detector().rows) * norm(first.row_step)) /
                    norm(whole.column_step);
  if (mirrored()) {
    pivot_ = {orbit_.axis_column, detector().middle_row()};
  } else {
    for (const View& view : circle.views()) {
      const auto place = view.project(orbit_.center);
      for (const int a : {0, 1}) pivot_[a] += place[a] / double(circle.view_count());
    }
  }
  choose_views(limits);
  if (empty()) return;
  read_images(circle, limits);
  if (mirrored()) keep_mean_view();
}

double OppositeRays::offset_at(double columns) const {
  const double length = columns * orbit_.resolution;
  if (!scan_.geometry.curved()) return length;
  // The detector is taken to be centred on the source. If it is not, rays are only spaced unevenly.
  constexpr double widest_fan = 1.3;
  return orbit_.source_axis *
         std::tan(std::clamp(length / orbit_.source_axis, -widest_fan, widest_fan));
}

double OppositeRays::angle_to_opposite(double offset, int sense) const {
  if (scan_.geometry.parallel()) return 180;
  return 180 -
         2 * sense * (helix_ ? helix_->sense : 1) * degrees(std::atan(offset / orbit_.source_axis));
}

double OppositeRays::rise() const {
  return helix_ ? 0.5 * helix_->feed * dot(helix_->travel, orbit_.axis) : 0;
}

bool OppositeRays::too_few_rows() const {
  const double shared = double(detector().rows) * (1 - std::abs(rise()) / orbit_.field_height);
  return shared < double(fewest_rows_for_tilt);
}

double OppositeRays::offset_of_middle(double tilt) const {
  return 0.5 * dropped_height_ * std::tan(radians(tilt));
}

AxisPosition OppositeRays::in_bins(AxisPosition axis) const {
  return {(axis.column - offset_of_middle(axis.tilt) + 0.5) / bin_ - 0.5, axis.tilt};
}

AxisPosition OppositeRays::in_columns(AxisPosition axis) const {
  return {(axis.column + 0.5) * bin_ - 0.5 + offset_of_middle(axis.tilt), axis.tilt};
}

OppositeRays::Spacing OppositeRays::spacing_about(double column) const {
  const auto width = double(detector().columns - 1);
  const double reach = std::min(column, width - column) + 2;
  const double step = std::max(reach / 128, 1.0);
  return {reach, step, std::max<Index>(std::lround(std::min(width / 24, reach / 2) / step), 1)};
}

std::vector<OppositeRays::SampledView> OppositeRays::views_of_arc() const {
  // The middle of a short scan has no opposite rays.
  const double widest = offset_at(detector().middle_column());
  const double ends = orbit_.span - angle_to_opposite(widest, 1) + extrapolated_steps * step_;
  std::vector<SampledView> useful;
  for (Index view = 0; view < scan_.geometry.view_count() && ends >= 0; ++view) {
    const double angle = wrap(orbit_.angles[view] - orbit_.start + 1e-6);
    if (std::min(angle, orbit_.span - angle) <= ends + step_) useful.push_back({angle, view});
  }
  std::ranges::stable_sort(useful, {}, &SampledView::angle);
  return useful;
}

std::vector<OppositeRays::SampledView> OppositeRays::views_of_helix(
    const CalibrationLimits& limits) const {
  const Range stretch = informative_views(scan_, limits);
  std::vector<SampledView> useful;
  for (Index view = stretch.begin; view < stretch.end; ++view) {
    useful.push_back({360 * (helix_->turns[view] - helix_->turns[stretch.begin]), view});
  }
  return useful;
}

void OppositeRays::choose_views(const CalibrationLimits& limits) {
  if (mirrored() && !whole_turn()) return;
  step_ = helix_ ? 360 * helix_->turns.back() / double(helix_->turns.size() - 1)
                 : spread_of(orbit_.angles).step;
  std::vector<SampledView> useful = helix_ ? views_of_helix(limits) : views_of_arc();
  const auto repeats = std::ranges::unique(useful, [&](const SampledView& a, const SampledView& b) {
    return b.angle - a.angle < 0.25 * step_;
  });
  useful.erase(repeats.begin(), repeats.end());
  if (useful.size() < 2) return;

  const Index count = std::min(std::ssize(useful), most_views);
  for (Index i = 0; i < count; ++i) {
    views_.push_back(useful[i * (std::ssize(useful) - 1) / (count - 1)]);
  }
  widest_gap_ = 4 * step_ * double(useful.size()) / double(count);
}

void OppositeRays::read_images(const Geometry& circle, const CalibrationLimits& limits) {
  std::vector<Index> indices;
  for (SampledView& sampled : views_) {
    sampled.pose = circle.views()[sampled.index];
    sampled.level = dot(
        scan_.geometry.views()[sampled.index].first_pixel - sampled.pose.first_pixel, orbit_.axis);
    sampled.matrix = sampled.pose.matrix();
    const RotatingFrame frame(sampled.pose, {orbit_.axis, orbit_.center});
    sampled.outward = frame.outward;
    sampled.tangent = frame.tangent;
    indices.push_back(sampled.index);
  }
  // A view's own scale only adds a constant, which contrasts do not show.
  images_ = read_line_integrals(scan_, indices, limits);
  const Detector size = detector();
  tbb::parallel_for(Index{0}, std::ssize(indices), [&](Index i) {
    const auto image = std::span(images_).subspan(i * size.pixels(), size.pixels());
    blur(image, size);
  });
}

void OppositeRays::keep_mean_view() {
  const Index count = std::ssize(views_);
  std::vector<float> mean(detector().pixels());
  for (Index k = 0; k < count; ++k) {
    const double between =
        wrap(views_[(k + 1) % count].angle - views_[(k + count - 1) % count].angle);
    const auto share = float(between / 720);
    for (Index at = 0; at < std::ssize(mean); ++at)
      mean[at] += share * images_[k * std::ssize(mean) + at];
  }
  images_ = std::move(mean);
}

OppositeRays::RaySample OppositeRays::locate(Index view, double weight, double offset,
                                             double height) const {
  if (mirrored()) {
    const double cosine = std::cos(radians(orbit_.axis_tilt)) / orbit_.resolution;
    const double sine = std::sin(radians(orbit_.axis_tilt)) / orbit_.resolution;
    return {0, float(weight), float(cosine * offset + sine * height),
            float(cosine * height - sine * offset)};
  }
  const SampledView& sampled = views_[view];
  // This is where the ray passes nearest to the axis, at the same distance from both sources.
  const double slope = scan_.geometry.parallel() ? 0 : offset / orbit_.source_axis;
  const Vec3 point = orbit_.field_center + height * orbit_.axis +
                     offset / (1 + slope * slope) * (sampled.tangent + slope * sampled.outward);
  const double depth = sampled.matrix.depth(point);
  const auto [column, row] =
      sampled.pose.curved()
          ? sampled.pose.project(point)
          : std::array{sampled.matrix.column(point) / depth, sampled.matrix.row(point) / depth};
  return {int(view), float(weight), float(column - pivot_[0]), float((row - pivot_[1]) * aspect_)};
}

std::optional<OppositeRays::RayPair> OppositeRays::pair(Index view, double offset, double height,
                                                        int sense) const {
  if (mirrored()) {
    return RayPair{locate(0, 1, offset, height), locate(0, 1, -offset, height),
                   locate(0, 0, -offset, height)};
  }
  const double slack = extrapolated_steps * step_;
  const double ahead = views_[view].angle + angle_to_opposite(offset, sense);
  const double angle = helix_ ? ahead : wrap(ahead + slack) - slack;
  if (angle > views_.back().angle + slack) return {};

  const Index after = std::clamp<Index>(
      std::ranges::upper_bound(views_, angle, {}, &SampledView::angle) - views_.begin(), 1,
      std::ssize(views_) - 1);
  const double gap = views_[after].angle - views_[after - 1].angle;
  if (gap > std::min(widest_gap_, 45.0)) return {};
  const double part = (angle - views_[after - 1].angle) / gap;
  // Extrapolation is less accurate, so it is used only if the arc has few other opposite rays.
  if (orbit_.span > 180 + slack && (part < -1e-3 || part > 1 + 1e-3)) return {};
  const double level = std::midpoint(views_[view].level,
                                     std::lerp(views_[after - 1].level, views_[after].level, part));
  const auto in = [&](Index seeing, double weight, double side) {
    return locate(seeing, weight, side * offset, height + level - views_[seeing].level);
  };
  return RayPair{in(view, 1, 1), in(after - 1, 1 - part, -1), in(after, part, -1)};
}

std::vector<OppositeRays::Fan> OppositeRays::fans(Index count, double reach, double spacing,
                                                  Heights heights, Senses senses) const {
  const auto rows = double(detector().rows);
  const double seen = mirrored() ? rows * aspect_ * orbit_.resolution : orbit_.field_height;
  double span = std::max(seen * (1 - 1 / rows) - std::abs(rise()), 0.0);
  double middle = 0;
  if (heights == Heights::central) {
    span = std::min(span, 2 * central_slope * orbit_.source_axis);
    middle = dot(orbit_.center - orbit_.field_center, orbit_.axis);
  }
  std::vector<Fan> all(count);
  tbb::parallel_for(Index{0}, count, [&](Index k) {
    const Index view = k * std::ssize(views_) / count;
    const double height = middle + (low_discrepancy(k, 0.6180339887) - 0.5) * span;
    const double phase = low_discrepancy(k, 0.7548776662);
    for (Index ray = 0; ray < Index(2 * reach / spacing); ++ray) {
      const double offset = offset_at((double(ray) + phase) * spacing - reach);
      if (senses == Senses::both && !pair(view, offset, height, -sense_)) continue;
      if (const auto found = pair(view, offset, height, sense_)) all[k].push_back(*found);
    }
  });
  std::erase_if(all, [](const Fan& fan) { return fan.empty(); });
  return all;
}

int OppositeRays::group_of(const Fan& fan) const {
  // The fans of one image share their errors with those at nearly the same height.
  if (mirrored()) return int(band_of(fan, std::clamp<Index>(detector().rows / 6, 6, 16)));
  const RayPair& middle = fan[fan.size() / 2];
  return std::min(middle[0].view, middle[middle[1].weight > 0.5F ? 1 : 2].view);
}

Index OppositeRays::band_of(const Fan& fan, Index bands) const {
  const double row = pivot_[1] + fan[fan.size() / 2][0].down / aspect_;
  return std::clamp<Index>(Index(row * double(bands) / double(detector().rows)), 0, bands - 1);
}

bool OppositeRays::show_features() const {
  const Index pixels = detector().pixels();
  const Index lag = std::max<Index>(detector().columns / 24, 1);
  double shared = 0;
  double energy = 0;
  for (Index at = pixels; at < std::ssize(images_); ++at) {
    if (at % detector().columns < lag) continue;
    const double now = images_[at] - images_[at - lag];
    shared += now * (images_[at - pixels] - images_[at - pixels - lag]);
    energy += now * now;
  }
  return shared > 0.1 * energy + 1e-12 * double(images_.size());
}

bool OppositeRays::has_cone_bias() const {
  return !scan_.geometry.parallel() && !whole_turn() &&
         orbit_.field_height > 2 * central_slope * orbit_.source_axis;
}

void OppositeRays::remove_steady_pattern() {
  const Detector size = detector();
  const Index views = std::ssize(views_);
  // A ray's offset runs with the columns, or against them.
  const double way = locate(0, 1, orbit_.resolution, 0).right > locate(0, 1, 0, 0).right ? 1 : -1;
  // On a helix, the rows ahead of the source have their opposites in later views, and the rows
  // behind it in earlier ones. `counted` flags the rays that have an opposite, as
  // [behind][view][column].
  std::vector<float> counted(2 * views * size.columns);
  tbb::parallel_for(Index{0}, std::ssize(counted), [&](Index k) {
    const double offset = way * offset_at(double(k % size.columns) - pivot_[0]);
    const Index view = k / size.columns % views;
    const bool has_opposite = helical() && k >= views * size.columns
                                  ? views_[view].angle + angle_to_opposite(offset, sense_) >= 360
                                  : whole_turn() || pair(view, offset, 0, sense_);
    counted[k] = has_opposite ? 1 : 0;
  });
  const double ahead = locate(0, 1, 0, rise()).down - locate(0, 1, 0, 0).down;
  steady_.resize(size.pixels());
  tbb::parallel_for(Index{0}, size.rows, [&](Index row) {
    const auto line = [&](Index view) { return &images_[(view * size.rows + row) * size.columns]; };
    const bool behind = (double(row) - pivot_[1]) * ahead < 0;
    const float* counts_in = &counted[behind ? views * size.columns : 0];
    std::vector<float> sums(size.columns);
    std::vector<float> counts(size.columns);
    for (Index view = 0; view < views; ++view) {
      for (Index c = 0; c < size.columns; ++c) {
        sums[c] += counts_in[view * size.columns + c] * line(view)[c];
        counts[c] += counts_in[view * size.columns + c];
      }
    }
    float* steady = &steady_[row * size.columns];
    for (Index c = 0; c < size.columns; ++c) {
      steady[c] = counts[c] > 0 ? sums[c] / counts[c] : line(0)[c];
    }
    for (Index view = 0; view < views; ++view) {
      std::transform(line(view), line(view) + size.columns, steady, line(view), std::minus{});
    }
  });
}

void OppositeRays::restore_steady_pattern() {
  tbb::parallel_for(std::size_t{0}, views_.size(), [&](std::size_t view) {
    float* image = &images_[view * steady_.size()];
    std::ranges::transform(steady_, std::span(image, steady_.size()), image, std::plus{});
  });
}

void OppositeRays::trim(Fan& fan, AxisPosition axis, double margin) const {
  const Interpolator interpolator(*this, axis);
  std::erase_if(fan, [&](const RayPair& pair) { return !interpolator.holds(pair, float(margin)); });
}

OppositeRays::Match OppositeRays::match(const Fan& fan, AxisPosition axis, Index lag) const {
  check_cancelled();
  const Interpolator interpolator(*this, axis);
  struct Values {
    float own;
    float opposite;
    float slope;      // The derivative of own + opposite from row to row.
    float unblended;  // The part of the opposite's two views that interpolation averages out.
  };
  std::vector<Values> values;
  values.reserve(fan.size());
  for (const RayPair& pair : fan) {
    if (!interpolator.holds(pair, 0)) continue;
    const auto own = interpolator.read(pair[0]);
    const auto before = interpolator.read(pair[1]);
    const auto after = interpolator.read(pair[2]);
    const float early = pair[1].weight;
    const float late = pair[2].weight;
    values.push_back({own[0], early * before[0] + late * after[0],
                      own[1] + early * before[1] + late * after[1],
                      std::sqrt(std::max(early * late, 0.0F)) * (before[0] - after[0])});
  }
  Match sums;
  double along = 0;
  double steepness = 1e-30;
  for (Index i = lag; i < std::ssize(values); ++i) {
    const double own = values[i].own - values[i - lag].own;
    const double opposite = values[i].opposite - values[i - lag].opposite;
    const double unblended = values[i].unblended - values[i - lag].unblended;
    sums += {(own - opposite) * (own - opposite), own * own + opposite * opposite, 1, 0,
             unblended * unblended};
    const double slope = values[i].slope - values[i - lag].slope;
    along += (own - opposite) * slope;
    steepness += slope * slope;
  }
  if (has_cone_bias()) sums.vertical_misfit = along * along / steepness;
  return sums;
}

}  // namespace conebeam::calibration
