#include "device/host_queue.hpp"

#include <tbb/enumerable_thread_specific.h>
#include <tbb/parallel_for.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <vector>

namespace conebeam {

Memory HostQueue::allocate(Index floats) {
  return {new float[floats], std::default_delete<float[]>()};
}

HostBuffer HostQueue::allocate_on_host(Index bytes) {
  return {new std::byte[bytes], std::default_delete<std::byte[]>()};
}

void HostQueue::transfer(const Transfer& what) {
  for (Index k = 0; k < what.pieces; ++k) {
    std::memcpy(static_cast<std::byte*>(what.to) + k * what.bytes,
                static_cast<const std::byte*>(what.from) + k * what.stride, what.bytes);
  }
}

void HostQueue::copy(const float* from, Index count, float* to) {
  std::memmove(to, from, count * sizeof(float));
}

double HostQueue::for_each(Size3 box, const ElementKernel& kernel) {
  return for_lines(box, {0, box[1] * box[2]}, kernel);
}

double HostQueue::for_lines(Size3 box, Range lines, const ElementKernel& kernel) {
  // The pieces do not depend on the number of threads, so a sum rounds the same way in every run.
  const Index piece_lines = divide_up(Index{1} << 12, box[0]);
  std::vector<double> sums(divide_up(lines.size(), piece_lines));
  tbb::parallel_for(Index{0}, std::ssize(sums), [&](Index piece) {
    const Range own = piece_of(lines, piece_lines, piece);
    sums[piece] = kernel.on_host(kernel.arguments, box, own);
  });
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

void HostQueue::tally(const Selection& selection, const HistogramBins& bin_of,
                      std::span<Index> counts) {
  tbb::enumerable_thread_specific<std::vector<Index>> shares(counts.size());
  tbb::parallel_for(tbb::blocked_range<Index>(0, selection.count, 1 << 16), [&](const auto& some) {
    std::vector<Index>& own = shares.local();
    for (Index k = some.begin(); k < some.end(); ++k) {
      if (const int bin = selection.has(k) ? bin_of(selection[k]) : -1; bin >= 0) ++own[bin];
    }
  });
  for (const auto& share : shares)
    std::ranges::transform(counts, share, counts.begin(), std::plus());
}

std::vector<double> HostQueue::joint_histogram(const JointSamples& samples) {
  constexpr Index length = Index{1} << 14;
  std::vector<std::vector<double>> parts(divide_up(samples.count, length));
  tbb::parallel_for(Index{0}, std::ssize(parts), [&](Index piece) {
    std::vector<double>& own = parts[piece];
    own.resize(samples.entries());
    const Range some = piece_of({0, samples.count}, length, piece);
    for (Index k = some.begin; k < some.end; ++k) {
      float fraction = 0;
      const int entry = samples.locate(k, fraction);
      if (entry < 0) continue;
      float weights[4];
      cubic_weights(fraction, weights);
      for (int i = 0; i < 4; ++i) own[entry + i] += weights[i];
    }
  });
  std::vector<double> joint(samples.entries());
  for (const auto& part : parts) std::ranges::transform(joint, part, joint.begin(), std::plus());
  return joint;
}

}  // namespace conebeam
