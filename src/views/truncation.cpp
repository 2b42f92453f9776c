// Truncation. Rows that end inside the object are continued before the ramp filter, which would
// otherwise see an edge there. The filter does that (row_corrections.hpp and plate_rows.hpp), so
// this stage only tells it how, and has no effect on views that are not going to be filtered.

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "conebeam/error.hpp"
#include "device/plate_rows.hpp"
#include "geometry/laminography.hpp"
#include "views/chain.hpp"
#include "views/detector_rows.hpp"

namespace conebeam::stages {
namespace {

/// Sets up the extension of rows by fitted cylinders, with room for an object twice as wide as the
/// field of view.
void plan_cylinders(RowProgram& program, const Geometry& geometry, const Orbit& orbit) {
  RowCorrections& how = program.corrections;
  const OuterEnds ends = outer_ends(geometry, orbit);
  const auto room = int(filtered_columns(geometry, orbit).size() / 2);
  how.extension = cylinder_extension;
  how.before = ends.first ? room : 0;
  how.after = ends.last ? room : 0;
  // If the short side changes from view to view, both ends are continued in all of them. What is
  // added to a short side gets no weight.
  how.axis_column = float(orbit.alternates ? geometry.detector().middle_column()
                                           : axis_column_in(geometry.views().front(), orbit));
}

/// Sets up mirrored padding to match RTK's. RTK doubles a displaced detector's rows with zeros, and
/// centres each row in an FFT whose length is a power of two. The mirror images end where the FFT
/// does, and its circular convolution wraps each of them round to the other.
void plan_mirrors(RowProgram& program, double fraction, const Geometry& geometry,
                  const Orbit& orbit) {
  RowCorrections& how = program.corrections;
  const OuterEnds ends = outer_ends(geometry, orbit);
  const auto columns = int(geometry.detector().columns);
  how.extension = mirror_extension;
  how.first = ends.first ? 0 : -columns;
  how.last = (ends.last ? columns : 2 * columns) - 1;
  const int width = how.last - how.first + 1;
  program.ramp_columns = Index(
      std::bit_ceil(std::size_t(std::max<Index>(width, filtered_columns(geometry, orbit).size()))));
  how.taper = int(fraction * width);
  const int reach = std::clamp(how.taper - 1, 0, int(2 * program.ramp_columns - width) / 2);
  how.before = reach - how.first;
  how.after = reach + how.last - (columns - 1);
}

void add_truncation(const StageRequest& request, StageChain& chain) {
  const bool fitted = request.corrections.truncation.value_or(false);
  const double mirror_pad = request.corrections.mirror_pad;
  if (request.filter_orbit == nullptr || (!fitted && mirror_pad == 0)) return;
  const Orbit& orbit = *request.filter_orbit;
  if (!(mirror_pad >= 0 && mirror_pad <= 1)) {
    throw InputError(fmt::format("the mirrored padding must be from 0 to 1, not {}", mirror_pad));
  }
  if (fitted && mirror_pad > 0) {
    throw InputError("rows can be extended by a fit or by mirrored padding, but not by both");
  }
  if (mirror_pad > 0 && orbit.alternates) {
    throw InputError(
        "mirrored padding needs a detector that is displaced in the same way in every view");
  }
  if (fitted && expects_plate(orbit)) {
    // These rows are continued to the whole length of the transform, once that is chosen.
    chain.program().corrections.active = 1;
    chain.program().corrections.extension = plate_extension;
    return;
  }
  // Rows that have been levelled end in air, wherever the measured ones did.
  if (orbit.roll > max_filtered_roll) {
    throw InputError(fmt::format(
        "truncation cannot be corrected on a detector that is rolled by {:.1f} degrees; the limit "
        "is {}",
        orbit.roll, max_filtered_roll));
  }
  chain.program().corrections.active = 1;
  if (fitted) return plan_cylinders(chain.program(), chain.geometry, orbit);
  plan_mirrors(chain.program(), mirror_pad, chain.geometry, orbit);
}

constexpr Option truncation_options[]{
    {{"Corrections", "truncation", "",
      "Extend rows that end inside the object (default: if the views need it)"},
     &ScanOptions::truncation}};

}  // namespace

extern const StageKind truncation{truncation_options, add_truncation};

}  // namespace conebeam::stages
