// One redundancy weight for any set of views, after Noo, Defrise, Clackdoyle and Kudo (Phys. Med.
// Biol. 47, 2525, 2002). Each measured ray has a window
//
//     w(β, s) = a(β) · e(s),
//
// where a grows with the distance from the nearest gap among the angles, and e with the distance
// from a detector's edge inside the field. Among the rays j on one line, ray i gets the weight
//
//     m_i = S(x_i) / Σ_j S(x_j),   with x_i = w_i / Σ_j w_j and S(x) = sin²(π x / 2).
//
// So the weights on every line add up to 1, and fade smoothly wherever the data end. In a whole
// turn this gives ½. In a short scan it gives Parker's weights (Med. Phys. 9, 254, 1982), and
// across a displaced detector Wang's (Med. Phys. 29, 1634, 2002).
//
// A few lines that were never measured must not lower all values. The views at the ends of a gap
// therefore stand for some or all of the angles within it, which count as measured.

#include "fbp/redundancy.hpp"

#include <algorithm>
#include <functional>

#include "geometry/measured_rays.hpp"

namespace conebeam {
namespace {

/// The window inside a narrow gap whose lines were also measured elsewhere. The views beside the
/// gap then get almost no weight for those lines, and the full weight for lines that are missing.
constexpr double covered_gap_window = 0.015;

/// A displaced detector needs a larger value, or the fade at its edge would span only a few
/// columns.
constexpr double displaced_gap_window = 0.1;

/// The window rises from a gap over this many degrees. In Parker's weights it never stops rising,
/// and a steeper rise would turn a slight error in the axis into streaks.
constexpr double slow_rise = 180;

/// The rise if the detector has several positions. The middle of one arc must not far outweigh the
/// ends of another, or the fade between them would become a step.
constexpr double quick_rise = 45;

/// Where the lines beyond an inner edge are incomplete, the object should end near that edge. The
/// window then fades over only this fraction of the edge's distance from the axis.
constexpr double short_fade = 0.25;

/// The angles that a view beside a gap covers are sampled at this many points.
constexpr int gap_samples = 8;

/// S(x), which rises smoothly from 0 to 1.
double sine_squared(double x) {
  return x <= 0 || x >= 1 ? std::clamp(x, 0.0, 1.0) : 0.5 - 0.5 * std::cos(std::numbers::pi * x);
}

/// The window of the rays in one band.
struct BandWindow {
  struct Dip {
    Gap gap;
    double floor;  ///< The window's value inside the gap.
  };
  std::vector<Dip> dips;
  double period;
  double per_degree;  ///< The window's slope beside a gap.
  std::array<double, 2> edges;
  double per_mm;  ///< The window's slope beside an inner edge.

  /// The angular window a(β).
  [[nodiscard]] double along(double angle) const {
    double window = 1;
    for (const auto& [gap, floor] : dips) {
      // Angles are within a turn or two of each other, and this is quicker than wrap().
      double past = angle - gap.start;
      while (past < 0) past += period;
      while (past >= period) past -= period;
      const double away = std::max(std::min(past - gap.width, period - past), 0.0);
      window = std::min(window, floor + away * per_degree);
    }
    // A rounding error must not give the last view of an arc a nonzero window.
    return window > 1e-9 ? window : 0;
  }

  /// The lateral window e(s).
  [[nodiscard]] double across(double distance) const {
    return std::clamp((edges[0] + distance) * per_mm, 0.0, 1.0) *
           std::clamp((edges[1] - distance) * per_mm, 0.0, 1.0);
  }

  [[nodiscard]] double operator()(double angle, double distance) const {
    return along(angle) * across(distance);
  }
};

/// The interval of angles that one view covers in the sum over the orbit.
struct ViewCell {
  double angle;
  float before, after;  ///< The interval's extent on either side of `angle`, in degrees.
  /// The interval's width, divided among the views at this angle. It is doubled for a period of
  /// 180°.
  double share;
  int band;
  bool beside_gap;
};

class Redundancy {
 public:
  Redundancy(const Geometry& upright, const Orbit& orbit)
      : rays_(upright, orbit),
        cells_(upright.view_count()),
        laminography_(orbit.path == OrbitPath::laminography) {
    for (const MeasuredRays::Band& band : rays_.bands()) {
      add_cells(band);
      windows_.push_back(window_of(band));
      has_dips_ |= !windows_.back().dips.empty();
    }
    is_even_ = windows_.size() == 1 && !has_dips_ && !rays_.displaced();
  }

  double operator()(Index view, double distance) const {
    const ViewCell& cell = cells_[view];
    if (is_even_) return 0.5 * cell.share;
    if (!cell.beside_gap) return cell.share * weight(cell.band, cell.angle, distance);
    const double width = cell.before + cell.after;
    double sum = 0;
    for (int k = 0; k < gap_samples; ++k) {
      const double angle = cell.angle - cell.before + width * (k + 0.5) / gap_samples;
      sum += weight(cell.band, angle, distance);
    }
    return cell.share * sum / gap_samples;
  }

