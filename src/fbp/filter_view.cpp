#include "fbp/filter_view.hpp"

#include "device/device.hpp"
#include "views/chain_runner.hpp"

namespace conebeam {

reference::FilteredView filter_view(const FdkProblem& problem, Index view, Range rows) {
  const StageChain& chain = problem.chain;
  const Range stored_rows = rows_through(chain.segments, rows).front();
  std::vector<std::byte> samples(stored_rows.size() * chain.segments.front().program.row_bytes());
  chain.source->read(view, stored_rows, samples);
  std::vector<float> table(problem.job.table_length);
  problem.fill_table(view, table);

  const auto device = make_reference_device();
  const auto queue = device->queue(nullptr);
  const int order = int(view);
  ChainRunner stages(*queue, chain.segments, {rows.size(), 1}, {&order, 1});
  const Batch batch{
      {view, view + 1}, stages.run_stages(samples.data(), {0, 1}, rows), table.data()};
  std::vector<Index> bad_pixels(rows.size());
  return {problem.job, batch, view, chain.program().band(rows), bad_pixels};
}

}  // namespace conebeam
