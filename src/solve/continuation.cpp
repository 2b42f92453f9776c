#include "solve/continuation.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "conebeam/calibration.hpp"
#include "device/row_corrections.hpp"
#include "geometry/curved.hpp"
#include "views/row_ends.hpp"

namespace conebeam {
namespace {

RowCorrections cylinders(Index before, Index after, double axis_column) {
  return {.extension = cylinder_extension,
          .before = int(before),
          .after = int(after),
          .axis_column = float(axis_column)};
}

/// The number of columns, up to `most`, that 95% of the sampled rows need to be continued down to
/// air. The other rows, whose fits are misled by noise or a dense detail, are made steeper.
Index overhang_of(const Scan& scan, const Orbit& orbit, Index most) {
  const auto solid = [](float value) { return value > 0; };
  std::vector<Index> overhangs;
  for (const auto& [view, number, row] :
       row_ends::line_integrals_of(scan, sample_rows(*scan.projections))) {
    const OuterEnds outer = outer_ends(scan.geometry, orbit, view);
    const RowCorrections how = cylinders(outer.first ? most : 0, outer.last ? most : 0,
                                         axis_column_in(scan.geometry.views()[view], orbit));
    std::vector<float> longer(row.size() + 2 * most);
    std::ranges::copy(row, longer.begin() + most);
    extend_by_cylinders(&how, &longer[most], 1, int(row.size()), 0, 1);
    overhangs.push_back(std::max(std::count_if(longer.begin(), longer.begin() + most, solid),
                                 std::count_if(longer.end() - most, longer.end(), solid)));
  }
  std::ranges::sort(overhangs);
  return std::min(overhangs[overhangs.size() * 19 / 20] + 2, most);
}

/// How many columns, up to `most`, can be added at the outer ends. A curved detector's fan is
/// limited.
Index room_around(const Geometry& geometry, OuterEnds outer, Index most) {
  const auto fits = [&](const View& view) {
    return (!outer.first || could_reach(view, -double(most))) &&
           (!outer.last || could_reach(view, double(geometry.detector().columns - 1 + most)));
  };
  while (most > 0 && !std::ranges::all_of(geometry.views(), fits)) most = most * 7 / 8;
  return most;
}

}  // namespace

void RowContinuation::inspect(const std::optional<Orbit>& orbit) {
  if (scan.projections->layout().live) return;
  inspected = true;
  if (!orbit || (orbit->sideways && scan.geometry.curved())) {
    truncated = inspect_row_ends(scan, OuterEnds{}).truncated;
    return;
  }

  const Scan upright = orbit->sideways ? turned(scan) : scan;
  const RowEnds ends = inspect_row_ends(upright, *orbit);
  const auto [columns, rows] = upright.geometry.detector();
  if (ends.unshaded.size() < columns) {
    scan = cropped(upright, ends.unshaded, {0, rows});
    notes.push_back(shadow_note(ends.unshaded, columns));
  } else if (ends.truncated) {
    scan = upright;
  }
  truncated = ends.truncated;
  if (!truncated) return;

  // As in FDK, there is room for an object twice as wide as the field.
  const auto width = double(ends.unshaded.size());
  const double axis_column = axis_column_in(scan.geometry.views().front(), *orbit);
  const double half_field = std::clamp(std::max(axis_column, width - axis_column), 1.0, 2 * width);
  const Index room =
      room_around(scan.geometry, outer_ends(scan.geometry, *orbit), Index(half_field));
  const Index overhang = overhang_of(scan, *orbit, room);
  // Every view gets the same number of columns, at its own outer end or shared between both.
  added = orbit->displaced ? overhang : 2 * overhang;
  for (Index view = 0; view < scan.geometry.view_count(); ++view) {
    const auto [first, last] = outer_ends(scan.geometry, *orbit, view);
    by_view.push_back({first == last ? added / 2 : (first ? added : 0),
                       axis_column_in(scan.geometry.views()[view], *orbit)});
  }
  notes.push_back(fmt::format(
      "the views are truncated, so their rows are continued by {} columns, and the object around "
      "the field is solved for too",
      overhang));
  // From a limited angle, no method finds the level, whether the views are truncated or not.
  if (ends.unbounded && orbit->coverage != Coverage::limited) {
    warnings.push_back(
        {"the views do not fall towards their edges: either they are intensities and not line "
         "integrals, or they are truncated so far that the level of the values is unknown",
         "give --flat or --i0 for intensities, or --confine with a grid that just holds the object",
         Severity::doubt});
  }
}

Geometry RowContinuation::geometry(Range rows) const {
  const Index columns = scan.geometry.detector().columns;
  std::vector<View> views = scan.geometry.views();
  for (std::size_t k = 0; k < views.size(); ++k) {
    const Index before = added > 0 ? by_view[k].before : 0;
    views[k].first_pixel = views[k].pixel(-double(before), double(rows.begin));
  }
  return {{columns + added, rows.size()}, std::move(views)};
}

Range RowContinuation::measured_columns() const {
  const auto [least, most] = std::ranges::minmax(by_view, {}, &ViewEnds::before);
  const Index end = least.before + scan.geometry.detector().columns;
  // A long overhang may leave no column that all views share.
  return most.before < end ? Range{most.before, end} : Range{least.before, end};
}

void RowContinuation::extend(const float* measured, Range rows, Index rows_per_view,
                             float* extended) const {
  const Index columns = scan.geometry.detector().columns;
  const Index pitch = columns + added;
  std::fill_n(&extended[rows.begin * pitch], rows.size() * pitch, 0.0F);
  for (Index row = rows.begin; row < rows.end; ++row) {
    const auto [before, axis_column] = by_view[row / rows_per_view];
    const RowCorrections how = cylinders(before, added - before, axis_column);
    float* own = &extended[row * pitch + before];
    std::copy_n(&measured[row * columns], columns, own);
    extend_by_cylinders(&how, own, 1, int(columns), 0, 1);
  }
}

}  // namespace conebeam
