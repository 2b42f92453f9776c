#pragma once

#include "device/arithmetic_kernels.hpp"
#include "device/queue.hpp"

namespace conebeam {

/// Vector arithmetic on a device's arrays of one shape, as the solvers and optimisers need it.
class Space {
 public:
  Space(Queue& queue, Size3 box) : queue_(queue), box_(box) {}

  [[nodiscard]] Index size() const { return box_[0] * box_[1] * box_[2]; }

  [[nodiscard]] Memory make(float value = 0) const {
    Memory array = queue_.allocate(size());
    each(kernels::Fill{array.get(), value});
    return array;
  }

  double each(const ElementKernel& kernel) const { return queue_.for_each(box_, kernel); }
  [[nodiscard]] double dot(const float* a, const float* b) const {
    return each(kernels::Dot{a, b});
  }
  [[nodiscard]] double square(const float* a) const { return dot(a, a); }

  /// out = max(a x + b y, floor)
  void combine(float* out, double a, const float* x, double b, const float* y,
               float floor = -INFINITY) const {
    each(kernels::Combine{out, float(a), x, float(b), y, floor});
  }

  void assign(float* out, const float* x, float floor = -INFINITY) const {
    combine(out, 1, x, 0, x, floor);
  }

 private:
  Queue& queue_;
  Size3 box_;
};

}  // namespace conebeam
