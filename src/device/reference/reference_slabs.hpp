#pragma once

// Convolutions, medians and moments, one voxel at a time, in double.

#include <algorithm>
#include <vector>

#include "device/host_queue.hpp"

namespace conebeam::reference {

/// Calls visit(x, y, z, the place in the output) for each wanted voxel.
template <class Visit>
void for_each_wanted(const Layers& layers, const Visit& visit) {
  Index at = 0;
  for (auto z = int(layers.wanted.begin); z < layers.wanted.end; ++z) {
    for (int y = 0; y < layers.height; ++y) {
      for (int x = 0; x < layers.width; ++x) visit(x, y, z, at++);
    }
  }
}

class SlabQueue : public HostQueue {
 public:
  bool convolve(const Layers& layers, const Convolution& taps, const float* in,
                float* out) override {
    std::vector<double> values(in, in + layers.held.size() * layers.slice());
    Layers from = layers;
    for (const int a : {2, 1, 0}) {
      std::vector<double> sums(layers.wanted.size() * layers.slice());
      for_each_wanted(layers, [&](int x, int y, int z, Index at) {
        for (int tap = 0; tap < taps[a].count(); ++tap) {
          int p[]{x, y, z};
          p[a] += tap - taps[a].radius;
          const double weight = taps[a].is_mean() ? 1.0 / taps[a].count() : taps[a].weights[tap];
          sums[at] += weight * values[from.line(p[1], p[2]) + reflect(p[0], layers.width)];
        }
      });
      values = std::move(sums);
      from.held = layers.wanted;
    }
    std::ranges::copy(values, out);
    return std::ranges::all_of(values, [](double value) { return std::isfinite(value); });
  }

  void median(const Layers& layers, int side, const float* in, float* out) override {
    std::vector<float> window(side * side * side);
    for_each_wanted(layers, [&](int x, int y, int z, Index at) {
      for (int k = 0; k < std::ssize(window); ++k) {
        const int r = side / 2;
        window[k] = in[layers.line(y + k / side % side - r, z + k / side / side - r) +
                       reflect(x + k % side - r, layers.width)];
      }
      std::ranges::sort(window);
      out[at] = window[window.size() / 2];
    });
  }

  Moments measure(const Selection& selection) override {
    Moments all;
    for (Index k = 0; k < selection.count; ++k) {
      const float value = selection[k];
      if (!selection.has(k)) continue;
      all +=
          std::isfinite(value) ? Moments{1, 0, value, 0, value, value} : Moments{.non_finite = 1};
    }
    return all;
  }

  double for_each(Size3 box, const ElementKernel& kernel) override {
    ElementKernel precise = kernel;
    precise.on_host = kernel.on_reference;
    return HostQueue::for_each(box, precise);
  }
};

}  // namespace conebeam::reference
