// Finds each view's shift by projection matching, from coarse views to fine ones.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "align/anderson.hpp"
#include "align/matching.hpp"
#include "align/search.hpp"
#include "scan/checks.hpp"
#include "support/host.hpp"
#include "views/detector_rows.hpp"

namespace conebeam {
namespace alignment {
namespace {

/// The gain of a direction is the fraction of a known jitter that one step undoes. A direction is
/// measured only if its gain is at least this.
constexpr double least_gain = 0.15;

/// One step undoes only about this fraction of the slowest shifts of the columns.
constexpr double slow_gain = 0.1;

/// If errors in the data bias the slowest shifts by more than this many pixels, a second search
/// compares the views' edges.
constexpr double tolerable_bias = 0.04;

/// Below this gain, the edges are mostly noise.
constexpr double least_gain_for_edges = 0.5;

/// The second search is kept only if it leaves no more than these fractions of the slow bias, and
/// of its own starting misfit.
constexpr double most_bias_left = 0.7;
constexpr double most_misfit_left = 0.8;

/// How much work a search may do.
struct Effort {
  Index columns;     ///< The most columns that the finest views have.
  Index levels;      ///< The most levels of the pyramid, each half as wide as the next.
  int iterations;    ///< The most iterations at the finest level. Coarser levels may take more.
  double tolerance;  ///< A level ends when the steps are this small, in the scan's pixels.
  bool tries_edges;  ///< Whether a large bias leads to a second search, by the views' edges.
};

/// The bytes that a search holds while it works on views of a size, apart from the devices'
/// buffers.
Index bytes_for(const Scan& scan, Detector size) {
  // This covers the patterns, their history in Anderson's method, and each thread's scratch images.
  constexpr Index images_besides_views = 128;
  const Index views = scan.geometry.view_count();
  return ReprojectionPadding(with_pixels(scan.geometry, size), true).bytes(views) +
         Index{sizeof(float)} * (views + images_besides_views) * size.pixels() + 2048 * views;
}

/// Estimates the shifts of a scan, one pyramid level at a time.
class Aligner {
 public:
  Aligner(const Geometry& geometry, const Effort& effort, ShiftSearch search)
      : count_(geometry.view_count()),
        effort_(effort),
        search_(std::move(search)),
        orbit_(analyse_orbit(geometry)),
        modes_{Modes(orbit_, 0, comparison_), Modes(orbit_, 1, comparison_)},
        estimate_{{Series(count_), Series(count_)}, {0.0F}} {}

  /// Improves the estimate on views of one size.
  void refine(const ViewStack& views, bool is_last) {
    const Detector size = views.geometry.detector();
    std::vector<float> pattern(size.pixels());
    resample(estimate_.pattern, pattern_size_, pattern, size, resizing(pattern_size_, size));
    estimate_.pattern = std::move(pattern);
    pattern_size_ = size;

    Matcher matcher(views, estimate_, comparison_, search_);
    mismatch_ = matcher.measure(estimate_);
    const bool is_first = std::exchange(first_, false);
    const double first_misfit = mismatch_.misfit;
    measure_gains(matcher, views);
    Anderson anderson(2 * count_);
    for (int i = 0; i < (is_last ? 1 : 3) * effort_.iterations && take_step(anderson); ++i) {
      mismatch_ = matcher.measure(estimate_);
    }
    if (is_last && !is_first) {
      misfit_before_ =
          matcher.measure({{Series(count_), Series(count_)}, estimate_.pattern}).misfit;
    } else {
      misfit_before_ = first_misfit;
    }
  }

  /// Makes the next refinements compare edges. They start from `shifts`.
  void switch_to_edges(std::span<const Shift> shifts) {
    comparison_ = Comparison::edges;
    modes_[0] = Modes(orbit_, 0, comparison_);
    for (Index view = 0; view < count_; ++view) estimate_.shifts[0][view] = shifts[view][0];
  }

