#pragma once

// The table in which a card looks up its own copy of an element kernel.

#include <cuda_runtime.h>

#include <map>
#include <string_view>

#include "device/element.hpp"
#include "support/pieces.hpp"

namespace conebeam::cuda {

inline constexpr int element_warps = 8;

/// Lines are cut into pieces of this many elements, and each warp takes whole pieces.
inline constexpr int piece_length = 128;

/// Each block leaves a partial sum, so that a total does not depend on the order in which they end.
inline int element_blocks(Size3 box) {
  const Index pieces = divide_up(box[0], piece_length) * box[1] * box[2];
  return int(std::min<Index>(divide_up(pieces, element_warps), 4096));
}

/// `sums` has room on the card for each block, if the kernel gives any.
using Launcher = void (*)(const void* arguments, Size3 box, double* sums, cudaStream_t stream);

/// By ElementKernel::name. It is filled as the module loads.
inline std::map<std::string_view, Launcher>& launchers() {
  static std::map<std::string_view, Launcher> table;
  return table;
}

}  // namespace conebeam::cuda
