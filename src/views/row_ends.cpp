#include "views/row_ends.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "device/host_rows.hpp"
#include "support/order_statistics.hpp"
#include "views/flat_field.hpp"

namespace conebeam {
namespace row_ends {

using Rows = std::vector<SampledRow>;

/// A line integral above this is surely not air. With one I0 for the whole detector, air can read
/// up to 0.2 at the edges.
constexpr float opaque = 0.3F;

/// This many columns must all be dark, so that neither noise nor one dim column counts.
constexpr Index end_columns = 4;

Rows line_integrals_of(const Scan& scan, Rows rows) {
  const Exposure* exposure = scan.exposure ? &*scan.exposure : nullptr;
  const Index columns = scan.geometry.detector().columns;
  for (auto& [view, row, values] : rows) {
    const Band tables = flat_field_tables(exposure, columns, {row, row + 1}, {0, columns});
    MeasuredRow<const float*, float> measured{values.data(), nullptr, nullptr, int(columns)};
    if (exposure != nullptr) {
      measured.dark = tables.dark.data();
      measured.gain = tables.gain.data();
      if (!exposure->view_scale.empty()) measured.light.gain = 1 / exposure->view_scale[view];
    }
    std::vector<float> integrals(columns);
    fill_bad_pixels(measured, integrals.data());
    values = std::move(integrals);
  }
  return rows;
}

/// The `fraction` quantile of `measure` over the rows.
template <class Measure>
float quantile_of(const Rows& rows, double fraction, const Measure& measure) {
  std::vector<float> values(rows.size());
  std::ranges::transform(rows, values.begin(), measure, &SampledRow::values);
  return value_at_rank(values, Index(fraction * double(values.size() - 1)));
}

/// The number of leading columns that are dark in every view, or 0 if no air follows them.
Index shaded_columns(const Rows& rows) {
  const auto lightest = [&](Index column) {
    return quantile_of(rows, 0.1, [=](const auto& row) { return row[column]; });
  };
  const Index most = std::ssize(rows.front().values) / 5;
  Index count = 0;
  while (count < most && lightest(count) > opaque) ++count;
  if (count == 0) return 0;
  // The penumbra counts as part of the shadow.
  while (count < most && lightest(count) > lightest(count + 1) + 0.1F * opaque) ++count;
  // Within the wall of a tube, the line integrals would stay well above 0.
  return count < most && lightest(count) < 0.1F * lightest(0) ? count : 0;
}

float object_threshold_of(const Rows& rows) {
  const float peak = quantile_of(rows, 0.9, [](const auto& row) { return std::ranges::max(row); });
  return std::clamp(0.25F * peak, 1e-6F, opaque);
}

/// Checks the first end of each row for truncation, after dropping any shaded columns there.
/// Returns the number of shaded columns.
template <class Predicate>
Index inspect_first_end(Rows& rows, const Predicate& is_outer, RowEnds& found) {
  const Index shaded = shaded_columns(rows);
  for (auto& [view, number, row] : rows) row.erase(row.begin(), row.begin() + shaded);

  const float object_threshold = object_threshold_of(rows);
  double outer = 0;
  double cut = 0;
  double level = 0;
  for (const auto& [view, number, row] : rows) {
    if (!is_outer(view)) continue;
    ++outer;
    const auto width = std::min(end_columns, divide_up(std::ssize(row), 16));
    const float end = *std::min_element(row.begin(), row.begin() + width);
    // A row whose object only touches the edge falls steeply there, and does not count as
    // truncated.
    const float inside = *std::max_element(row.begin(), row.begin() + std::min<Index>(width, 3));
    if (end <= object_threshold || row.front() < 0.75F * inside) continue;
    ++cut;

    // The widest cylinder that is fitted is twice as wide as the field, and its row ends at 0.9 of
    // the row's mean. The median ignores a dense core, but is used only if the end is surely not
    // air.
    std::vector<float> sorted = row;
    std::ranges::sort(sorted);
    const double mean = std::accumulate(row.begin(), row.end(), 0.0) / double(row.size());
    const double middle = end > opaque ? std::min<double>(mean, sorted[row.size() / 2]) : mean;
    if (end > 0.9 * middle && sorted.front() < sorted.back()) ++level;
  }
  found.truncated |= cut > 0.1 * outer;
  found.unbounded |= level > 0.5 * outer;
  return shaded;
}

/// `outer` gives a view's outer ends.
template <class Function>
RowEnds inspect(const Scan& scan, const Function& outer) {
  Rows rows = line_integrals_of(scan, sample_rows(*scan.projections));
  RowEnds found{.unshaded = {0, scan.geometry.detector().columns}};
  found.unshaded.begin +=
      inspect_first_end(rows, [&](Index view) { return outer(view).first; }, found);
  for (SampledRow& row : rows) std::ranges::reverse(row.values);
  found.unshaded.end -=
      inspect_first_end(rows, [&](Index view) { return outer(view).last; }, found);
  return found;
}

}  // namespace row_ends

RowEnds inspect_row_ends(const Scan& scan, OuterEnds outer) {
  return row_ends::inspect(scan, [=](Index) { return outer; });
}

RowEnds inspect_row_ends(const Scan& scan, const Orbit& orbit) {
  return row_ends::inspect(scan,
                           [&](Index view) { return outer_ends(scan.geometry, orbit, view); });
}

std::string shadow_note(Range unshaded, Index columns) {
  return fmt::format(
      "the first {} and the last {} columns are shaded in every view, as by a collimator, and are "
      "left out",
      unshaded.begin, columns - unshaded.end);
}

}  // namespace conebeam
