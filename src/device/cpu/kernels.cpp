#include "device/cpu/kernels.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <utility>

#include "device/cpu/local_view.hpp"
#include "device/cpu/targets.hpp"
#include "device/host_rows.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "device/cpu/fft-inl.hpp"
#include "device/cpu/vectors-inl.hpp"

// These build on the above.
#include "device/cpu/filter-inl.hpp"
#include "device/cpu/general-inl.hpp"
#include "device/cpu/joseph-inl.hpp"
#include "device/cpu/slabs-inl.hpp"
#include "device/cpu/tilted-inl.hpp"
#include "device/cpu/upright-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace conebeam::cpu::HWY_NAMESPACE {

/// Sums a tile a few slices at a time, so that the volume is touched once for the whole batch.
template <class Layer, class... Shape>
HWY_NOINLINE void sum_layers(const Views& views, const Box& tile, float* sums, Shape... shape) {
  static_assert(sizeof(Layer) + sizeof(Pillars) < kernel_stack_bytes);
  const Index count = std::ssize(views.matrices);
  const Pillars places(tile);
  for (Box box = tile; !box[2].empty(); box[2] = {box[2].end, tile[2].end}) {
    Layer layer(shape..., box[2].size());
    box[2].end = box[2].begin + layer.slices();

    LocalView next = localise(views, 0, box);
    for (Index index = 1; index <= count; ++index) {
      const LocalView view = std::exchange(next, localise(views, index % count, box));
      layer.add(views.batch, places, view, Footprint(views.batch, next, box));
    }

    for (int z = 0; z < layer.slices(); ++z, sums += pillars) {
      const float* slice = layer.slice(z);
      for (int p = 0; p < pillars; ++p) sums[p] += slice[p * Layer::stride];
    }
  }
}

/// Takes wide windows if they lengthen the runs by more than they cost, relative to narrow ones.
template <template <class> class Layer>
void sum_runs(const Views& views, const Box& tile, float* sums, double wide_cost) {
  const PixelStep step = largest_pixel_step(views.matrices, tile);
  const int narrow = run_length(step.rows, NarrowWindow::rows, lanes);
  const int wide = run_length(step.rows, WideWindow::rows, lanes);
  if (wide > wide_cost * narrow)
    return sum_layers<Layer<WideWindow>>(views, tile, sums, wide, step);
  sum_layers<Layer<NarrowWindow>>(views, tile, sums, narrow, step);
}

/// Without real vectors, a gather is a plain load and windows gain nothing.
constexpr bool has_windows = HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128;

void backproject(Path path, const Views& views, const Box& tile, float* sums) {
  if constexpr (has_windows) {
    constexpr bool pairs = HWY_TARGET == HWY_AVX3;  // Two vectors permute in one instruction.
    if (path == Path::upright) return sum_runs<UprightLayer>(views, tile, sums, pairs ? 1.35 : 1.6);
    if (path == Path::tilted) return sum_runs<TiltedLayer>(views, tile, sums, pairs ? 1.1 : 1.6);
  }
  sum_layers<GeneralLayer>(views, tile, sums);
}

Target describe(std::string_view name) {
  return {name,           has_windows ? WideWindow::rows : 0,
          filter,         backproject,
          project,        project_back,
          convolve_lines, median,
          moments_of,     transpose};
}

}  // namespace conebeam::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace conebeam::cpu {

std::vector<Target> supported_targets() {
  // Highway's own dispatch is one choice for the whole process, whereas each job makes its own.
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
