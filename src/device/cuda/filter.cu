#include <algorithm>
#include <cstdint>
#include <vector>

#include "device/cuda/filter.hpp"

namespace conebeam::cuda {
namespace {

constexpr int block_threads = 256;

/// Signals are made, transformed twice and stored while they are still in the L2 cache.
constexpr Index cached_bytes = Index{16} << 20;

/// The signals hold no more than one in this many of a batch's rows.
constexpr Index batch_fraction = 4;

/// The signals that are transformed together. They hold a run of a batch's rows, which are numbered
/// through all its views.
struct SignalGroup {
  int first_row;
  int batch_rows;
  int length;
  float2* signals;
};

struct Correction {
  RawBatch batch;
  const ViewLight* lights;
  const RayWeights* weights;
  int columns;
  int table_length;
  int left_margin;
  Count* bad_pixels;
  RowCorrections how;
};

/// One block makes one signal from two rows.
template <class Sample, bool Correcting>
__global__ void load_rows(SignalGroup group, Correction in) {
  float2* signal = group.signals + Index{blockIdx.x} * group.length;
  for (int k = threadIdx.x; k < group.length; k += blockDim.x) signal[k] = {0, 0};
  __syncthreads();

  const int band_rows = int(in.batch.rows.size());
  for (int part = 0; part < 2; ++part) {
    const int index = group.first_row + 2 * blockIdx.x + part;
    if (index >= group.batch_rows) return;
    const int view = index / band_rows;
    const int row = index % band_rows;
    const Index start = Index{row} * in.columns;
    const RayWeights weights = in.weights[in.batch.views.begin + view];
    const ViewLight light = in.lights[in.batch.views.begin + view];
    const MeasuredRow<const Sample*, float, Correcting> measured{
        reinterpret_cast<const Sample*>(in.batch.samples) + Index{index} * in.columns,
        in.batch.dark ? in.batch.dark + start : nullptr,
        in.batch.gain ? in.batch.gain + start : nullptr,
        in.columns,
        light,
        in.how.outliers != 0};
    const float* table = in.batch.tables + Index{view} * in.table_length;
    float* out = reinterpret_cast<float*>(signal + in.left_margin) + part;
    const auto weight = [&](int column) {
      return ray_weight(&weights, table, in.table_length, float(column),
                        float(in.batch.rows.begin + row));
    };
    const auto emit = [&](int column, float value) {
      out[2 * column] =
          Correcting ? corrected(&in.how, light.scatter, value) : value * weight(column);
    };
    for (int column = threadIdx.x; column < in.columns; column += blockDim.x) {
      const float value = value_at(&measured, column);
      if (is_good(value)) {
        emit(column, value);
      } else if (starts_bad_run(&measured, column)) {
        float left = 0;
        float right = 0;
        const int end = find_bridge(&measured, column, &left, &right);
        for (int c = column; c < end; ++c) emit(c, on_bridge(left, right, column, end, c));
        add_atomically(in.bad_pixels[row], end - column);
      }
    }
    if constexpr (Correcting) {
      // Each step reads what other threads wrote in the one before.
      const auto item = int(threadIdx.x);
      const auto items = int(blockDim.x);
      __syncthreads();
      extend_by_cylinders(&in.how, out, 2, in.columns, item, items);
      __syncthreads();
      for (int column = item - in.how.before; column < in.columns + in.how.after; column += items) {
        out[2 * column] *= weight(column);
      }
      __syncthreads();
      extend_by_mirrors(&in.how, out, 2, item, items);
    }
  }
}

template <class Sample>
auto loader_for(const FdkJob& job) {
  void (*kernel)(SignalGroup, Correction) = load_rows<Sample, false>;
  if (job.corrections.active) kernel = load_rows<Sample, true>;
  return kernel;
}

__global__ void multiply(SignalGroup group, const float* response) {
  float2* signal = group.signals + Index{blockIdx.x} * group.length;
  for (int k = threadIdx.x; k < group.length; k += blockDim.x) {
    signal[k] = {signal[k].x * response[k], signal[k].y * response[k]};
  }
}

__global__ void store_rows(SignalGroup group, int columns, float* filtered, float* peak) {
  const int index = group.first_row + 2 * blockIdx.x;
  if (index >= group.batch_rows) return;
  const float2* signal = group.signals + Index{blockIdx.x} * group.length;
  float* out = filtered + Index{index} * columns;
  float largest = 0;
  for (int column = threadIdx.x; column < columns; column += blockDim.x) {
    const float2 value = signal[column];
    out[column] = value.x;
    if (index + 1 < group.batch_rows) out[columns + column] = value.y;
    largest = fmaxf(largest, fmaxf(fabsf(value.x), fabsf(value.y)));
  }
  for (int lanes = 16; lanes > 0; lanes /= 2) {
    largest = fmaxf(largest, __shfl_xor_sync(~0U, largest, lanes));
  }
  // Floats that are not negative sort as their bits do.
  if (threadIdx.x % 32 == 0 && largest > __ldcg(peak)) {
    atomicMax(reinterpret_cast<int*>(peak), __float_as_int(largest));
  }
}

/// One block polls a sample of the values. Halves keep nine bits down to 2⁻¹⁴ of the peak.
__global__ void sample_magnitudes(const float* filtered, Index count, Magnitudes* magnitudes) {
  constexpr int rounds = 8;
  constexpr double golden = 0.6180339887498949;  // Its multiples fall on no pattern of the image.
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

int pairs_of(const FdkJob& job, const Capacity& capacity) {
  const Index cached = cached_bytes / Index(job.response.size() * sizeof(float2));
  const Index rows = capacity.batch_views * capacity.band_rows;
  return int(std::max<Index>(std::min(cached, rows / (2 * batch_fraction)), 1));
}

}  // namespace

// cuFFT may take as much again as the signals for its own work.
Index BatchFilter::fixed_bytes(const FdkJob& job) {
  return Index(job.weights.size() * (sizeof(RayWeights) + sizeof(ViewLight)) +
               job.response.size() * (sizeof(float) + 2 * sizeof(float2)));
}

Index BatchFilter::bytes_per_batch_row(const FdkJob& job) {
  return Index(job.response.size() * sizeof(float2)) / batch_fraction;
}

BatchFilter::BatchFilter(const FdkJob& job, const Capacity& capacity, cudaStream_t stream)
    : job_(job),
      stream_(stream),
      length_(int(job.response.size())),
      pairs_(pairs_of(job, capacity)),
      lights_(make_array<ViewLight>(std::ssize(job.lights))),
      weights_(make_array<RayWeights>(std::ssize(job.weights))),
      response_(make_array<float>(length_)),
      signals_(make_array<float2>(Index{pairs_} * length_)),
      magnitudes_(make_array<Magnitudes>(1)),
      fft_({length_}, pairs_, stream) {
  const std::vector<float> response(job.response.begin(), job.response.end());
  copy(job.lights.data(), std::ssize(job.lights), lights_.get(), stream);
  copy(job.weights.data(), std::ssize(job.weights), weights_.get(), stream);
  copy(response.data(), length_, response_.get(), stream);
  finish(stream);
}

void BatchFilter::apply(const RawBatch& batch, float* filtered, Count* bad_pixels) {
  const int rows = int(batch.views.size() * batch.rows.size());
  const int columns = int(job_.filtered_columns);
  const Correction correction{batch,
                              lights_.get(),
                              weights_.get(),
                              int(job_.detector.columns),
                              int(job_.table_length),
                              int(job_.left_margin),
                              bad_pixels,
                              job_.corrections};
  const auto load =
      job_.sample == SampleType::uint16 ? loader_for<std::uint16_t>(job_) : loader_for<float>(job_);
  clear(magnitudes_.get(), 1, stream_);
  for (int first = 0; first < rows; first += 2 * pairs_) {
    const SignalGroup group{first, rows, length_, signals_.get()};
    load<<<pairs_, block_threads, 0, stream_>>>(group, correction);
    fft_.forward(group.signals);
    multiply<<<pairs_, block_threads, 0, stream_>>>(group, response_.get());
    fft_.inverse(group.signals);
    store_rows<<<pairs_, block_threads, 0, stream_>>>(group, columns, filtered,
                                                      &magnitudes_.get()->peak);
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
