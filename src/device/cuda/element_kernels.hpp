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

/// The blocks that a launch over a box has. Each block writes its own partial sum, so a total does
/// not depend on the order in which blocks finish.
inline int element_blocks(Size3 box) {
  const Index pieces = divide_up(box[0], piece_length) * box[1] * box[2];
  return int(std::min<Index>(divide_up(pieces, element_warps), 4096));
}

/// Launches one kernel. If the kernel returns values, `sums` is an array on the card with an entry
/// for each block.
using Launcher = void (*)(const void* arguments, Size3 box, double* sums, cudaStream_t stream);

/// The launchers by ElementKernel::name. The table is filled when the module loads.
inline std::map<std::string_view, Launcher>& launchers() {
  static std::map<std::string_view, Launcher> table;
  return table;
}

}  // namespace conebeam::cuda
