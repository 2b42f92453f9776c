#include "fbp/filter_view.hpp"

#include <algorithm>
#include <numeric>

#include "device/device.hpp"
#include "views/chain_runner.hpp"

namespace conebeam {

reference::FilteredView filter_view(const FdkProblem& problem, Index view, Range rows) {
  const StageChain& chain = problem.chain;
  const ViewDerivative::Tables* tables = problem.derivative();
  const Index stride = tables != nullptr ? tables->stride : 0;
  // A helix's outermost views have no weight, so the pixels of any other view will do for them.
  const Index middle = std::clamp(view, stride, chain.geometry.view_count() - 1 - stride);
  const Range views{middle - stride, middle + stride + 1};
  const Range stored_rows = rows_through(chain.segments, rows).front();
  const Index bytes = stored_rows.size() * chain.segments.front().program.row_bytes();
  std::vector<std::byte> samples(views.size() * bytes);
  std::vector<int> order(views.size());
  std::iota(order.begin(), order.end(), int(views.begin));
  for (Index k = 0; k < views.size(); ++k) {
    chain.source->read(order[k], stored_rows, std::span(samples).subspan(k * bytes, bytes));
  }
  std::vector<float> table(problem.job.table_length);
  problem.fill_table(view, table);

  const auto device = make_reference_device();
  const auto queue = device->queue(nullptr);
  ChainRunner stages(*queue, chain.segments, {rows.size(), views.size()}, order);
  Batch batch{
      {view, view + 1}, stages.run_stages(samples.data(), {0, views.size()}, rows), table.data()};
  std::optional<ViewDerivative> derivative;
  if (tables != nullptr) {
    derivative.emplace(*queue, *tables, views.size()).start(views.begin);
    batch.samples = derivative->apply(batch.samples, views).samples;
  }
  std::vector<Index> bad_pixels(rows.size());
  return {problem.job, batch, view, chain.program().band(rows), bad_pixels};
}

}  // namespace conebeam
