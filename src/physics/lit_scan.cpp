#include "physics/lit_scan.hpp"

#include <algorithm>
#include <cmath>

#include "calibrate/sampling.hpp"
#include "physics/bowtie.hpp"
#include "scan/sources.hpp"
#include "support/pieces.hpp"
#include "views/binning.hpp"
#include "views/flat_field.hpp"
#include "views/row_ends.hpp"

namespace conebeam::physics {
namespace {

/// The scan with its binning and cropping undone, but with the poses that its views have now.
Scan as_stored(const Scan& scan) {
  std::optional<Unbinned> whole = unbinned(scan);
  if (!whole) return uncropped(scan);
  std::vector<View> views = scan.geometry.views();
  for (View& view : views) {
    view.column_step = view.column_step / double(whole->bin.columns);
    view.row_step = view.row_step / double(whole->bin.rows);
    view.first_pixel = view.pixel(-whole->bin.middle_column(), -whole->bin.middle_row());
  }
  whole->scan.geometry = {whole->scan.geometry.detector(), std::move(views)};
  return uncropped(std::move(whole->scan));
}

Scan cropped_if_less(Scan scan, Range columns, Range rows) {
  if (Detector{columns.size(), rows.size()} == scan.geometry.detector()) return scan;
  return cropped(std::move(scan), columns, rows);
}

/// Takes the sum of each row or column, and returns the range that remains without the dark ones at
/// both ends.
Range lit_part(const std::vector<double>& sums) {
  const double least = least_transmission * std::ranges::max(sums);
  Range lit{0, std::ssize(sums)};
  while (sums[lit.begin] < least) ++lit.begin;
  while (sums[lit.end - 1] < least) --lit.end;
  return lit;
}

/// Crops the edges at which the flat itself is dark.
Scan where_flat_is_lit(Scan scan) {
  if (!scan.exposure || scan.exposure->flat.size() == 1) return scan;
  const auto [columns, rows] = scan.geometry.detector();
  std::vector<double> column_sums(columns);
  std::vector<double> row_sums(rows);
  for (Index k = 0; k < columns * rows; ++k) {
    const float beam = scan.exposure->flat[k] - value_of_pixel(scan.exposure->dark, k);
    if (!std::isfinite(beam) || beam <= 0) continue;
    column_sums[k % columns] += beam;
    row_sums[k / columns] += beam;
  }
  return cropped_if_less(std::move(scan), lit_part(column_sums), lit_part(row_sums));
}

/// Counts the first rows that a collimator shades, given each row's least line integral in any
/// view. Such rows are all dark and end abruptly, unlike the rows behind the thick part of a body.
Index shaded_rows(const std::vector<float>& clearest) {
  constexpr float shade = 1.4F;  // This line integral leaves a quarter of the signal.
  const Index penumbra = std::max<Index>(std::ssize(clearest) / 32, 2);
  Index count = 0;
  float lightest = HUGE_VALF;
  for (Index row = 0; row + penumbra < std::ssize(clearest); ++row) {
    lightest = std::min(lightest, clearest[row]);
    if (lightest > shade + std::max(clearest[row + penumbra], 0.0F)) count = row + 2;
  }
  return count;
}

/// The rows that a collimator does not shade in the views, though the flat may not show it.
Range unshaded_rows(const Scan& scan) {
  constexpr Index samples = 7;
  const Scan coarse = calibration::binned_to(scan, {64, 192});
  const auto [columns, rows] = coarse.geometry.detector();
  std::vector<Index> views(samples);
  for (Index k = 0; k < samples; ++k) views[k] = k * scan.geometry.view_count() / samples;
  const std::vector<float> values = calibration::read_line_integrals(coarse, views, {.threads = 1});
  std::vector<float> clearest(rows, HUGE_VALF);
  for (Index k = 0; k < std::ssize(values); ++k) {
    clearest[k / columns % rows] = std::fmin(clearest[k / columns % rows], values[k]);
  }
  const Index above = shaded_rows(clearest);
  std::ranges::reverse(clearest);
  const Index below = shaded_rows(clearest);
  const Index all = scan.geometry.detector().rows;
  if (above + below >= rows) return {0, all};
  const Index bin = divide_up(all, 192);
  return {above * bin, below > 0 ? (rows - below) * bin : all};
}

}  // namespace

LitScan lit_scan(const Scan& scan) {
  Scan stored = as_stored(scan);
  if (analyse_orbit(stored.geometry).sideways) stored = turned(stored);
  stored = where_flat_is_lit(std::move(stored));
  const Range all_columns{0, stored.geometry.detector().columns};
  const Range rows = unshaded_rows(stored);
  stored = cropped_if_less(std::move(stored), all_columns, rows);
  const RowEnds ends = inspect_row_ends(stored, analyse_orbit(stored.geometry));
  return {cropped_if_less(std::move(stored), ends.unshaded, {0, rows.size()}), ends.truncated};
}

}  // namespace conebeam::physics
