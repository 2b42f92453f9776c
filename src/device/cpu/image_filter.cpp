// A 2D convolution, as three passes of transforms: forward down the columns, a convolution along
// each row of that, and back up the columns.

#include <tbb/enumerable_thread_specific.h>
#include <tbb/parallel_for.h>

#include <array>
#include <bit>

#include "device/cpu/cpu_queue.hpp"
#include "device/cpu/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/image_filter.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "device/cpu/fft-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace conebeam::cpu::HWY_NAMESPACE {

/// The columns or rows that are transformed side by side.
constexpr Index strip = Fft::rows / 2;

using Roots = std::span<const std::complex<float>>;

/// Transforms `count` neighbouring columns of an image in place. Its rows are `pitch` floats apart.
void transform_columns(Roots roots, bool inverse, Index count, Index pitch, float* image,
                       float* signal) {
  for (; count > 0; count -= strip, image += 2 * strip) {
    const auto read = [=](Index row, Fft::Complex& value) HWY_ATTR {
      hn::LoadInterleaved2(Fft::d, image + row * pitch, value.re, value.im);
    };
    const auto write = [=](Index row, const Fft::Complex& value) HWY_ATTR {
      hn::StoreInterleaved2(value.re, value.im, Fft::d, image + row * pitch);
    };
    if (inverse) {
      Fft(roots).inverse(signal, read);
      for (Index y = 0; y < std::ssize(roots); ++y) write(y, Fft::load(signal + y * Fft::rows));
    } else {
      for (Index y = 0; y < std::ssize(roots); ++y) {
        Fft::Complex value;
        read(y, value);
        Fft::store(value, signal + y * Fft::rows);
      }
      Fft(roots).forward(signal, write);
    }
  }
}

/// Convolves `count` neighbouring rows in place. `response` starts at the first row's frequency,
/// and has `height` values for each frequency along the rows.
void convolve_rows(Roots roots, const float* response, Index height, Index count, float* image,
                   float* signal) {
  const Index width = std::ssize(roots);
  const auto for_each_value = [&](const auto& visit) {
    for (Index x = 0; x < width; ++x) {
      for (Index k = 0; k < strip; ++k) {
        visit(image[2 * (k * width + x)], signal[x * Fft::rows + k]);
        visit(image[2 * (k * width + x) + 1], signal[x * Fft::rows + strip + k]);
      }
    }
  };
  for (; count > 0; count -= strip, image += 2 * strip * width, response += strip) {
    for_each_value([](float& pixel, float& slot) { slot = pixel; });
    Fft(roots).convolve(signal, [=](Index frequency) HWY_ATTR {
      return hn::LoadU(Fft::d, response + frequency * height);
    });
    for_each_value([](float& pixel, float& slot) { pixel = slot; });
  }
}

}  // namespace conebeam::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace conebeam::cpu {
namespace {

HWY_EXPORT(transform_columns);
HWY_EXPORT(convolve_rows);

class CpuImageFilter final : public ImageFilter {
 public:
  CpuImageFilter(Size3 box, std::span<const float> response)
      : box_(box),
        response_(response.begin(), response.end()),
        row_roots_(roots_of_unity(box[0])),
        column_roots_(roots_of_unity(box[1])),
        signals_([box] { return allocate_floats(filter_rows * std::max(box[0], box[1])); }) {}

  void apply(float* images) override {
    const auto columns = [&](bool inverse) {
      for_each_strip(images, box_[0], [&](float* image, Index x, float* signal) {
        HWY_DYNAMIC_DISPATCH(transform_columns)
        (column_roots_, inverse, lines, 2 * box_[0], image + 2 * x, signal);
      });
    };
    columns(false);
    for_each_strip(images, box_[1], [&](float* image, Index y, float* signal) {
      HWY_DYNAMIC_DISPATCH(convolve_rows)
      (row_roots_, &response_[y], box_[1], lines, image + 2 * y * box_[0], signal);
    });
    columns(true);
  }

 private:
  /// The lines of a strip, which fill the widest vectors. Every side is a multiple of it.
  static constexpr Index lines = filter_rows / 2;

  /// Calls work(image, the strip's first line, scratch) for all strips of all images, on all cores.
  template <class Work>
  void for_each_strip(float* images, Index side, const Work& work) {
    const Index strips = side / lines;
    tbb::parallel_for(Index{0}, strips * box_[2], [&](Index k) {
      work(images + k / strips * 2 * box_[0] * box_[1], k % strips * lines, signals_.local().get());
    });
  }

  Size3 box_;
  std::vector<float> response_;
  std::vector<std::complex<float>> row_roots_;
  std::vector<std::complex<float>> column_roots_;
  tbb::enumerable_thread_specific<Buffer> signals_;
};

}  // namespace

std::unique_ptr<ImageFilter> CpuQueue::image_filter(Size3 box, std::span<const float> response) {
  return std::make_unique<CpuImageFilter>(box, response);
}

}  // namespace conebeam::cpu
#endif
