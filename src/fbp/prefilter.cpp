#include <algorithm>
#include <utility>

#include "conebeam/fdk.hpp"
#include "device/reference/row_filter.hpp"
#include "fbp/exposure.hpp"
#include "fbp/problem.hpp"

namespace conebeam {
namespace {

/// Weights and filters rows in double, as the reference device does.
class FilteredSource final : public ProjectionSource {
 public:
  explicit FilteredSource(FdkProblem problem) : problem_(std::move(problem)) {}

  [[nodiscard]] SourceLayout layout() const override {
    const FdkJob& job = problem_.job;
    SourceLayout layout = problem_.scan.projections->layout();
    layout.detector.columns = job.filtered_columns;
    layout.sample = SampleType::float32;
    layout.working_bytes += problem_.chunk_bytes(1, job.detector.rows);
    if (problem_.scan.exposure) layout.working_bytes += 2 * job.detector.pixels() * 4;
    return layout;
  }

  void read(Index view, Range rows, std::span<std::byte> out) const override {
    const FdkJob& job = problem_.job;
    std::vector<std::byte> memory(problem_.chunk_bytes(1, rows.size()));
    std::vector<Index> bad_pixels(rows.size());
    auto* pixels = reinterpret_cast<float*>(out.data());
    RowFilter<double>(job).apply(
        problem_.read_chunk({view, view + 1}, rows, memory.data()), view, rows,
        band_exposure(problem_.scan.exposure, job.detector.columns, rows), {0, rows.size()},
        bad_pixels, [&](Index row, std::span<const double> values) {
          std::ranges::copy(values, pixels + row * job.filtered_columns);
        });
  }

 private:
  FdkProblem problem_;
};

}  // namespace

Scan prefilter(const Scan& scan, Filter filter, double cutoff) {
  // The weights do not depend on the grid, so any will do that keeps clear of the source.
  const Grid point{.size = {1, 1, 1}, .center = analyse_orbit(scan.geometry).center};
  FdkProblem problem = pose_problem(scan, point, {.filter = filter, .cutoff = cutoff});
  std::vector<View> views = problem.scan.geometry.views();
  for (View& view : views) view = as_filtered(view, problem.job.left_margin, problem.depth_unit);
  const auto source = std::make_shared<FilteredSource>(std::move(problem));
  return {{source->layout().detector, std::move(views)}, source, std::nullopt};
}

}  // namespace conebeam
