#include "device/cpu/kernels.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <type_traits>
#include <utility>

#include "device/cpu/helical_tile.hpp"
#include "device/cpu/layer_view.hpp"
#include "device/cpu/targets.hpp"
#include "device/host_rows.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// This header must follow highway.h.
#include <hwy/contrib/math/math-inl.h>

#include "device/cpu/fft-inl.hpp"
#include "device/cpu/vectors-inl.hpp"

// These build on the above.
#include "device/cpu/lanes-inl.hpp"
#include "device/cpu/lattice-inl.hpp"

// These build on all of the above.
#include "device/cpu/filter-inl.hpp"
#include "device/cpu/general-inl.hpp"
#include "device/cpu/joseph-inl.hpp"
#include "device/cpu/slabs-inl.hpp"
#include "device/cpu/transpose-inl.hpp"

// Without SIMD instructions, a gather is a plain load, so the kernels for runs gain nothing.
#undef CONEBEAM_HAS_RUNS
#define CONEBEAM_HAS_RUNS (HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128)
#if CONEBEAM_HAS_RUNS
#include "device/cpu/groups-inl.hpp"
#include "device/cpu/knots-inl.hpp"
#include "device/cpu/patches-inl.hpp"
#include "device/cpu/runs-inl.hpp"
#include "device/cpu/windows-inl.hpp"
#endif

// This file chooses among the kernels.
#include "device/cpu/layers-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace conebeam::cpu::HWY_NAMESPACE {

Target describe(std::string_view name) {
  return {name,
          CONEBEAM_HAS_RUNS ? 2 * lanes : 0,
          filter,
          backproject,
          backproject_helix,
          project,
          project_back,
          convolve_lines,
          median,
          moments_of,
          transpose<false>};
}

}  // namespace conebeam::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace conebeam::cpu {

std::vector<Target> supported_targets() {
  // Highway's own dispatch makes one choice for the whole process, whereas each job may choose its
  // own instruction set.
  std::vector<Target> targets;
  const auto offer = [&](std::int64_t target, std::string_view name,
                         Target (*describe)(std::string_view)) {
    if (describe && (hwy::SupportedTargets() & target)) targets.push_back(describe(name));
  };
  offer(HWY_AVX3, "avx512", HWY_CHOOSE_AVX3(describe));
  offer(HWY_AVX2, "avx2", HWY_CHOOSE_AVX2(describe));
  offer(HWY_SSE4, "sse4", HWY_CHOOSE_SSE4(describe));
  offer(HWY_NEON, "neon", HWY_CHOOSE_NEON(describe));
  offer(HWY_EMU128 | HWY_SCALAR, "scalar", HWY_CHOOSE_FALLBACK(describe));
  return targets;
}

}  // namespace conebeam::cpu
#endif
