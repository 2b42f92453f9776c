#include "conebeam/smoothing.hpp"

#include <fmt/format.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <mutex>
#include <numeric>

#include "conebeam/error.hpp"
#include "volume/operation.hpp"
#include "volume/taps.hpp"

namespace conebeam {
namespace smoothing {

/// A Smoothing, checked and made ready for one grid.
class Window {
 public:
  Window(const Smoothing& how, const Grid& grid) {
    if (int(how.mean.has_value()) + int(how.median.has_value()) + int(how.gaussian.has_value()) !=
        1) {
      throw InputError("give exactly one of --mean, --median and --gaussian");
    }
    if (how.gaussian) taps_ = gaussian_taps(*how.gaussian, grid, "--gaussian");
    if (how.median && how.median != 3 && how.median != 5) {
      throw InputError(fmt::format("--median must be 3 or 5, not {}", *how.median));
    }
    side_ = int(how.median.value_or(0));
    for (int a = 0; a < 3 && how.mean; ++a) {
      const Index window = (*how.mean)[a];
      if (window < 1 || window % 2 == 0 || window / 2 > widest_reach) {
        throw InputError(fmt::format(
            "--mean must be odd, so that the window has a middle, and from 1 to {}, not {}",
            2 * widest_reach + 1, window));
      }
      taps_[a].radius = int(window / 2);
    }
  }

  [[nodiscard]] bool is_median() const { return side_ > 0; }
  [[nodiscard]] Index halo() const { return is_median() ? side_ / 2 : taps_[2].radius; }
  [[nodiscard]] double effort() const { return side_ == 5 ? 32 : side_ == 3 ? 2 : 1; }

  /// Returns whether all voxels were finite.
  bool apply(Queue& queue, const Layers& layers, const float* in, float* out) const {
    if (!is_median()) return queue.convolve(layers, taps_, in, out);
    if (queue.measure({in, layers.held.size() * layers.slice()}).non_finite > 0) return false;
    queue.median(layers, side_, in, out);
    return true;
  }

  /// The slices that a sink smooths together.
  [[nodiscard]] Index block() const { return std::max<Index>(8, 2 * halo()); }

 private:
  Convolution taps_;
  int side_ = 0;
};

}  // namespace smoothing

Convolution gaussian_taps(Vec3 sigma, const Grid& grid, const char* option) {
  Convolution taps;
  for (int a = 0; a < 3; ++a) {
    const double voxels = sigma[a] / grid.voxel[a];
    if (!(voxels >= 0 && 4 * voxels <= widest_reach)) {
      throw InputError(fmt::format("{} must be from 0 to {:.4g} mm for voxels of {:.4g} mm, not {}",
                                   option, widest_reach * grid.voxel[a] / 4, grid.voxel[a],
                                   sigma[a]));
    }
    taps[a].radius = int(std::floor(4 * voxels + 0.5));
    std::vector<double> bell(taps[a].count(), 1);
    for (int k = 1; k <= taps[a].radius; ++k) {
      bell[taps[a].radius - k] = bell[taps[a].radius + k] =
          std::exp(-0.5 * k * k / (voxels * voxels));
    }
    const double sum = std::accumulate(bell.begin(), bell.end(), 0.0);
    for (const double height : bell) taps[a].weights.push_back(float(height / sum));
  }
  return taps;
}

void smooth(const VolumeSource& in, const VolumeTarget& out, const Smoothing& how,
            const Processor& processor) {
  const smoothing::Window window(how, in.grid());
  const bool linear = !window.is_median();
  const WorkKind work{linear ? "convolutions" : "medians", true, linear};
  const VolumeOperation operation(processor, {work, {&in}, {&out}, linear});
  operation.stream({window.halo(), window.effort(), linear}, [&](const Slab& slab) {
    if (!window.apply(slab.queue, slab.layers, slab.inputs[0], slab.outputs[0]))
      refuse_non_finite(in);
  });
}

Volume smooth(const Volume& volume, const Smoothing& how, const Processor& processor) {
  Volume result{volume.grid, std::vector<float>(volume.voxels.size())};
  smooth(volume, result.voxels, how, processor);
  return result;
}

struct SmoothingSink::State {
  VolumeSink& next;
  Grid grid;
  smoothing::Window window;
  Range wanted;
  std::vector<std::vector<float>> slices;
  std::vector<Index> missing;  ///< For each block, how many slices it still waits for.
  std::vector<int> users;      ///< For each slice, how many blocks still need it.
  std::mutex mutex;

