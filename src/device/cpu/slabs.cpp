// Shares the work on slabs among threads. A convolution copies a bundle of lines into a buffer in
// which they lie side by side, so one kernel serves all three axes and needs no second volume.

#include <tbb/enumerable_thread_specific.h>
#include <tbb/parallel_for.h>

#include <algorithm>
#include <atomic>

#include "device/cpu/cpu_queue.hpp"
#include "support/cancel.hpp"

namespace conebeam::cpu {
namespace {

/// Neighbouring lines of a volume along y or z.
struct Lines {
  Index count;
  Index step;  ///< The stride along a line, in floats.
  int size;    ///< The volume's size along the lines' axis.
  Range held;
  Range wanted;
};

class LineConvolver {
 public:
  LineConvolver(const Target& target, Index longest, Index widest)
      : target_(target),
        padded_(allocate_floats((longest + widest) * bundle_lines)),
        result_(allocate_floats(longest * bundle_lines)) {
    std::fill_n(padded_.get(), (longest + widest) * bundle_lines, 0.0F);
  }

  /// `out` may be `in`, if the whole length of the lines is wanted.
  void convolve(const Taps& taps, const Lines& lines, const float* in, float* out) {
    const Index length = lines.wanted.size();
    for_each_piece({0, lines.count}, bundle_lines, [&](Range some) {
      for (Index k = 0; k < length + 2 * taps.radius; ++k) {
        const Index place = reflect(int(lines.wanted.begin + k - taps.radius), lines.size);
        std::copy_n(in + some.begin + (place - lines.held.begin) * lines.step, some.size(),
                    &padded_[k * bundle_lines]);
      }
      target_.convolve_lines(taps, padded_.get(), length, result_.get());
      for (Index k = 0; k < length; ++k) {
        std::copy_n(&result_[k * bundle_lines], some.size(), out + some.begin + k * lines.step);
      }
    });
  }

  /// The same along x, where a bundle is transposed on its way in and out.
  void convolve_rows(const Taps& taps, int width, Index rows, float* slice) {
    float* const middle = &padded_[taps.radius * bundle_lines];
    for_each_piece({0, rows}, bundle_lines, [&](Range some) {
      target_.transpose(slice + some.begin * width, width, some.size(), width, middle,
                        bundle_lines);
      for (int k = 1; k <= taps.radius; ++k) {
        for (const int x : {-k, width - 1 + k}) {
          std::copy_n(middle + Index{reflect(x, width)} * bundle_lines, bundle_lines,
                      middle + Index{x} * bundle_lines);
        }
      }
      target_.convolve_lines(taps, padded_.get(), width, result_.get());
      target_.transpose(result_.get(), bundle_lines, width, some.size(), slice + some.begin * width,
                        width);
    });
  }

 private:
  Target target_;
  Buffer padded_;
  Buffer result_;
};

}  // namespace

bool CpuQueue::convolve(const Layers& layers, const Convolution& taps, const float* in,
                        float* out) {
  const Index longest = std::ranges::max(layers.box());
  const Index widest = std::ranges::max(taps, {}, &Taps::radius).count();
  tbb::enumerable_thread_specific<LineConvolver> convolvers(target_, longest, widest);
  const Range columns{0, layers.slice()};
  constexpr Index task_columns = 16 * Index{bundle_lines};
  tbb::parallel_for(Index{0}, divide_up(columns.size(), task_columns), [&](Index task) {
    check_cancelled();
    const Range own = piece_of(columns, task_columns, task);
    convolvers.local().convolve(
        taps[2], {own.size(), layers.slice(), layers.depth, layers.held, layers.wanted},
        in + own.begin, out + own.begin);
  });
  std::atomic<bool> finite = true;
  tbb::parallel_for(Index{0}, layers.wanted.size(), [&](Index z) {
    check_cancelled();
    float* slice = out + z * layers.slice();
    const Range rows{0, layers.height};
    LineConvolver& convolver = convolvers.local();
    if (taps[1].radius > 0) {
      convolver.convolve(taps[1], {layers.width, layers.width, layers.height, rows, rows}, slice,
                         slice);
    }
    if (taps[0].radius > 0) convolver.convolve_rows(taps[0], layers.width, layers.height, slice);
    int any_non_finite = 0;
    for (Index k = 0; k < layers.slice(); ++k)
      any_non_finite |= int(slice[k] - slice[k] != 0);  // NOLINT(misc-redundant-expression)
    if (any_non_finite != 0) finite = false;
  });
  return finite;
}

void CpuQueue::median(const Layers& layers, int side, const float* in, float* out) {
  const int radius = side / 2;
  const Index pitch = layers.width + side + bundle_lines;
  tbb::enumerable_thread_specific<std::vector<float>> buffers(side * side * pitch);
  tbb::parallel_for(Index{0}, layers.height * layers.wanted.size(), [&](Index line) {
    const auto y = int(line % layers.height);
    const auto z = int(layers.wanted.begin + line / layers.height);
    float* const lines = buffers.local().data();
    for (int k = 0; k < side * side; ++k) {
      const float* from = in + layers.line(y + k % side - radius, z + k / side - radius);
      float* to = lines + k * pitch + radius;
      std::copy_n(from, layers.width, to);
      for (int step = 1; step <= radius; ++step) {
        for (const int x : {-step, layers.width - 1 + step}) to[x] = from[reflect(x, layers.width)];
      }
    }
    target_.median(side, lines, pitch, layers.width, out + line * layers.width);
  });
}

Moments CpuQueue::measure(const Selection& selection) {
  // The pieces do not depend on the number of threads, so the result rounds the same way in every
  // run.
  constexpr Index length = Index{1} << 15;
  std::vector<Moments> parts(divide_up(selection.count, length));
  tbb::parallel_for(Index{0}, std::ssize(parts), [&](Index piece) {
    const Range own = piece_of({0, selection.count}, length, piece);
    if (selection.is_plain()) {
      parts[piece] = target_.moments_of(selection.values + own.begin, own.size());
      if (std::isfinite(parts[piece].sum)) return;
    }
    std::vector<float> finite;
    Index others = 0;
    for (Index k = own.begin; k < own.end; ++k) {
      if (!selection.has(k)) continue;
      std::isfinite(selection[k]) ? finite.push_back(selection[k]) : void(++others);
    }
    parts[piece] = target_.moments_of(finite.data(), std::ssize(finite));
    parts[piece].non_finite = others;
  });
  Moments all;
  for (const Moments& part : parts) all += part;
  return all;
}

}  // namespace conebeam::cpu
