#include <algorithm>
#include <utility>

#include "conebeam/error.hpp"
#include "conebeam/fdk.hpp"
#include "device/device.hpp"
#include "fbp/filter_view.hpp"
#include "views/chain_runner.hpp"

namespace conebeam {
namespace {

class FilteredSource final : public ProjectionSource {
 public:
  explicit FilteredSource(FdkProblem problem)
      : problem_(std::move(problem)), layout_(problem_.chain.source->layout()) {
    const FdkJob& job = problem_.job;
    const Segments segments = problem_.chain.segments;
    const RowProgram& stored = segments.front().program;
    const auto device = make_reference_device();
    layout_.working_bytes +=
        stored.detector.rows * (stored.row_bytes() + stored.table_row_bytes()) +
        ChainRunner::memory(*device->queue(nullptr), segments, {job.detector.rows, 1}).host +
        job.detector.rows * job.filtered_columns * Index{sizeof(double)};
    layout_.detector = {job.filtered_columns, job.detector.rows};
    layout_.sample = SampleType::float32;
    layout_.reads_bands = layout_.reads_bands && segments.size() == 1;
  }

  [[nodiscard]] SourceLayout layout() const override { return layout_; }

  void read(Index view, Range rows, std::span<std::byte> out) const override {
    const reference::FilteredView filtered = filter_view(problem_, view, rows);
    std::ranges::copy(filtered.pixels(), reinterpret_cast<float*>(out.data()));
  }

 private:
  FdkProblem problem_;
  SourceLayout layout_;
};

}  // namespace

Scan prefilter(const Scan& scan, Filter filter, double cutoff) {
  // The weights do not depend on the grid, so any grid that keeps clear of the source will do.
  const Orbit orbit = analyse_orbit(scan.geometry);
  if (orbit.path == OrbitPath::helix) {
    throw InputError("a helix cannot be prefiltered, since its weights differ from voxel to voxel");
  }
  const Grid point{.size = {1, 1, 1}, .center = orbit.field_center};
  FdkProblem problem = pose_problem(scan, point, plain_fdk({.filter = filter, .cutoff = cutoff}));
  std::vector<View> views = problem.chain.geometry.views();
  for (View& view : views) view = as_filtered(view, problem.job.left_margin, problem.depth_unit);
  const auto source = std::make_shared<FilteredSource>(std::move(problem));
  return {{source->layout().detector, std::move(views)}, source, std::nullopt};
}

}  // namespace conebeam
