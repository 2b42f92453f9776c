#include "fbp/corrections.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "conebeam/error.hpp"
#include "fbp/mounting.hpp"
#include "geometry/orbit_fit.hpp"

namespace conebeam {
namespace {

/// How far from the axis, with a sign, the rays to the two ends of the middle row pass.
std::array<double, 2> end_distances(const Geometry& geometry, const Orbit& orbit) {
  const Detector detector = geometry.detector();
  const ViewFrame frame(geometry.views().front(), {orbit.axis, orbit.center});
  return {frame.miss_distance(0, detector.middle_row()),
          frame.miss_distance(double(detector.columns - 1), detector.middle_row())};
}

/// There is room for an object twice as wide as the field of view.
void plan_cylinders(RowPlan& plan, const Geometry& geometry, const Orbit& orbit) {
  RowCorrections& how = plan.corrections;
  const OuterEnds ends = outer_ends(geometry, orbit);
  const auto room = int(plan.columns.size() / 2);
  how.extension = cylinder_extension;
  how.before = ends.first ? room : 0;
  how.after = ends.last ? room : 0;
  const ProjectionMatrix matrix = geometry.views().front().matrix();
  how.axis_column = float(matrix.column(orbit.field_center) / matrix.depth(orbit.field_center));
}

/// RTK doubles a displaced detector's rows with zeros, and centres each row in a transform whose
/// length is a power of two. The mirror images end where that does, and feel each other across it.
void plan_mirrors(RowPlan& plan, double fraction, const Geometry& geometry, const Orbit& orbit) {
  RowCorrections& how = plan.corrections;
  const OuterEnds ends = outer_ends(geometry, orbit);
  const auto columns = int(geometry.detector().columns);
  how.extension = mirror_extension;
  how.first = ends.first ? 0 : -columns;
  how.last = (ends.last ? columns : 2 * columns) - 1;
  const int width = how.last - how.first + 1;
  plan.ramp_columns =
      Index(std::bit_ceil(std::size_t(std::max<Index>(width, plan.columns.size()))));
  how.taper = int(fraction * width);
  const int reach = std::clamp(how.taper - 1, 0, int(2 * plan.ramp_columns - width) / 2);
  how.before = reach - how.first;
  how.after = reach + how.last - (columns - 1);
}

}  // namespace

void validate(const Corrections& corrections, const Orbit& orbit) {
  if (!(corrections.scatter >= 0 && corrections.scatter < 1)) {
    throw InputError(
        fmt::format("the scatter fraction must be from 0 to below 1, not {}", corrections.scatter));
  }
  const std::vector<double>& terms = corrections.beam_hardening;
  if (terms.size() == 1 || terms.size() > max_polynomial_terms) {
    throw InputError(fmt::format(
        "the beam-hardening polynomial needs 2 to {} coefficients, from the constant up, not {}",
        int{max_polynomial_terms}, terms.size()));
  }
  if (!std::ranges::all_of(terms, [](double term) { return std::abs(term) <= 1e6; })) {
    throw InputError("the beam-hardening coefficients must be from -1e6 to 1e6");
  }
  if (!(corrections.mirror_pad >= 0 && corrections.mirror_pad <= 1)) {
    throw InputError(
        fmt::format("the mirrored padding must be from 0 to 1, not {}", corrections.mirror_pad));
  }
  if (corrections.truncation && corrections.mirror_pad > 0) {
    throw InputError("rows can be extended by a fit or by mirrored padding, but not by both");
  }
  // Resampled rows end in air, wherever the measured ones did.
  if ((corrections.truncation || corrections.mirror_pad > 0) && orbit.roll > max_filtered_roll) {
    throw InputError(fmt::format(
        "truncation cannot be corrected on a detector that is rolled by {:.1f} degrees; the limit "
        "is {}",
        orbit.roll, max_filtered_roll));
  }
}

OuterEnds outer_ends(const Geometry& geometry, const Orbit& orbit) {
  if (orbit.coverage != Coverage::offset) return {};
  const auto [first, last] = end_distances(geometry, orbit);
  const bool first_is_longer = std::abs(first) > std::abs(last);
  return {first_is_longer, !first_is_longer};
}

RowPlan plan_rows(const Corrections& corrections, const Geometry& geometry, const Orbit& orbit,
                  Range columns) {
  RowPlan plan{.columns = columns};
  RowCorrections& how = plan.corrections;
  how.outliers = int(corrections.outliers);
  how.terms = int(corrections.beam_hardening.size());
  std::ranges::copy(corrections.beam_hardening, how.polynomial);
  if (corrections.truncation) plan_cylinders(plan, geometry, orbit);
  if (corrections.mirror_pad > 0) plan_mirrors(plan, corrections.mirror_pad, geometry, orbit);
  how.active = int(corrections.outliers || corrections.rings || corrections.scatter > 0 ||
                   how.terms > 0 || how.extension != no_extension);

  plan.columns = {std::min<Index>(columns.begin, -how.before),
                  std::max(columns.end, geometry.detector().columns + how.after)};
  if (how.extension != mirror_extension) plan.ramp_columns = plan.columns.size();
  // A short side's filtered columns may reach past its mirror image.
  if (plan.columns.size() > 2 * plan.ramp_columns) plan.ramp_columns *= 2;
  return plan;
}

}  // namespace conebeam
