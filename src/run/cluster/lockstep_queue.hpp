#pragma once

#include <algorithm>

#include "run/cluster/ring.hpp"

namespace conebeam::cluster {

/// Passes all work on to another queue, but returns the root's sums and values on every rank.
/// Devices round those differently, so ranks that branched on their own results could take
/// different steps.
class LockstepQueue final : public Queue {
 public:
  LockstepQueue(Queue& own, const Ring& ring) : own_(own), ring_(ring) {}

  double for_each(Size3 box, const ElementKernel& kernel) override {
    const double sum = own_.for_each(box, kernel);
    return kernel.sums ? ring_.from_root(sum) : sum;
  }
  /// Copies the root's values on every rank, since the host may branch on them. Use it only for
  /// small tables, and only on the thread that uses the ring.
  void copy(const float* from, Index count, float* to) override {
    for_each_piece({0, count}, copied_at_once, [&](Range run) {
      std::vector<float> values(run.size());
      own_.copy(from + run.begin, run.size(), values.data());
      values = ring_.from_root(values);
      own_.copy(values.data(), std::min(run.size(), std::ssize(values)), to + run.begin);
    });
  }
  bool convolve(const Layers& layers, const Convolution& taps, const float* in,
                float* out) override {
    return ring_.from_root(own_.convolve(layers, taps, in, out));
  }
  Moments measure(const Selection& selection) override {
    return ring_.from_root(own_.measure(selection));
  }
  void tally(const Selection& selection, const HistogramBins& bin_of,
             std::span<Index> counts) override {
    own_.tally(selection, bin_of, counts);
    std::ranges::copy(ring_.from_root(std::vector(counts.begin(), counts.end())), counts.begin());
  }
  std::vector<double> joint_histogram(const JointSamples& samples) override {
    return ring_.from_root(own_.joint_histogram(samples));
  }

  // The other functions return nothing that a rank could branch on.

  [[nodiscard]] std::string device() const override { return own_.device(); }
  [[nodiscard]] Traits traits() const override { return own_.traits(); }
  [[nodiscard]] Index free_memory(Index enough) const override { return own_.free_memory(enough); }
  [[nodiscard]] Memory allocate(Index floats) override { return own_.allocate(floats); }
  [[nodiscard]] HostBuffer allocate_on_host(Index bytes) override {
    return own_.allocate_on_host(bytes);
  }
  void transfer(const Transfer& what) override { own_.transfer(what); }
  void finish() override { own_.finish(); }
  [[nodiscard]] std::unique_ptr<ImageFilter> image_filter(
      Size3 box, std::span<const float> response) override {
    return own_.image_filter(box, response);
  }
  [[nodiscard]] FdkNeeds fdk_needs(const FdkJob& job) const override { return own_.fdk_needs(job); }
  [[nodiscard]] std::unique_ptr<RowFilter> row_filter(const FdkContext& context) override {
    return own_.row_filter(context);
  }
  [[nodiscard]] std::unique_ptr<Backprojector> backprojector(const FdkContext& context) override {
    return own_.backprojector(context);
  }
  void project(const Projection& part, const float* volume, float* views) override {
    own_.project(part, volume, views);
  }
  void project_back(const Projection& part, const float* views, float* volume) override {
    own_.project_back(part, views, volume);
  }
  void median(const Layers& layers, int side, const float* in, float* out) override {
    own_.median(layers, side, in, out);
  }

 private:
  static constexpr Index copied_at_once = Index{1} << 15;

  Queue& own_;
  const Ring& ring_;
};

}  // namespace conebeam::cluster
