#include "breathing/signal.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <complex>
#include <set>

#include "breathing/cycles.hpp"
#include "breathing/shroud.hpp"
#include "conebeam/error.hpp"

namespace conebeam::breathing {
namespace {

constexpr Index fewest_rows = 8;
constexpr double fewest_views_in_breath = 4;
/// A still body looks different as the gantry turns, with up to about four cycles in a turn.
constexpr double fewest_breaths_in_turn = 6;
/// The greatest rotation of the gantry in one breath, in degrees, that the motion estimate can
/// bridge.
constexpr double widest_breath = 52;
constexpr Index fewest_breaths = 4;

[[noreturn]] void refuse_search(const std::string& cause) {
  throw InputError("--signal auto finds no breathing: " + cause +
                   "; give each view's phase with --signal FILE, or leave out --phases");
}

double views_in_a_turn(const Orbit& orbit) {
  double travel = 0;
  for (std::size_t k = 1; k < orbit.angles.size(); ++k) {
    travel += std::abs(std::remainder(orbit.angles[k] - orbit.angles[k - 1], 360));
  }
  return 360 * double(orbit.angles.size() - 1) / travel;
}

/// The length of a breath in views. Throws InputError unless the shroud has a periodic motion that
/// neither noise nor the rotation explains.
double find_period(const Shroud& shroud, const Orbit& orbit) {
  const double turn = views_in_a_turn(orbit);
  const auto& [even, odd] = shroud.halves;
  const auto [period, share] =
      find_rhythm(detrended(even, turn / 10), detrended(odd, turn / 10), turn / 2);
  constexpr auto stillness = "nothing in the views moves to and fro along the axis";
  if (period < fewest_views_in_breath) {
    refuse_search(
        fmt::format("{}, in cycles of {} views or more", stillness, fewest_views_in_breath));
  }
  const auto band_passed = [&, period = period](const Series& position) {
    return smoothed(detrended(position, 0.6 * period), period / 10);
  };
  // Sharp edges of a still body that cross the rows of pixels cause a smaller amplitude than this.
  constexpr double least_rows = 0.02;
  const Series a = band_passed(even);
  const Series b = band_passed(odd);
  if (correlation(a, b) < 0.8 || mean_product(a, b) < least_rows * least_rows) {
    refuse_search(stillness);
  }
  if (period > turn / fewest_breaths_in_turn) {
    refuse_search(fmt::format(
        "the views change with only {:.1f} cycles in a turn, which is too few to tell breathing "
        "from the rotation",
        turn / period));
  }
  if (share < 0.5) refuse_search("what moves in the views has no steady rhythm");
  return period;
}

/// Evidence on which end of the movement is the end of exhalation.
struct Exhalation {
  double sign = 0;  ///< 1 for the higher rows, −1 for the lower, and 0 if nothing shows it.
  const char* reason = "";
};

Exhalation find_exhalation(const Shroud& shroud, const Series& trace, double period,
                           std::optional<double> rows_towards_head) {
  // As the body exhales, the diaphragm pushes air out of the field and brings tissue in, so the
  // total attenuation rises. The attenuation changes much more with the gantry's angle, so that
  // trend is removed twice.
  const Series change = detrended(detrended(shroud.attenuation, 0.6 * period), 0.6 * period);
  const double agreement = correlation(change, trace);
  const double depth = std::sqrt(mean_product(change, change)) / mean_of(shroud.attenuation);
  const double share = std::abs(agreement) > 0.5 ? agreement * depth : 0;
  const Exhalation densest{std::copysign(1, share), "where the body attenuates most"};
  // A diaphragm in the field changes the attenuation by about 2%. A smaller change may come from
  // other tissue that crosses the field's edge.
  if (std::abs(share) > 0.012) return densest;
  if (rows_towards_head) return {std::copysign(1, *rows_towards_head), "nearest the head"};

  Series squares(trace.size());
  std::ranges::transform(trace, squares.begin(), [](double x) { return x * x; });
  const double skewness = mean_product(squares, trace) / std::pow(mean_of(squares), 1.5);
  const Exhalation slowest{-std::copysign(1, skewness), "where it pauses longest"};
  const bool pauses = std::abs(skewness) > 0.2;
  if (std::abs(share) < 0.001) return pauses ? slowest : Exhalation{};
  return pauses && slowest.sign != densest.sign ? Exhalation{} : densest;
}

Series scaled(Series values, double factor) {
  for (double& value : values) value *= factor;
  return values;
}

std::string breaths_note(const Series& crests, std::optional<double> frame_rate) {
  Series lengths(crests.size() - 1);
  std::transform(crests.begin() + 1, crests.end(), crests.begin(), lengths.begin(), std::minus());
  const auto [shortest, longest] = std::ranges::minmax(lengths);
  if (!frame_rate) {
    return fmt::format("{} whole breaths of {:.0f} to {:.0f} views", lengths.size(), shortest,
                       longest);
  }
  return fmt::format("{} whole breaths of {:.2g} to {:.2g} s, or {:.0f} a minute", lengths.size(),
                     shortest / *frame_rate, longest / *frame_rate,
                     60 * *frame_rate / mean_of(lengths));
}

BreathingSignal search_views(const alignment::ViewStack& views, const Orbit& orbit,
                             const BreathingOptions& options) {
  if (views.geometry.detector().rows < fewest_rows) {
    refuse_search("the views are too short along the axis to show it");
  }
  const Shroud shroud(views);
  const double period = find_period(shroud, orbit);
  const Series trace = detrended(shroud.position, 0.6 * period);
  std::optional<double> rows_towards_head;
  if (options.headward) {
    rows_towards_head = dot(*options.headward, views.geometry.views().front().row_step);
  }
  const auto [sign, reason] = find_exhalation(shroud, trace, period, rows_towards_head);
  const double up = sign < 0 ? -1 : 1;
  const Series crests = find_crests(scaled(trace, up), period);
  if (crests.size() < 2) refuse_search("the scan holds too few cycles, with no whole breath");

  BreathingSignal signal{
      phases_between(crests, find_crests(scaled(trace, -up), period), std::ssize(trace)),
      {"the views show " + breaths_note(crests, options.frame_rate)}};
  if (sign == 0) {
    signal.warnings.push_back(
        {"the views do not show which end of the movement is the exhalation, so the phases may be "
         "off by half a cycle",
         "give each view's phase with --signal FILE", Severity::doubt});
  } else {
    signal.notes.back() += fmt::format("; phase 0 is the end of exhalation, {}", reason);
  }
  return signal;
}

/// Whether a signal looks like a breathing amplitude instead of a phase. A belt's or a camera's
/// trace, scaled to lie from 0 to 1, falls as often as it rises.
bool looks_like_amplitude(const Series& phases) {
  double rises = 0;
  double falls = 0;
  for (std::size_t k = 1; k < phases.size(); ++k) {
    const double step = phases[k] - phases[k - 1];
    rises += double(step > 0 && step < 0.3);
    falls += double(step < 0 && step > -0.3);
  }
  return std::min(rises, falls) > 0.3 * double(phases.size());
}

/// Whether the views show breathing that is out of step with the given phases, as when the table
/// belongs to another scan. The given phases may start anywhere in the cycle, and may run
/// backwards.
bool contradicts_views(const alignment::ViewStack& views, const Orbit& orbit,
                       const BreathingOptions& options) try {
  const Series shown = search_views(views, orbit, options).phases;
  const auto coherence = [&](double sense) {
    std::complex<double> sum;
    for (std::size_t k = 0; k < shown.size(); ++k) {
      sum += std::polar(1.0, radians(360 * (shown[k] - sense * options.signal[k])));
    }
    return std::abs(sum) / double(shown.size());
  };
  return std::max(coherence(1), coherence(-1)) < 0.5;
} catch (const InputError&) {
  return false;  // Views that show no breathing are the usual reason to give a signal.
}

BreathingSignal check_given_signal(const alignment::ViewStack& views, const Orbit& orbit,
                                   const BreathingOptions& options) {
  const Index cycles = count_breaths(options.signal).back();
  BreathingSignal signal{options.signal, {fmt::format("the signal has {} cycles", cycles)}};
  if (options.frame_rate) {
    const double minutes = double(options.signal.size()) / *options.frame_rate / 60;
    signal.notes.back() += fmt::format(", or {:.0f} a minute", double(cycles) / minutes);
  }
  if (looks_like_amplitude(signal.phases)) {
    signal.warnings.push_back(
        {"the signal falls as often as it rises, so it seems to be the depth of breathing and not "
         "its phase",
         "give a phase that rises from 0 to 1 in each breath, or use --signal auto",
         Severity::doubt});
  } else if (contradicts_views(views, orbit, options)) {
    signal.warnings.push_back(
        {"the signal does not keep step with the breathing that the views show, which would stay "
         "blurred",
         "check that it belongs to this scan, or use --signal auto", Severity::doubt});
  }
  return signal;
}

/// Returns a doubt if the scan has too few breaths. Each phase has to be seen from several
/// directions, and each breath gives it only one.
std::optional<Diagnostic> too_few_breaths_doubt(const Series& phases, const Orbit& orbit,
                                                Index wanted) {
  // Even a single volume needs the motion over the whole cycle.
  const Index parts = std::max<Index>(wanted, 3);
  const std::vector<Index> breaths = count_breaths(phases);
  std::vector<std::set<Index>> seen_in(parts);
  for (std::size_t k = 0; k < phases.size(); ++k) {
    // The views just before phase 0 belong with the breath that follows.
    const Index nearest = std::llround(phases[k] * double(parts));
    seen_in[nearest % parts].insert(breaths[k] + nearest / parts);
  }
  const auto rarest = std::ranges::min_element(seen_in, {}, &std::set<Index>::size);
  const Index needed = std::max<Index>(fewest_breaths, std::llround(orbit.arc / widest_breath));
  if (std::ssize(*rarest) >= needed) return {};
  return Diagnostic{
      fmt::format("the scan has too few breathing cycles for --phases {}: the phase {:.2g} is seen "
                  "in {} of them, and an arc of {:.0f} degrees needs {}",
                  wanted, double(rarest - seen_in.begin()) / double(parts), rarest->size(),
                  orbit.arc, needed),
      breaths.back() >= needed ? "ask for fewer phases" : "scan more slowly, or leave out --phases",
      Severity::doubt};
}

}  // namespace

void check_options(const BreathingOptions& options, Index views) {
  if (options.phases < 1 || options.phases > max_phases) {
    throw InputError(
        fmt::format("--phases must be from 1 to {}, not {}", max_phases, options.phases));
  }
  if (options.frame_rate && !(*options.frame_rate > 0)) {
    throw InputError(fmt::format("--frame-rate must be above 0, not {}", *options.frame_rate));
  }
  const Series& signal = options.signal;
  if (!signal.empty() && std::ssize(signal) != views) {
    throw InputError(
        fmt::format("the signal has {} phases, but the scan has {} views", signal.size(), views));
  }
  const auto stray = std::ranges::find_if(signal, [](double x) { return !(x >= 0 && x <= 1); });
  if (stray != signal.end()) {
    throw InputError(fmt::format("the signal's phase for view {} must be from 0 to 1, not {}",
                                 stray - signal.begin(), *stray));
  }
}

BreathingSignal find_or_check_signal(const alignment::ViewStack& views, const Orbit& orbit,
                                     const BreathingOptions& options) {
  BreathingSignal signal = options.signal.empty() ? search_views(views, orbit, options)
                                                  : check_given_signal(views, orbit, options);
  if (const auto doubt = too_few_breaths_doubt(signal.phases, orbit, options.phases)) {
    signal.warnings.push_back(*doubt);
  }
  return signal;
}

}  // namespace conebeam::breathing
