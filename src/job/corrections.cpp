// Chooses the corrections that the options leave open. Each step measures the scan with the
// corrections that the steps before it have chosen.

#include <fmt/format.h>

#include <utility>

#include "conebeam/automatic.hpp"
#include "conebeam/error.hpp"
#include "conebeam/hardening.hpp"
#include "job/metal.hpp"
#include "job/scan/measure.hpp"
#include "job/scatter.hpp"
#include "views/flaws.hpp"

namespace conebeam {
namespace {

/// Turns on the removal of spots if the scan has any that matter. `asked` says that the user
/// requested the correction, which then stays on whatever is found.
void choose_spots(const Scan& scan, bool asked, ChosenCorrections& chosen) {
  const SpotCount found = count_spots(scan, chosen.options.fdk_options());
  if (!found.matters()) {
    chosen.notes.push_back(fmt::format("a sample of the views shows no spots{}",
                                       asked ? " that matter" : ", so none are removed"));
    return;
  }
  chosen.options.spots = true;
  chosen.notes.push_back(
      fmt::format("--spots removes specks from about 1 pixel in {}", found.pixels / found.spots));
}

void choose_rings(const Scan& scan, bool asked, ChosenCorrections& chosen) try {
  if (!asked && job::has_limited_angle(scan.geometry)) {
    chosen.notes.emplace_back(
        "rings are not corrected, since over so short an arc the object stays in place as stripes "
        "do");
    return;
  }
  // A few rows reveal most stripes. All rows are examined only before deciding against the
  // correction.
  const FdkOptions options = chosen.options.fdk_options();
  const Index all = scan.geometry.detector().rows;
  Index count = std::min<Index>(all, 16);
  StripeLevel found = measure_stripes(scan, {(all - count) / 2, (all + count) / 2}, options);
  if (!asked && !found.matters() && count < all) {
    count = all;
    found = measure_stripes(scan, {0, all}, options);
  }
  const std::string where = count < all ? fmt::format(" in the middle {} rows", count) : "";
  if (!found.matters()) {
    chosen.notes.push_back(fmt::format("no stripes stand out from the noise{}{}", where,
                                       asked ? "" : ", so rings are not corrected"));
    return;
  }
  chosen.options.rings = true;
  chosen.notes.push_back(fmt::format(
      "--rings takes out stripes of {:.2g} RMS{}, where noise would leave {:.2g}; strong stripes "
      "in {} of {} rows, faulty pixels: {}",
      found.rms, where, found.noise, found.rows_with_bands, count, found.faulty_pixels));
} catch (const InputError&) {
  // If the user asked for the correction, this measurement only feeds a note. The job will meet the
  // same error later, and can then name a budget that is enough for all its steps.
  if (!asked) throw;
}

/// Finds the polynomial. `asked` is true for `--beam-hardening auto`, and false for `--auto`.
void choose_beam_hardening(const Scan& scan, bool asked, ChosenCorrections& chosen) {
  FoundHardening found;
  try {
    found = find_beam_hardening(scan, chosen.options.fdk_options());
  } catch (const InputError& refusal) {
    if (asked) throw InputError(std::string("--beam-hardening auto: ") + refusal.what());
    found.obstacle = refusal.what();
  }
  if (asked || found.cupping > 0) chosen.options.beam_hardening = found.polynomial;
  if (found.obstacle && asked) {
    chosen.warnings.push_back(
        {"--beam-hardening auto finds no polynomial, since " + *found.obstacle,
         "leave it out, or give the polynomial that it finds for a solid piece of the main "
         "material, scanned in the same beam",
         Severity::doubt});
  } else if (found.obstacle) {
    chosen.notes.push_back("beam hardening is not corrected, since " + *found.obstacle);
  } else if (found.cupping > 0) {
    chosen.notes.push_back(fmt::format(
        "--beam-hardening {} takes out cupping of {:.1f}%, and the material keeps its mean value{}",
        fmt::join(found.polynomial, ","), 100 * found.cupping,
        chosen.options.hu ? ", so a value of --hu from the uncorrected volume still holds" : ""));
  } else {
    chosen.notes.emplace_back("the object shows no cupping, so no beam hardening is corrected");
  }
}

}  // namespace

ChosenCorrections choose_corrections(const Scan& scan, const ScanOptions& options) {
  ChosenCorrections chosen{options};
  const bool automatic = options.automatic.value_or(false);
  // Until each of these is found, the scan is measured without it.
  const bool asks_scatter = is_auto(options.scatter);
  if (asks_scatter) chosen.options.scatter.reset();
  const bool asks_metal = job::asks_for_metal(options);
  if (asks_metal) chosen.options.metal.reset();
  chosen.options.estimates = {};
  const bool asks_polynomial = is_auto(options.beam_hardening);
  if (asks_polynomial) chosen.options.beam_hardening.reset();

  const Corrections given = chosen.options.fdk_options().corrections;
  if (given.spots || (automatic && !options.spots.has_value())) {
    choose_spots(scan, given.spots, chosen);
  }
  if ((given.rings && given.ring_strength > 0) ||
      (automatic && !options.rings.has_value() && !options.ring_strength)) {
    choose_rings(scan, given.rings, chosen);
  }
  if (asks_scatter) job::choose_scatter(scan, chosen);
  // --scatter auto models the spectrum, and so has corrected the beam hardening already.
  if (asks_polynomial || (automatic && !options.beam_hardening && !asks_scatter)) {
    choose_beam_hardening(scan, asks_polynomial, chosen);
  }
  if (asks_metal) job::choose_metal(scan, chosen);
  return chosen;
}

}  // namespace conebeam
