#include "job/scatter.hpp"

#include <fmt/format.h>

#include "conebeam/error.hpp"
#include "io/text.hpp"
#include "physics/find_scatter.hpp"
#include "support/option.hpp"

namespace conebeam::job {
namespace {

physics::BeamSettings beam_of(const ScanOptions& options) {
  if (!options.kvp || !options.filtration) {
    const std::string_view kvp = "--kvp, the tube's voltage in kV";
    const std::string_view filtration = "--filtration, the tube's whole filter in mm of aluminium";
    throw InputError(fmt::format(
        "needs the spectrum, which the scan does not state: give {}{}{}", options.kvp ? "" : kvp,
        options.kvp || options.filtration ? "" : ", and ", options.filtration ? "" : filtration));
  }
  if (!(*options.kvp >= physics::least_kvp && *options.kvp <= physics::greatest_kvp)) {
    throw InputError(fmt::format("knows the spectrum for a --kvp from {} to {} kV, not {}",
                                 physics::least_kvp, physics::greatest_kvp, *options.kvp));
  }
  // With less filtration, tungsten's L lines would be part of the beam.
  constexpr double least_filtration = 0.5;
  constexpr double greatest_filtration = 100;
  if (!(*options.filtration >= least_filtration && *options.filtration <= greatest_filtration)) {
    throw InputError(
        fmt::format("knows the spectrum for a --filtration from {} to {} mm of aluminium, not {}",
                    least_filtration, greatest_filtration, *options.filtration));
  }
  return {*options.kvp, *options.filtration, value_named(options.by_name, "scintillator")};
}

/// Returns a doubt if the estimate of the scatter is implausible. If the user has stated the
/// transmission of the anti-scatter grid, the level of the scatter is accepted, unless it exceeds
/// the measured signal.
std::optional<Diagnostic> doubt_about(const physics::ScatterEvidence& evidence, bool grid_stated) {
  if (evidence.metal_share > 0.3) {
    return Diagnostic{
        fmt::format(
            "--scatter auto models water and bone, but {:.0f}% of this object is far denser",
            100 * evidence.metal_share),
        "check the distances and the pitch, or use --scatter FRACTION and --beam-hardening auto",
        Severity::doubt};
  }
  constexpr auto cure =
      "give --grid-transmission if the detector has an anti-scatter grid, leave the option out if "
      "the views are corrected already, or check --kvp, the open beam and the distances";
  if (evidence.high_scatter_fraction > 1.1) {
    return Diagnostic{
        fmt::format("--scatter auto predicts {:.2g} times as much scatter as the whole signal that "
                    "was measured behind the thickest parts",
                    evidence.high_scatter_fraction),
        cure, Severity::doubt};
  }
  // Fat around muscle also makes a core denser than its rim, but never denser than this.
  constexpr double densest_tissue = 1.1;
  if (!grid_stated && evidence.core_density > densest_tissue &&
      evidence.core_density > 1.03 * evidence.rim_density) {
    return Diagnostic{
        fmt::format("--scatter auto predicts more scatter than the views hold: it would raise the "
                    "body's core to {:.0f} HU, and its rim to {:.0f}",
                    1000 * (evidence.core_density - 1), 1000 * (evidence.rim_density - 1)),
        cure, Severity::doubt};
  }
  return {};
}

std::string scatter_note(const physics::BeamSettings& beam, const physics::FoundScatter& found,
                         bool in_hu) {
  const std::string bowtie =
      found.bowtie > 0 ? fmt::format(" and a bowtie of up to {:.0f} mm", found.bowtie) : "";
  return fmt::format(
      "--scatter auto takes off scatter of typically {:.2g} and up to {:.2g} times the primary "
      "signal, for {:g} kV with {:g} mm of aluminium (a mean of {:.0f} keV){}; beam hardening is "
      "undone, and water reads {}",
      found.evidence.median_scatter_to_primary, found.evidence.high_scatter_to_primary, beam.kvp,
      beam.filtration, found.mean_energy, bowtie,
      in_hu ? "0 HU" : fmt::format("{:.4g}/mm, which is the value for --hu", found.water));
}

}  // namespace

void choose_scatter(const Scan& scan, ChosenCorrections& chosen) {
  ScanOptions& options = chosen.options;
  const std::optional<double> grid = value_named(options.by_name, "grid-transmission");
  physics::ScatterSearch search{.grid_transmission = grid.value_or(1), .water = options.hu};
  if (const auto millions = value_named(options.by_name, "scatter-photons")) {
    search.photons = Index(1e6 * *millions);
  }
  const physics::FoundScatter found = concerning("--scatter auto", [&] {
    if (options.beam_hardening) {
      throw InputError("undoes the spectrum's hardening itself, so leave out --beam-hardening");
    }
    search.beam = beam_of(options);
    return physics::find_scatter(scan, search, options.fdk_options());
  });
  if (const auto doubt = doubt_about(found.evidence, grid.has_value())) {
    chosen.warnings.push_back(*doubt);
    return;
  }
  options.scatter = NumberChoice();
  options.estimates.scatter = found.estimate;
  chosen.notes.push_back(scatter_note(search.beam, found, options.hu.has_value()));
}

}  // namespace conebeam::job
