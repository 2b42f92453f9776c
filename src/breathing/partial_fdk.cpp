#include "breathing/partial_fdk.hpp"

#include <tbb/parallel_for.h>

#include <cmath>

#include "geometry/footprint.hpp"

namespace conebeam::breathing {
namespace {

template <class T>
void permute(std::vector<T>& values, std::span<const int> order) {
  std::vector<T> sorted;
  sorted.reserve(order.size());
  for (const int k : order) sorted.push_back(values[k]);
  values = std::move(sorted);
}

}  // namespace

SortedProblem::SortedProblem(FdkProblem posed, std::span<const double> phases, Index bin_count)
    : problem(std::move(posed)) {
  for (Index bin = 0; bin < bin_count; ++bin) {
    const double middle = double(bin) / double(bin_count);
    const Index first = std::ssize(order);
    double offsets = 0;
    for (int view = 0; view < std::ssize(phases); ++view) {
      if (std::llround(phases[view] * double(bin_count)) % bin_count != bin) continue;
      order.push_back(view);
      offsets += std::remainder(phases[view] - middle, 1);
    }
    const Range views{first, std::ssize(order)};
    if (!views.empty()) bins.push_back({views, middle + offsets / double(views.size())});
  }
  permute(problem.job.lights, order);
  permute(problem.job.weights, order);
  permute(problem.job.matrices, order);
  problem.fill_table = [fill = std::move(problem.fill_table), views = order](
                           Index place, std::span<float> table) { fill(views[place], table); };
}

PartialFdk::PartialFdk(Queue& queue, const SortedProblem& sorted, Capacity capacity,
                       Timeline& timeline, std::stop_token stop)
    : queue_(queue),
      problem_(sorted.problem),
      stages_(queue, problem_.chain.segments, {capacity.band_rows, capacity.batch_views},
              sorted.order) {
  const FdkContext context{problem_.job, capacity, timeline, std::move(stop)};
  filter_ = queue.row_filter(context);
  backprojector_ = queue.backprojector(context);
  sums_ = backprojector_->make_sums();
}

void PartialFdk::begin(Range slices) {
  slices_ = slices;
  rows_ = band_of(problem_.slice_rows, slices);
  filter_->set_band(problem_.chain.program().band(rows_));
  sums_->reset(slices);
}

void PartialFdk::add(Batch batch) {
  // A device's filter and back-projector may run outside its queue, so the queue is drained first.
  queue_.finish();
  batch.samples = stages_.run_stages(batch.samples, batch.views, rows_);
  queue_.finish();
  backprojector_->add(filter_->apply(batch), *sums_);
}

std::string PartialFdk::take(float* volume) {
  std::string kernel = sums_->wait();
  queue_.finish();
  const Index voxels = problem_.job.slice_voxels();
  tbb::parallel_for(Index{0}, slices_.size(),
                    [&](Index z) { sums_->read(z, {volume + z * voxels, std::size_t(voxels)}); });
  sums_->reset(slices_);
  return kernel;
}

}  // namespace conebeam::breathing
