#include "job/scan/direction.hpp"

#include "conebeam/error.hpp"
#include "conebeam/orbit.hpp"

namespace conebeam::job {
namespace {

bool has_stated_poses(const ScanInfo& info, const std::optional<ScanFiles>& files) {
  return info.options.geometry || (files && files->images.vendor && files->images.vendor->geometry);
}

}  // namespace

std::optional<std::string> why_geometry_stays(const Scan& scan, const ScanInfo& info,
                                              const std::optional<ScanFiles>& files) {
  if (has_stated_poses(info, files)) return "a file gives the pose of every view";
  try {
    const Orbit orbit = analyse_orbit(scan.geometry);
    if (orbit.sideways) return "the rotation axis runs along the rows of the images";
    // FDK also refuses an axis that misses the detector, but a search can correct that.
    if (orbit.refusal && std::min(orbit.reach[0], orbit.reach[1]) > 0) {
      return "FDK cannot serve the orbit";
    }
  } catch (const InputError& no_orbit) {
    return no_orbit.what();
  }
  return {};
}

void settle_direction(Scan& scan, ScanInfo& info, const std::optional<ScanFiles>& files,
                      const std::function<FoundDirection()>& find) {
  using enum RotationSense;
  std::optional<RotationSense>& direction = info.options.direction;
  // The geometry of a scan from files has followed the option already.
  if (direction == reversed && !files) scan.geometry = with_reversed_rotation(scan.geometry);
  const bool asked = direction == automatic;
  if (!asked && (direction || !info.options.automatic.value_or(false))) return;

  const auto stays = why_geometry_stays(scan, info, files);
  const FoundDirection found = stays ? FoundDirection{.obstacle = *stays} : find();
  if (found.reversed) {
    direction = *found.reversed ? reversed : given;
    info.notes.push_back(std::string("the views show that the scan turns ") +
                         (*found.reversed ? "against its angles" : "as its angles say") +
                         ": --direction " + to_string(*direction));
  } else if (asked) {
    info.warnings.push_back(
        {"the direction of rotation was not found, and stays as given: " + found.obstacle,
         "give --direction given or --direction reversed", Severity::doubt});
  } else {
    info.notes.push_back("the direction of rotation stays as given: " + found.obstacle);
  }
  if (direction == reversed) {
    scan.geometry = files ? find_geometry(info.options, files->images).geometry
                          : with_reversed_rotation(scan.geometry);
  }
}

void record_direction(ScanInfo& info, const std::optional<ScanFiles>& files) {
  const ScanOptions& options = info.options;
  if (has_stated_poses(info, files)) return;
  if (!options.direction && !options.automatic.value_or(false)) return;
  info.reversed = options.direction == RotationSense::reversed;
  info.settings.options.direction = *info.reversed ? RotationSense::reversed : RotationSense::given;
}

}  // namespace conebeam::job
