#include "views/missing_lines.hpp"

#include <algorithm>

#include "geometry/measured_rays.hpp"
#include "geometry/orbit_fit.hpp"
#include "views/row_ends.hpp"

namespace conebeam {
namespace {

/// This many adjacent pixels must all be dark, so that neither noise nor one dim column counts.
constexpr Index dark_run = 3;

/// A view to examine, and the angular step to its neighbours, in degrees.
struct BorderView {
  Index view;
  double step;
};

/// Chooses the views to examine. Missing lines border on the views beside a gap, which are all
/// chosen, and on the inner edge of every other view, of which one is chosen every few degrees.
std::vector<BorderView> border_views(const MeasuredRays& rays, bool cheap_to_read) {
  const double spacing = (cheap_to_read ? 6 : 15) * double(rays.bands().size());
  std::vector<BorderView> chosen;
  for (const MeasuredRays::Band& band : rays.bands()) {
    const std::vector<AngleSpacing> spacings = spacings_of(band.angles);
    std::vector<bool> taken(std::size_t(360 / spacing) + 1);
    for (std::size_t k = 0; k < spacings.size(); ++k) {
      const auto sector = std::size_t(wrap(band.angles[k]) / spacing);
      if (taken[sector] && !band.sampling.is_gap(std::max(spacings[k].before, spacings[k].after))) {
        continue;
      }
      taken[sector] = true;
      chosen.push_back({band.placement.views[k], band.sampling.step});
    }
  }
  return chosen;
}

/// The columns of a view whose rays lie beyond the field, and next to lines that were not measured.
std::vector<Index> border_columns(const MeasuredRays& rays, const Geometry& geometry,
                                  const Orbit& orbit, BorderView border) {
  const RotatingFrame frame(geometry.views()[border.view], {orbit.axis, orbit.center});
  const double angle = orbit.angles[border.view];
  const auto is_missing = [&](double turn, double distance) {
    // A narrow hole does not count, because the views beside it fill it in.
    const auto lacks = [&](double more) { return !rays.has_line(angle + turn + more, distance); };
    return std::abs(distance) > rays.field_radius() && std::abs(distance) < rays.outer_radius() &&
           lacks(0) && (lacks(0.5 * widest_gap) || lacks(-0.5 * widest_gap));
  };
  std::vector<Index> columns;
  const Detector detector = geometry.detector();
  for (Index column = 0; column < detector.columns; ++column) {
    const double distance = frame.miss_distance(double(column), detector.middle_row());
    const double aside = 1.5 * orbit.resolution;
    if (is_missing(border.step, distance) || is_missing(-border.step, distance) ||
        is_missing(0, distance - aside) || is_missing(0, distance + aside)) {
      columns.push_back(column);
    }
  }
  return columns;
}

}  // namespace

bool lacks_outer_lines(const Geometry& upright, const Orbit& orbit) {
  if (!orbit.displaced || orbit.path != OrbitPath::circle) return false;
  const MeasuredRays rays(upright, orbit);
  return rays.field_radius() < rays.outer_radius();
}

bool meets_missing_lines(const Scan& scan, const Orbit& orbit) {
  const MeasuredRays rays(scan.geometry, orbit);
  const Index width = scan.geometry.detector().columns;
  for (const BorderView border : border_views(rays, scan.projections->layout().reads_bands)) {
    const std::vector<Index> columns = border_columns(rays, scan.geometry, orbit, border);
    if (columns.empty()) continue;
    const std::vector<SampledRow> rows =
        row_ends::line_integrals_of(scan, sample_rows(*scan.projections, {&border.view, 1}));
    const float object_threshold = row_ends::object_threshold_of(rows);
    for (const SampledRow& row : rows) {
      for (const Index column : columns) {
        const Index first = std::max<Index>(std::min(column - 1, width - dark_run), 0);
        const auto run = std::span(row.values).subspan(first, std::min(dark_run, width));
        if (std::ranges::min(run) > object_threshold) return true;
      }
    }
  }
  return false;
}

}  // namespace conebeam
