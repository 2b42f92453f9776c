#include "device/cpu/planar_kernels.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include "device/cpu/kernels.hpp"
#include "device/cpu/local_view.hpp"
#include "device/cpu/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/planar_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "device/cpu/vectors-inl.hpp"

// These build on the above.
#include "device/cpu/cells-inl.hpp"
#include "device/cpu/transpose-inl.hpp"

// These build on all of the above.
#include "device/cpu/planar_fdk-inl.hpp"
#include "device/cpu/planar_joseph-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace conebeam::cpu::HWY_NAMESPACE {

PlanarKernels describe_planar() {
  return {lanes,          Index{most_vectors} * lanes, resample,         backproject_planar,
          project_planar, project_back_planar,         transpose<false>, transpose<true>};
}

}  // namespace conebeam::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace conebeam::cpu {

PlanarKernels planar_kernels(std::string_view target) {
  PlanarKernels (*describe)() = HWY_CHOOSE_FALLBACK(describe_planar);
  if (target == "avx512") describe = HWY_CHOOSE_AVX3(describe_planar);
  if (target == "avx2") describe = HWY_CHOOSE_AVX2(describe_planar);
  if (target == "sse4") describe = HWY_CHOOSE_SSE4(describe_planar);
  if (target == "neon") describe = HWY_CHOOSE_NEON(describe_planar);
  return describe();
}

}  // namespace conebeam::cpu
#endif
