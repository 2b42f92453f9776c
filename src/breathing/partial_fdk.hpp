#pragma once

// FDK is a sum over the views. Here that sum is split into parts, each over the views of one phase
// bin. The views keep the weights of the whole scan, so the parts add up to plain FDK on any orbit.

#include "fbp/problem.hpp"
#include "views/chain_runner.hpp"

namespace conebeam::breathing {

struct PhaseBin {
  Range views;   ///< A range of indices into SortedProblem::order.
  double phase;  ///< The mean phase of those views.
};

/// An FDK problem whose views are sorted into phase bins of equal width. Empty bins are dropped.
struct SortedProblem {
  SortedProblem(FdkProblem posed, std::span<const double> phases, Index bin_count);

  /// The problem's job and tables number the views in sorted order. Its chain keeps the scan's
  /// order.
  FdkProblem problem;
  std::vector<int> order;
  std::vector<PhaseBin> bins;
};

/// Corrects, filters and back-projects the views of one bin after another, on one device.
class PartialFdk {
 public:
  /// The problem and the timeline must outlive this object.
  PartialFdk(Queue& queue, const SortedProblem& sorted, Capacity capacity, Timeline& timeline,
             std::stop_token stop = {});

  /// Starts a range of slices. Later batches must hold the band of rows that those slices need.
  void begin(Range slices);

  void add(Batch batch);

  /// Writes the sum so far to the queue's memory, and starts again from zero. Returns the name of
  /// the kernel that made it.
  std::string take(float* volume);

 private:
  Queue& queue_;
  const FdkProblem& problem_;
  ChainRunner stages_;
  std::unique_ptr<RowFilter> filter_;
  std::unique_ptr<Backprojector> backprojector_;
  std::unique_ptr<Sums> sums_;
  Range slices_;
  Range rows_;
};

}  // namespace conebeam::breathing
