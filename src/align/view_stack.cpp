#include "align/view_stack.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "calibrate/sampling.hpp"

namespace conebeam::alignment {
namespace {

/// The Gaussian's standard deviation, in input or output pixels, whichever are larger. The centroid
/// of its samples then errs by under 0.002 of a pixel.
constexpr double smoothing = 0.65;

void add_to(std::span<float> sum, float weight, const float* values) {
  for (std::size_t k = 0; k < sum.size(); ++k) sum[k] += weight * values[k];
}

/// The Gaussian weights of a resampling along one axis. Output k is a weighted sum of taps()
/// inputs, starting at first(k).
class Kernels {
 public:
  Kernels(Index outputs, double scale, double shift) : all_alike_(scale == 1) {
    const double sigma = smoothing * std::max(scale, 1.0);
    taps_ = 2 * Index(std::ceil(4 * sigma));
    for (Index k = 0; k < (all_alike_ ? 1 : outputs); ++k) {
      const double centre = (double(k) + 0.5) * scale - 0.5 + shift;
      firsts_.push_back(Index(std::floor(centre)) + 1 - taps_ / 2);
      for (Index t = 0; t < taps_; ++t) {
        const double distance = (double(firsts_.back() + t) - centre) / sigma;
        weights_.push_back(float(std::exp(-0.5 * distance * distance)));
      }
      const auto own = std::span(weights_).last(taps_);
      const float sum = std::accumulate(own.begin(), own.end(), 0.0F);
      for (float& weight : own) weight /= sum;
    }
  }

  [[nodiscard]] Index taps() const { return taps_; }
  [[nodiscard]] Index first(Index k) const { return all_alike_ ? firsts_[0] + k : firsts_[k]; }
  [[nodiscard]] const float* weights(Index k) const {
    return &weights_[all_alike_ ? 0 : k * taps_];
  }

  /// Filters a line, which must reach as far as the taps do on both sides.
  void apply(const float* line, std::span<float> out) const {
    if (all_alike_) {  // The loop over the outputs then vectorises.
      std::ranges::fill(out, 0.0F);
      for (Index t = 0; t < taps_; ++t) add_to(out, weights_[t], line + firsts_[0] + t);
      return;
    }
    for (Index k = 0; k < std::ssize(out); ++k) {
      out[k] = std::inner_product(weights(k), weights(k) + taps_, line + first(k), 0.0F);
    }
  }

 private:
  bool all_alike_;
  Index taps_;
  std::vector<Index> firsts_;
  std::vector<float> weights_;
};

/// Resamples each of a stack of images.
void resize_all(std::span<const float> in, Detector from, std::span<float> out, Detector to,
                const Sampling& sampling) {
  tbb::parallel_for(Index{0}, std::ssize(in) / from.pixels(), [&](Index i) {
    resample(in.subspan(i * from.pixels(), from.pixels()), from,
             out.subspan(i * to.pixels(), to.pixels()), to, sampling);
  });
}

}  // namespace

void resample(std::span<const float> in, Detector from, std::span<float> out, Detector to,
              const Sampling& sampling) {
  const Kernels across(to.columns, sampling.scale[0], sampling.shift[0]);
  const Kernels down(to.rows, sampling.scale[1], sampling.shift[1]);
  const Index before = std::max<Index>(-across.first(0), 0);
  const Index end = std::max(across.first(to.columns - 1) + across.taps(), from.columns);
  std::vector<float> padded(before + end);
  const auto line = std::span(padded).subspan(before, from.columns);
  for (Index y = 0; y < to.rows; ++y) {
    std::ranges::fill(line, 0.0F);
    for (Index t = 0; t < down.taps(); ++t) {
      const Index row = std::clamp<Index>(down.first(y) + t, 0, from.rows - 1);
      add_to(line, down.weights(y)[t], &in[row * from.columns]);
    }
    std::fill_n(padded.begin(), before, line.front());
    std::fill(padded.begin() + before + from.columns, padded.end(), line.back());
    across.apply(line.data(), out.subspan(y * to.columns, to.columns));
  }
}

Geometry with_pixels(const Geometry& geometry, Detector size) {
  const auto [across, down] = resizing(geometry.detector(), size).scale;
  std::vector<View> views = geometry.views();
  for (View& view : views) {
    view.first_pixel = view.pixel(0.5 * (across - 1), 0.5 * (down - 1));
    view.column_step = across * view.column_step;
    view.row_step = down * view.row_step;
  }
  return {size, std::move(views)};
}

ViewStack read_reduced(const Scan& scan, Detector size, const CalibrationLimits& limits) {
  // Binning to a third of a reduced pixel causes little aliasing, and saves most of the logarithms.
  const Detector whole = scan.geometry.detector();
  const Detector bin{std::max<Index>(whole.columns / (3 * size.columns), 1),
                     std::max<Index>(whole.rows / (3 * size.rows), 1)};
  const Scan bins = binned(scan, bin.columns, bin.rows);
  const Detector from = bins.geometry.detector();
  const Sampling sampling = resizing(from, size);
  const Index count = scan.geometry.view_count();
  ViewStack views{with_pixels(bins.geometry, size),
                  {sampling.scale[0] * double(bin.columns), sampling.scale[1] * double(bin.rows)},
                  std::vector<float>(count * size.pixels())};

  // A batch of binned views takes no more memory than the result.
  const Index batch = std::max<Index>(count * size.pixels() / from.pixels(), 1);
  for (Index first = 0; first < count; first += batch) {
    std::vector<Index> some(std::min(batch, count - first));
    std::iota(some.begin(), some.end(), first);
    resize_all(calibration::read_line_integrals(bins, some, limits), from,
               std::span(views.pixels).subspan(first * size.pixels()), size, sampling);
  }
  if (!scan.exposure) return views;
  for (Index i = 0; i < std::ssize(scan.exposure->view_scale); ++i) {
    const float offset = std::log(scan.exposure->view_scale[i]);
    for (Index k = 0; k < size.pixels(); ++k) views.pixels[i * size.pixels() + k] += offset;
  }
  return views;
}

ViewStack reduced(const ViewStack& views, Detector size) {
  const Detector from = views.geometry.detector();
  const Sampling sampling = resizing(from, size);
  ViewStack result{with_pixels(views.geometry, size),
                   {views.scale[0] * sampling.scale[0], views.scale[1] * sampling.scale[1]},
                   std::vector<float>(views.geometry.view_count() * size.pixels())};
  resize_all(views.pixels, from, result.pixels, size, sampling);
  return result;
}

}  // namespace conebeam::alignment
