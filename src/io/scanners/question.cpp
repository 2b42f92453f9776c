#include "io/scanners/question.hpp"

#include <utility>

#include "io/scanners/vendor.hpp"

namespace conebeam::scanners {

Ambiguity sense_of_rotation(std::string subject) {
  const auto reverse = [](VendorScan& scan) { scan.options.direction = RotationSense::reversed; };
  return {.subject = std::move(subject),
          .readings = {{"the object turned in the usual sense"},
                       {"the object turned the other way", reverse}},
          .cure = "give --direction, or the angles with --arc, --step or --angles",
          .tie_is_harmless = true,
          .needs_cone_beam = true};
}

}  // namespace conebeam::scanners