  [[nodiscard]] Layers layers_of(Index block) const {
    const Range own = piece_of(wanted, window.block(), block);
    const Range held =
        overlap({own.begin - window.halo(), own.end + window.halo()}, {0, grid.size[2]});
    return {int(grid.size[0]), int(grid.size[1]), int(grid.size[2]), held, own};
  }

  void release(const Layers& layers) {
    const Index slice = layers.slice();
    const auto cpu = make_cpu_device();
    const auto queue = cpu->queue(nullptr);
    const Memory in = queue->allocate(layers.held.size() * slice);
    for (Index z = layers.held.begin; z < layers.held.end; ++z) {
      std::ranges::copy(slices[z], &in[(z - layers.held.begin) * slice]);
      if (--users[z] == 0) slices[z] = std::vector<float>();
    }
    const Memory out = queue->allocate(layers.wanted.size() * slice);
    if (!window.apply(*queue, layers, in.get(), out.get())) {
      throw InputError("a voxel to be smoothed is NaN or infinite");
    }
    tbb::parallel_for(Index{0}, layers.wanted.size(), [&](Index k) {
      next.write(layers.wanted.begin + k, {&out[k * slice], std::size_t(slice)});
    });
  }
};

SmoothingSink::SmoothingSink(VolumeSink& next, const Grid& grid, const Smoothing& how,
                             std::optional<Range> wanted)
    : state_(new State{next, grid, {how, grid}, wanted.value_or(Range{0, grid.size[2]})}) {
  State& state = *state_;
  state.slices.resize(grid.size[2]);
  state.users.resize(grid.size[2]);
  for (Index block = 0; block * state.window.block() < state.wanted.size(); ++block) {
    const Range held = state.layers_of(block).held;
    state.missing.push_back(held.size());
    for (Index z = held.begin; z < held.end; ++z) ++state.users[z];
  }
}

SmoothingSink::~SmoothingSink() = default;

Range SmoothingSink::needs(const Grid& grid, const Smoothing& how, Range wanted) {
  const Index halo = smoothing::Window(how, grid).halo();
  return overlap({wanted.begin - halo, wanted.end + halo}, {0, grid.size[2]});
}

Index SmoothingSink::bytes(const Grid& grid, const Smoothing& how) {
  const smoothing::Window window(how, grid);
  const Index slices = std::min(3 * window.block() + 4 * window.halo(), 3 * grid.size[2]);
  return slices * grid.slice_voxels() * Index{sizeof(float)};
}

void SmoothingSink::write(Index z, std::span<const float> slice) {
  State& state = *state_;
  if (z < 0 || z >= state.grid.size[2] || std::ssize(slice) != state.grid.slice_voxels()) {
    throw InputError("the slice does not fit the smoothing's grid");
  }
  // Smoothing only one block at a time bounds the memory.
  const std::scoped_lock lock(state.mutex);
  if (state.users[z] == 0) return;
  state.slices[z].assign(slice.begin(), slice.end());
  const Index reach = state.window.halo();
  const Index first = std::max<Index>(z - reach - state.wanted.begin, 0) / state.window.block();
  for (Index block = first; block < std::ssize(state.missing); ++block) {
    const Layers layers = state.layers_of(block);
    if (z < layers.held.begin) break;
    if (z >= layers.held.end || --state.missing[block] > 0) continue;
    // A separate TBB arena keeps this thread from picking up another write() while it holds the
    // lock, which would deadlock.
    tbb::task_arena(tbb::this_task_arena::max_concurrency()).execute([&] {
      state.release(layers);
    });
  }
}

}  // namespace conebeam