 private:
  using Band = MeasuredRays::Band;

  /// How many degrees of an interval between views are covered by the view at either end of it.
  [[nodiscard]] double bridged(const Band& band, double interval) const {
    if (!band.sampling.is_gap(interval) || interval < wide_gap) return 0.5 * interval;
    // If too many lines are missing, the gap is not bridged, and each measured ray counts once.
    const bool too_much_missing = rays_.missing() > widest_gap + 1e-6;
    return std::min(too_much_missing ? 0.5 * band.sampling.step : rays_.arc_extension(),
                    0.5 * interval);
  }

  void add_cells(const Band& band) {
    const std::vector<AngleSpacing> spacings = spacings_of(band.angles, band.period);
    for (std::size_t k = 0; k < spacings.size(); ++k) {
      const auto [before, after, repeats] = spacings[k];
      const auto reaches_in = [&](double interval) {
        return band.sampling.is_gap(interval) && bridged(band, interval) > 0;
      };
      cells_[band.placement.views[k]] = {
          band.angles[k],
          float(bridged(band, before)),
          float(bridged(band, after)),
          (bridged(band, before) + bridged(band, after)) / repeats * 360 / band.period,
          int(windows_.size()),
          reaches_in(before) || reaches_in(after)};
    }
  }

  /// Whether other views measure a gap's lines within the field. With one detector position, two
  /// thirds of the lines are enough. With several, all are needed, as any exception could lie at an
  /// edge.
  [[nodiscard]] bool is_covered(const Band& band, Gap gap) const {
    constexpr int samples = 30;
    const double low = -std::min(band.placement.reach[0], rays_.field_radius());
    const double high = std::min(band.placement.reach[1], rays_.field_radius());
    int covered = 0;
    for (int k = 0; k < samples; ++k) {
      const double distance = std::lerp(low, high, (k + 0.5) / samples);
      for (const double part : {0.2, 0.5, 0.8}) {
        covered += int(rays_.has_line(gap.start + part * gap.width, distance));
      }
    }
    return covered >= (rays_.bands().size() == 1 ? 2 : 3) * samples;
  }

  [[nodiscard]] BandWindow window_of(const Band& band) const {
    const auto [low, high] = band.placement.reach;
    const bool lone = rays_.bands().size() == 1;
    const bool complete = !lone || rays_.field_radius() > rays_.inner_radius();
    const double shortest = short_fade * rays_.inner_radius();
    double fade = complete ? low + high : shortest;
    // In laminography, the two sides of the detector measure different rays. So a detector that is
    // only a little displaced keeps equal weights over most of its width.
    if (laminography_) fade = std::min(fade, std::max(std::abs(high - low), shortest));
    BandWindow window{.period = band.period,
                      .per_degree = 1 / (lone ? slow_rise : quick_rise),
                      .edges = band.edges,
                      .per_mm = 1 / std::max(fade, 1e-30)};
    for (const Gap gap : band.sampling.gaps) {
      if (gap.width >= wide_gap) {
        const double inset = bridged(band, gap.width);
        window.dips.push_back({{gap.start + inset, gap.width - 2 * inset}, 0});
      } else if (is_covered(band, gap)) {
        window.dips.push_back({gap, rays_.displaced() ? displaced_gap_window : covered_gap_window});
      }
    }
    return window;
  }

  [[nodiscard]] double weight(int band, double angle, double distance) const {
    const double own = windows_[band](angle, distance);
    if (own == 0) return 0;
    const double opposite = has_dips_ ? rays_.opposite(angle, distance) : angle;
    // With just two rays on a line, S(x) + S(1 − x) is 1 already.
    if (windows_.size() == 1) {
      const double other = windows_.front()(opposite, -distance);
      return sine_squared(own / (own + other));
    }
    const auto sum_on_line = [&](const auto& term) {
      double sum = 0;
      for (const BandWindow& window : windows_) {
        sum += term(window(angle, distance)) + term(window(opposite, -distance));
      }
      return sum;
    };
    const double total = sum_on_line(std::identity{});
    const auto smoothed = [&](double window) { return sine_squared(window / total); };
    return smoothed(own) / sum_on_line(smoothed);
  }

  MeasuredRays rays_;
  std::vector<ViewCell> cells_;
  bool laminography_;
  std::vector<BandWindow> windows_;
  bool has_dips_ = false;
  bool is_even_ = false;  ///< All windows are 1, so every weight is exactly ½.
};

}  // namespace

RayShare circular_shares(const Geometry& upright, const Orbit& orbit) {
  return Redundancy(upright, orbit);
}

}  // namespace conebeam
