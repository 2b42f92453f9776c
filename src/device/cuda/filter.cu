// Steps 1 and 2 of an FdkJob in one kernel. A block takes two rows, as the real and imaginary parts
// of one signal. The signal stays in shared memory, so the card's memory is read once and written
// once.

#include <algorithm>
#include <cstdint>
#include <vector>

#include "device/cuda/block_fft.cuh"
#include "device/cuda/filter.hpp"
#include "device/plate_rows.hpp"

namespace conebeam::cuda {
namespace {

constexpr int most_threads = 256;

/// Every card gives a block this much shared memory.
constexpr Index least_shared_bytes = 64 << 10;

/// If signals are too long for shared memory, the buffer for them holds at most one in this many of
/// a batch's rows.
constexpr Index batch_fraction = 4;

/// A row of samples, which are uint16 if `counts` is set, and float otherwise.
struct Samples {
  const std::byte* first;
  bool counts;

  __device__ float operator[](int column) const {
    return counts ? float(__ldg(reinterpret_cast<const std::uint16_t*>(first) + column))
                  : __ldg(reinterpret_cast<const float*>(first) + column);
  }
};

struct FilterArguments {
  RawBatch batch;
  int rows;  ///< The rows of all the batch's views together.
  bool counts;
  const ViewLight* lights;
  const RayWeights* weights;
  int columns;
  int table_length;
  int left_margin;
  RowCorrections how;
  block_fft::FftPlan fft;
  float2* signals;  ///< One signal for each block, if shared memory is too small.
  int filtered_columns;
  float* filtered;
  float* peak;
  Count* bad_pixels;
};

/// Step 1 of an FdkJob, for one row. The results go to every second float from `out` on.
template <bool Correcting>
__device__ __forceinline__ void load_row(const FilterArguments& in, int index, float* out) {
  const int band_rows = int(in.batch.rows.size());
  const int view = index / band_rows;
  const int row = index % band_rows;
  const Index start = Index{row} * in.columns;
  const RayWeights weights = in.weights[in.batch.views.begin + view];
  const ViewLight light = in.lights[in.batch.views.begin + view];
  const MeasuredRow<Samples, float, Correcting> measured{
      {in.batch.samples + Index{index} * in.columns * (in.counts ? 2 : 4), in.counts},
      in.batch.dark ? in.batch.dark + start : nullptr,
      in.batch.gain ? in.batch.gain + start : nullptr,
      in.columns,
      light,
      in.how.outliers != 0};
  const float* table = in.batch.tables + Index{view} * in.table_length;
  const auto detector_row = float(in.batch.rows.begin + row);
  const auto weight = [&](int column) {
    return ray_weight(&weights, table, in.table_length, float(column), detector_row);
  };
  const auto emit = [&](int column, float value) {
    out[2 * column] =
        Correcting ? corrected(&in.how, light.scatter, value) : value * weight(column);
  };
  const auto item = int(threadIdx.x);
  const auto items = int(blockDim.x);

  // Several pixels are loaded before the first is used, which hides the memory's latency.
  constexpr int group = Correcting ? 1 : 4;
  bool any_bad = false;
  for (int first = item; first < in.columns; first += group * items) {
    float values[group];
#pragma unroll
    for (int k = 0; k < group; ++k) {
      values[k] = value_at(&measured, min(first + k * items, in.columns - 1));
    }
#pragma unroll
    for (int k = 0; k < group; ++k) {
      if (first + k * items >= in.columns) break;
      any_bad |= !is_good(values[k]);
      if (is_good(values[k])) emit(first + k * items, values[k]);
    }
  }
  for (int column = item; any_bad && column < in.columns; column += items) {
    if (is_good(value_at(&measured, column)) || !starts_bad_run(&measured, column)) continue;
    float left = 0;
    float right = 0;
    const int end = find_bad_run(&measured, column, &left, &right);
    for (int c = column; c < end; ++c) emit(c, interpolate_bad_run(left, right, column, end, c));
    add_atomically(in.bad_pixels[row], end - column);
  }

  if constexpr (Correcting) {
    // Each step reads what other threads wrote in the one before.
    __syncthreads();
    extend_by_cylinders(&in.how, out, 2, in.columns, item, items);
    __syncthreads();
    for (int column = item - in.how.before; column < in.columns + in.how.after; column += items) {
      out[2 * column] *= weight(column);
    }
    __syncthreads();
    extend_by_mirrors(&in.how, out, 2, item, items);
    extend_as_plate(&in.how, out, 2, in.columns, item, items);
  }
}

/// Stores rows `index` and `index` + 1 from their signal, which the convolution has left
/// conjugated.
__device__ __forceinline__ void store_rows(const FilterArguments& in, int index,
                                           const float2* signal) {
  const int columns = in.filtered_columns;
  float* out = in.filtered + Index{index} * columns;
  float largest = 0;
  for (int column = threadIdx.x; column < columns; column += blockDim.x) {
    const float2 value = signal[column];
    out[column] = value.x;
    if (index + 1 < in.rows) out[columns + column] = -value.y;
    largest = fmaxf(largest, fmaxf(fabsf(value.x), fabsf(value.y)));
  }
  for (int lanes = 16; lanes > 0; lanes /= 2) {
    largest = fmaxf(largest, __shfl_xor_sync(~0U, largest, lanes));
  }
  // Non-negative floats are ordered as their bit patterns are, so an integer maximum serves.
  if (threadIdx.x % 32 == 0 && largest > __ldcg(in.peak)) {
    atomicMax(reinterpret_cast<int*>(in.peak), __float_as_int(largest));
  }
}

template <bool in_shared>
__global__ void __launch_bounds__(most_threads, 4)
    filter_rows(const __grid_constant__ FilterArguments in) {
  extern __shared__ float2 shared_signal[];
  float2* const signal = in_shared ? shared_signal : in.signals + Index{blockIdx.x} * in.fft.length;
  for (int first = 2 * blockIdx.x; first < in.rows; first += 2 * gridDim.x) {
    // A thread clears only the values that it has just stored, so no barrier is needed first.
    for (int k = threadIdx.x; k < in.fft.length; k += blockDim.x) signal[k] = {0, 0};
    __syncthreads();
#pragma unroll 1
    for (int index = first; index < min(first + 2, in.rows); ++index) {
      float* out = &signal[in.left_margin].x + (index - first);
      in.how.active ? load_row<true>(in, index, out) : load_row<false>(in, index, out);
    }
    __syncthreads();
    block_fft::convolve(signal, in.fft);
    store_rows(in, first, signal);
  }
}

/// One block samples the values to see whether they suit half precision, which keeps nine bits down
/// to 2⁻¹⁴ of the peak.
__global__ void sample_magnitudes(const float* filtered, Index count, Magnitudes* magnitudes) {
  constexpr int rounds = 8;
  // Multiples of the golden ratio do not line up with any pattern in the image.
  constexpr double golden = 0.6180339887498949;
  const float floor = magnitudes->peak * 0x1p-14F;
  int present = 0;
  int kept = 0;
  for (int round = 0; round < rounds; ++round) {
    const double place = (round * blockDim.x + threadIdx.x) * golden;
    const float value = fabsf(filtered[Index((place - trunc(place)) * double(count))]);
    present += __syncthreads_count(value > 0);
    kept += __syncthreads_count(value > floor);
  }
  if (threadIdx.x == 0) magnitudes->too_wide_for_halves = 4 * kept < present;
}

Index signal_bytes(const FdkJob& job) { return Index(job.response.size() * sizeof(float2)); }

/// The bytes of one signal, or 0 if a signal fits the shared memory of every card.
Index spilled_bytes(const FdkJob& job) {
  return signal_bytes(job) > least_shared_bytes ? signal_bytes(job) : 0;
}

/// The number of signals to keep in global memory, or 0 if a signal fits the current card's shared
/// memory.
int spilled_signals(const FdkJob& job, const Capacity& capacity) {
  int card = 0;
  int shared_bytes = 0;
  check(cudaGetDevice(&card), "querying the card");
  check(cudaDeviceGetAttribute(&shared_bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, card),
        "querying the card");
  check(cudaFuncSetAttribute(filter_rows<true>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             shared_bytes),
        "reserving shared memory");
  if (signal_bytes(job) <= shared_bytes) return 0;
  constexpr Index enough_blocks = 256;
  const Index rows = capacity.batch_views * capacity.band_rows;
  return int(std::clamp<Index>(rows / (2 * batch_fraction), 1, enough_blocks));
}

}  // namespace

Index BatchFilter::fixed_bytes(const FdkJob& job) {
  return Index(job.weights.size() * (sizeof(RayWeights) + sizeof(ViewLight))) +
         block_fft::Tables::bytes(std::ssize(job.response)) + spilled_bytes(job);
}

Index BatchFilter::bytes_per_batch_row(const FdkJob& job) {
  return spilled_bytes(job) / (2 * batch_fraction);
}

BatchFilter::BatchFilter(const FdkJob& job, const Capacity& capacity, cudaStream_t stream)
    : job_(job),
      stream_(stream),
      spilled_(spilled_signals(job, capacity)),
      lights_(make_array<ViewLight>(std::ssize(job.lights))),
      weights_(make_array<RayWeights>(std::ssize(job.weights))),
      signals_(make_array<float2>(spilled_ * std::ssize(job.response))),
      magnitudes_(make_array<Magnitudes>(1)),
      fft_(job.response, stream) {
  copy(job.lights.data(), std::ssize(job.lights), lights_.get(), stream);
  copy(job.weights.data(), std::ssize(job.weights), weights_.get(), stream);
  finish(stream);
}

void BatchFilter::apply(const RawBatch& batch, float* filtered, Count* bad_pixels) {
  const int rows = int(batch.views.size() * batch.rows.size());
  const int columns = int(job_.filtered_columns);
  const FilterArguments launch{.batch = batch,
                               .rows = rows,
                               .counts = job_.sample == SampleType::uint16,
                               .lights = lights_.get(),
                               .weights = weights_.get(),
                               .columns = int(job_.detector.columns),
                               .table_length = int(job_.table_length),
                               .left_margin = int(job_.left_margin),
                               .how = job_.corrections,
                               .fft = fft_.plan(),
                               .signals = signals_.get(),
                               .filtered_columns = columns,
                               .filtered = filtered,
                               .peak = &magnitudes_.get()->peak,
                               .bad_pixels = bad_pixels};
  // Most passes of the FFT give 16 values to a thread.
  const int threads =
      int(std::clamp<Index>(round_up(launch.fft.length / 16, 32), 32, most_threads));
  clear(magnitudes_.get(), 1, stream_);
  if (spilled_ > 0) {
    filter_rows<false><<<spilled_, threads, 0, stream_>>>(launch);
  } else {
    const int pairs = std::max((rows + 1) / 2, 1);
    filter_rows<true><<<pairs, threads, signal_bytes(job_), stream_>>>(launch);
  }
  sample_magnitudes<<<1, 1024, 0, stream_>>>(filtered, Index{rows} * columns, magnitudes_.get());
  check(cudaGetLastError(), "launching the filter");
}

Magnitudes BatchFilter::magnitudes() const {
  Magnitudes result{};
  copy(magnitudes_.get(), 1, &result, stream_);
  finish(stream_);
  return result;
}

}  // namespace conebeam::cuda
