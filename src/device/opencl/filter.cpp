#include "device/opencl/filter.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

namespace conebeam::opencl {
namespace {

/// One pass of the transform. It splits each run of radix × stride points into `radix` runs of
/// `stride`.
struct Butterflies {
  cl_int radix;
  cl_int stride;
};

/// An odd radix comes first, so that every stride is a power of two.
std::vector<Butterflies> plan_passes(Index length) {
  std::vector<Butterflies> passes;
  auto stride = cl_int(length);
  for (const cl_int radix : {5, 3, 4, 2}) {
    while (stride % radix == 0) passes.push_back({radix, stride /= radix});
  }
  return passes;
}

cl_float2 root_of_unity(Index power, Index order) {
  const double angle = -2 * std::numbers::pi * double(power) / double(order);
  return {{float(std::cos(angle)), float(std::sin(angle))}};
}

/// A pass finds its twiddle factors at the indices from stride to radix × stride, which no other
/// pass uses. The roots of unity for the butterflies themselves follow at the end.
std::vector<cl_float2> twiddles_of(std::span<const Butterflies> passes, Index length) {
  std::vector<cl_float2> twiddles(length);
  for (const auto [radix, stride] : passes) {
    for (Index k = stride; k < radix * stride; ++k) {
      twiddles[k] = root_of_unity(k / stride * (k % stride), radix * stride);
    }
  }
  for (Index k = 0; k < root_count; ++k) twiddles.push_back(root_of_unity(k, root_count));
  return twiddles;
}

/// The response in the order in which the passes leave the spectrum.
std::vector<float> digit_reversed(std::span<const double> response,
                                  std::span<const Butterflies> passes) {
  std::vector<float> reversed(response.size());
  for (Index frequency = 0; frequency < std::ssize(response); ++frequency) {
    Index place = 0;
    Index digits = frequency;
    for (const auto [radix, stride] : passes) {
      place += digits % radix * stride;
      digits /= radix;
    }
    reversed[place] = float(response[frequency]);
  }
  return reversed;
}

Index signal_bytes(const FdkJob& job) { return std::ssize(job.response) * 2 * float_bytes; }

/// The number of signals to keep in global memory: enough to fill the device, as far as its cache
/// has room.
Index global_signals(const FdkJob& job, const Limits& limits) {
  constexpr Index cached_bytes = Index{32} << 20;
  return std::clamp<Index>(cached_bytes / signal_bytes(job), 1, 4 * limits.compute_units);
}

}  // namespace

bool BatchFilter::fits_local_memory(const FdkJob& job, const Limits& limits) {
  // Drivers keep a little local memory for themselves.
  return signal_bytes(job) + 1024 <= limits.local_bytes;
}

Index BatchFilter::fixed_bytes(const FdkJob& job, const Limits& limits) {
  const Index signals = fits_local_memory(job, limits) ? 0 : global_signals(job, limits);
  // The twiddles and the response take less than two signals and a page.
  return Index(job.weights.size() * (sizeof(RayWeights) + sizeof(ViewLight))) +
         (signals + 2) * signal_bytes(job) + 4096;
}

BatchFilter::BatchFilter(const FdkContext& context, const Card& card, Variant variant,
                         const Queue& queue)
    : job_(context.job),
      queue_(queue),
      kernel_(card.kernel(variant, "filter_rows")),
      pacer_(card.limits().compute_units, context.stop),
      // A CPU runs a group's items one after another, so each should have long loops.
      items_(card.limits().gpu ? kernel_.max_items() : 4),
      launch_pairs_(std::numeric_limits<cl_int>::max()),
      signals_{.local_bytes = signal_bytes(job_)},
      lights_(make_table<ViewLight>(card.context(), job_.lights)),
      weights_(make_table<RayWeights>(card.context(), job_.weights)),
      corrections_(make_table<RowCorrections>(card.context(), {&job_.corrections, 1})),
      bad_pixels_(
          make_buffer(card.context(), context.capacity.band_rows * Index{sizeof(cl_uint)})) {
  const Index length = std::ssize(job_.response);
  const std::vector<Butterflies> passes = plan_passes(length);
  pass_count_ = std::ssize(passes);
  passes_ = make_table<Butterflies>(card.context(), passes);
  twiddles_ = make_table<cl_float2>(card.context(), twiddles_of(passes, length));
  response_ = make_table<float>(card.context(), digit_reversed(job_.response, passes));
  if (!variant.local_signal) {
    launch_pairs_ = global_signals(job_, card.limits());
    signals_.buffer = make_buffer(card.context(), launch_pairs_ * signal_bytes(job_));
  }
}

TimeSpan BatchFilter::apply(const RawBatch& raw, const FilteredBatch& filtered,
                            std::span<Index> bad_pixels) {
  // 64-bit atomics are optional in OpenCL, and one batch's counts fit in 32 bits.
  std::vector<cl_uint> counts(filtered.rows.size());
  queue_.write(bad_pixels_, 0, std::as_bytes(std::span(counts)));

  const Index pairs = filtered.views.size() * divide_up(filtered.rows.size(), 2);
  const TimeSpan period = pacer_.run(pairs, launch_pairs_, 1, [&](Range run) {
    return kernel_.launch(queue_, {run.size(), 1}, items_, run.begin, filtered.views.begin,
                          filtered.rows.begin, int2(job_.filtered_columns, filtered.rows.size()),
                          raw.samples, sample_bytes(job_.sample), job_.detector.columns, raw.dark,
                          raw.gain, Index{raw.has_dark}, Index{raw.has_gain}, corrections_, lights_,
                          weights_, raw.tables, job_.table_length, job_.left_margin, signals_,
                          Index{std::ssize(job_.response)}, passes_, pass_count_, twiddles_,
                          response_, filtered.pixels, bad_pixels_);
  });

  queue_.read(bad_pixels_, 0, std::as_writable_bytes(std::span(counts)));
  for (std::size_t row = 0; row < counts.size(); ++row) bad_pixels[row] += counts[row];
  return period;
}

}  // namespace conebeam::opencl