  [[nodiscard]] double column_gain() const { return gains_[0]; }

  /// How far errors in the data bias the slowest shifts of the columns, in pixels.
  [[nodiscard]] double slow_bias() const { return modes_[0].slow_bias(biases(0)); }

  [[nodiscard]] FoundShifts result() const {
    FoundShifts found{.shifts = std::vector<Shift>(count_),
                      .misfit = misfit_before_ > 0 ? mismatch_.misfit / misfit_before_ : 1};
    for (const int way : {0, 1}) {
      if (gains_[way] < least_gain) continue;
      Series shifts = estimate_.shifts[way];
      found.evidence[way] = modes_[way].keep_supported(shifts, biases(way));
      for (Index view = 0; view < count_; ++view) found.shifts[view][way] = shifts[view];
    }
    if (found.evidence[0].measured && !mismatch_.overlap_step.empty()) {
      Series unconfirmed(count_);  // The step that the whole views give, but the overlap does not.
      modes_[0].replace_even(unconfirmed, mismatch_.step.shifts[0]);
      found.evidence[0].left_out =
          std::hypot(found.evidence[0].left_out, root_mean_square(unconfirmed) / slow_gain);
    }
    if (!found.evidence[0].measured && !found.evidence[1].measured) {
      found.obstacle = "the views have no features that stand out from their noise";
    }
    return found;
  }

 private:
  /// The latest biases, divided by the gain as the steps are.
  [[nodiscard]] Series biases(int way) const {
    Series biases = mismatch_.biases[way];
    for (double& bias : biases) bias /= std::clamp(gains_[way], least_gain, 1.0);
    return biases;
  }

  /// Adds a known jitter to the shifts, and measures the fraction of it that one step would undo.
  /// This gain is near 1 if the views have edges in common, and near 0 if their gradients are only
  /// noise.
  void measure_gains(Matcher& matcher, const ViewStack& views) {
    std::mt19937 random_bits;  // NOLINT(cert-msc32-c,cert-msc51-cpp): Every run must be the same.
    Estimate jittered = estimate_;
    for (const int way : {0, 1}) {
      for (double& shift : jittered.shifts[way]) {
        shift += (random_bits() % 2 == 0 ? 0.2 : -0.2) * views.scale[way];
      }
    }
    const Mismatch answer = matcher.measure(jittered);
    for (const int way : {0, 1}) {
      gains_[way] = 0;
      for (Index view = 0; view < count_; ++view) {
        gains_[way] += (mismatch_.step.shifts[way][view] - answer.step.shifts[way][view]) /
                       (jittered.shifts[way][view] - estimate_.shifts[way][view]) / double(count_);
      }
    }
  }

  /// Moves the estimate by the step of the last mismatch. Returns false if that step is below the
  /// tolerance.
  bool take_step(Anderson& anderson) {
    Estimate step = mismatch_.step;
    // With a displaced detector, a slow shift that moves opposite views apart also stretches the
    // object in one direction, and so could compensate for beam hardening. Only the columns that
    // are measured from both sides tell the two apart, so those modes are taken from that overlap.
    if (!mismatch_.overlap_step.empty()) {
      modes_[0].replace_even(step.shifts[0], mismatch_.overlap_step);
    }
    double longest = 0;
    for (const int way : {0, 1}) {
      Series& steps = step.shifts[way];
      const double factor = gains_[way] < least_gain ? 0 : 1 / std::max(gains_[way], 0.5);
      for (double& length : steps) length *= factor;
      modes_[way].remove_translation(steps);
      longest = std::max(longest, root_mean_square(steps));
    }
    if (!(longest > effort_.tolerance)) return false;

    const auto as_vector = [](const Estimate& estimate) {
      std::vector<double> values = estimate.shifts[0];
      values.insert(values.end(), estimate.shifts[1].begin(), estimate.shifts[1].end());
      values.insert(values.end(), estimate.pattern.begin(), estimate.pattern.end());
      return values;
    };
    const std::vector<double> next = anderson.next(as_vector(estimate_), as_vector(step));
    estimate_.shifts[0].assign(next.begin(), next.begin() + count_);
    estimate_.shifts[1].assign(next.begin() + count_, next.begin() + 2 * count_);
    estimate_.pattern.assign(next.begin() + 2 * count_, next.end());
    return true;
  }

