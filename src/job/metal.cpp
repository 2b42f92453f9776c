#include "job/metal.hpp"

#include <fmt/format.h>

#include "io/text.hpp"
#include "metal/find_metal.hpp"
#include "support/option.hpp"

namespace conebeam::job {
namespace {

/// If metal exceeds these fractions of the object or of its rays, too little is measured to infer
/// the rest.
constexpr double most_metal_in_object = 0.2;
constexpr double most_metal_in_rays = 0.75;

std::string metal_level(const FoundMetal& found, bool water_is_given) {
  return fmt::format("{:g} HU (with {} of {:.3g}/mm as water)", found.threshold,
                     water_is_given ? "--hu" : "the main material", found.water);
}

}  // namespace

bool asks_for_metal(const ScanOptions& options) {
  return options.metal.value_or(options.by_name.contains("metal-threshold"));
}

void choose_metal(const Scan& scan, ChosenCorrections& chosen) {
  ScanOptions& options = chosen.options;
  const MetalSearch search{options.hu, value_named(options.by_name, "metal-threshold")};
  const FoundMetal found =
      concerning("--metal", [&] { return find_metal(scan, search, options.fdk_options()); });
  if (found.obstacle) {
    chosen.warnings.push_back(
        {"--metal cannot find the metal, since " + *found.obstacle, found.cure, Severity::doubt});
    return;
  }
  const std::string level = metal_level(found, search.water.has_value());
  if (!found.estimate) {
    chosen.notes.push_back(
        found.water > 0
            ? fmt::format("--metal finds no metal above {}, so the scan is left as it is", level)
            : "--metal finds no object, so the scan is left as it is");
    return;
  }

  options.metal = true;
  options.estimates.metal = found.estimate;
  chosen.notes.push_back(fmt::format(
      "--metal finds {} piece{} of {:.3g} cm³{} above {}, in voxels of {:.2g} mm, and replaces "
      "{:.1f}% of the rays through the object",
      found.pieces, found.pieces == 1 ? "" : "s", found.volume / 1000,
      found.pieces == 1 ? "" : " in all", level, found.voxel, 100 * found.share_of_rays));
  if (found.share_of_object > most_metal_in_object || found.share_of_rays > most_metal_in_rays) {
    chosen.warnings.push_back(
        {fmt::format("metal makes up or encloses {:.0f}% of the object, and lies in {:.0f}% of its "
                     "rays, so --metal would erase much of the rest",
                     100 * found.share_of_object, 100 * found.share_of_rays),
         "leave it out, or raise --metal-threshold; for an object of one metal, see "
         "--beam-hardening auto",
         Severity::doubt});
  }
}

}  // namespace conebeam::job
