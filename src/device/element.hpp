#pragma once

// Element kernels: work that is the same for each element of a box, written once for every device.
//
// A kernel is a struct of plain values and pointers whose CONEBEAM_HOST_DEVICE operator() takes an
// Element, and returns either nothing or a number to be summed. It lives beside the algorithm that
// uses it, in a file NAME_kernels.hpp that ends with `using NAME_list = KernelList<...>`. The build
// compiles every such list for CUDA.

#include <atomic>
#include <string_view>
#include <type_traits>
#include <typeinfo>

#include "conebeam/types.hpp"
#include "device/host_device.hpp"

namespace conebeam {

/// One element of a box. Elements are processed concurrently and in any order, so a kernel must not
/// read what it writes for another element.
struct Element {
  int x, y, z;
  Index at;  ///< The element's index in an array of the whole box.
};

template <class... Kernels>
struct KernelList {};

template <class Kernel>
inline constexpr bool returns_sum = !std::is_void_v<std::invoke_result_t<Kernel, Element>>;

/// The 64-bit integer type that CUDA's atomicAdd() takes.
using Count = unsigned long long;

CONEBEAM_HOST_DEVICE inline void add_atomically(Count& total, Count more) {
#ifdef __CUDA_ARCH__
  atomicAdd(&total, more);
#else
  std::atomic_ref(total).fetch_add(more, std::memory_order_relaxed);
#endif
}

/// A type-erased reference to an element kernel, which is what Queue::for_each() takes.
struct ElementKernel {
  /// Runs the kernel on the host over some lines of a box. Line (y, z) has the number
  /// z · height + y.
  using Loop = double (*)(const void* arguments, Size3 box, Range lines);

  template <class Kernel>
    requires std::is_invocable_v<Kernel, Element> && std::is_trivially_copyable_v<Kernel>
  ElementKernel(const Kernel& kernel)
      : name(typeid(Kernel).name()),
        arguments(&kernel),
        bytes(sizeof(Kernel)),
        sums(returns_sum<Kernel>),
        on_host(loop<Kernel, false>),
        on_reference(loop<Kernel, requires { kernel.in_double(Element{}); }>) {}

  std::string_view name;  ///< A card looks up its own copy of the kernel by this name.
  const void* arguments;
  Index bytes;
  bool sums;
  Loop on_host;
  /// For the reference device. It calls the kernel's in_double(), if there is one.
  Loop on_reference;

 private:
  template <class Kernel, bool precise>
  static double loop(const void* arguments, Size3 box, Range lines) {
    const Kernel kernel = *static_cast<const Kernel*>(arguments);
    double sum = 0;
    for (Index line = lines.begin; line < lines.end; ++line) {
      const auto y = int(line % box[1]);
      const auto z = int(line / box[1]);
      for (int x = 0; x < box[0]; ++x) {
        const Element element{x, y, z, line * box[0] + x};
        if constexpr (precise) {
          kernel.in_double(element);
        } else if constexpr (returns_sum<Kernel>) {
          sum += kernel(element);
        } else {
          kernel(element);
        }
      }
    }
    return sum;
  }
};

}  // namespace conebeam