  Index count_;
  Effort effort_;
  ShiftSearch search_;
  Orbit orbit_;
  Comparison comparison_ = Comparison::values;
  std::array<Modes, 2> modes_;
  Estimate estimate_;
  Detector pattern_size_{1, 1};
  Mismatch mismatch_;  ///< The mismatch of the current estimate.
  std::array<double, 2> gains_{};
  double misfit_before_ = 0;
  bool first_ = true;
};

FoundShifts align_upright(const Scan& scan, const Effort& effort, ShiftSearch search) {
  const Detector whole = scan.geometry.detector();
  const ViewStack finest = read_within_budget(
      scan, effort.columns, [&](Detector size) { return bytes_for(scan, size); }, search);
  const Index columns = finest.geometry.detector().columns;

  Aligner aligner(finest.geometry, effort, search);
  for (Index level = effort.levels - 1; level > 0; --level) {
    const Index coarse = columns >> level;
    if (coarse >= 32) aligner.refine(reduced(finest, size_with(coarse, whole)), false);
  }
  aligner.refine(finest, true);
  FoundShifts by_values = aligner.result();
  const double bias = aligner.slow_bias();
  if (!effort.tries_edges || aligner.column_gain() < least_gain_for_edges || bias < tolerable_bias)
    return by_values;

  aligner.switch_to_edges(by_values.shifts);
  aligner.refine(finest, true);
  FoundShifts by_edges = aligner.result();
  const bool is_better = by_edges.evidence[0].measured && by_edges.misfit <= most_misfit_left &&
                         aligner.slow_bias() < most_bias_left * bias;
  return is_better ? by_edges : by_values;
}

FoundShifts align(const Scan& scan, const ShiftSearch& search,
                  Effort (*effort_for)(const Geometry&)) {
  validate(scan);
  FoundShifts found{.shifts = std::vector<Shift>(scan.geometry.view_count()),
                    .obstacle = obstacle_to("alignment", scan)};
  if (!found.obstacle.empty()) return found;
  const bool sideways = analyse_orbit(scan.geometry).sideways;
  const Scan upright = sideways ? turned(scan) : scan;
  with_threads(search.threads,
               [&] { found = align_upright(upright, effort_for(upright.geometry), search); });
  if (sideways) {
    for (Shift& shift : found.shifts) shift = {-shift[1], shift[0]};
    std::ranges::reverse(found.evidence);
  }
  return found;
}

Effort full_effort(const Geometry& geometry) {
  const auto [columns, rows] = geometry.detector();
  const Index affordable = rows < fewest_rows ? 512 : std::max<Index>(72, columns / 8);
  return {std::min(affordable, std::max<Index>(columns_for_angles(geometry), 64)), 8, 8, 0.003,
          true};
}

Effort quick_effort(const Geometry& /*geometry*/) { return {48, 1, 4, 0.02, false}; }

}  // namespace
}  // namespace alignment

FoundShifts find_shifts(const Scan& scan, const ShiftSearch& search) {
  return alignment::align(scan, search, alignment::full_effort);
}

FoundShifts probe_shifts(const Scan& scan, const ShiftSearch& search) {
  // The step is odd, so that a stage that rocks from one view to the next is not missed.
  constexpr Index views = 96;
  const Index step = 2 * (scan.geometry.view_count() / (2 * views)) + 1;
  FoundShifts found = alignment::align(
      every_nth_view(scan, step), {"cpu", search.threads, search.memory}, alignment::quick_effort);
  found.shifts.clear();
  return found;
}

}  // namespace conebeam
