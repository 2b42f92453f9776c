// Moments and histograms. No result depends on the order in which threads finish: partial sums are
// merged in a fixed order, and atomics add only integers.

#include "device/cuda/runtime.hpp"
#include "device/cuda/slabs.hpp"

namespace conebeam::cuda {
namespace {

constexpr int threads = 256;

/// One thread's moments. Its sums are taken about its first value, which is close enough to the
/// mean to avoid cancellation.
class RunningMoments {
 public:
  __device__ explicit RunningMoments(float first) : shift_(isfinite(first) ? first : 0) {}

  __device__ void add(float value) {
    const bool finite = isfinite(value);
    const double difference = finite ? double(value) - shift_ : 0;
    sum_ += difference;
    squares_ = fma(difference, difference, squares_);
    min_ = fminf(min_, finite ? value : INFINITY);
    max_ = fmaxf(max_, finite ? value : -INFINITY);
    ++seen_;
    count_ += finite;
  }

  __device__ Moments moments() const {
    const double about_mean = count_ > 0 ? fmax(squares_ - sum_ * sum_ / count_, 0.0) : 0;
    return {count_, seen_ - count_, sum_ + shift_ * count_, about_mean, min_, max_};
  }

 private:
  double shift_;
  double sum_ = 0;
  double squares_ = 0;
  float min_ = INFINITY;
  float max_ = -INFINITY;
  int seen_ = 0;
  int count_ = 0;
};

__global__ void __launch_bounds__(threads) take_moments(Selection selection, Moments* parts) {
  const Index first = Index{blockIdx.x} * threads + threadIdx.x;
  const Index stride = Index{gridDim.x} * threads;
  RunningMoments running(first < selection.count && selection.has(first) ? selection[first] : 0);
  const bool aligned = reinterpret_cast<std::uintptr_t>(selection.values) % sizeof(float4) == 0;
  const Index fours = selection.is_plain() && aligned ? selection.count / 4 : 0;
#pragma unroll 4
  for (Index k = first; k < fours; k += stride) {
    const float4 four = __ldg(reinterpret_cast<const float4*>(selection.values) + k);
    for (const float value : {four.x, four.y, four.z, four.w}) running.add(value);
  }
  for (Index k = 4 * fours + first; k < selection.count; k += stride) {
    if (selection.has(k)) running.add(selection[k]);
  }

  __shared__ alignas(Moments) char memory[threads * sizeof(Moments)];
  auto* all = reinterpret_cast<Moments*>(memory);
  all[threadIdx.x] = running.moments();
  for (int half = threads / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) all[threadIdx.x] += all[threadIdx.x + half];
  }
  if (threadIdx.x == 0) parts[blockIdx.x] = all[0];
}

__global__ void count_values(Selection selection, HistogramBins bin_of, Count* counts) {
  const Index k = Index{blockIdx.x} * threads + threadIdx.x;
  const int bin = k < selection.count && selection.has(k) ? bin_of(selection[k]) : -1;
  // Neighbouring values often share a bin, and then one lane adds the count for all of them.
  const unsigned alike = __match_any_sync(~0U, bin);
  if (bin >= 0 && __ffs(alike) - 1 == threadIdx.x % 32)
    atomicAdd(&counts[bin], Count(__popc(alike)));
}

/// This many samples cannot overflow a block's 32-bit counts.
constexpr int block_samples = 2048;

__global__ void count_pairs(JointSamples samples, Count* counts) {
  extern __shared__ unsigned own[];
  for (int k = threadIdx.x; k < samples.entries(); k += threads) own[k] = 0;
  __syncthreads();
  const Index end = min(Index{blockIdx.x + 1} * block_samples, samples.count);
  for (Index k = Index{blockIdx.x} * block_samples + threadIdx.x; k < end; k += threads) {
    float fraction = 0;
    const int entry = samples.locate(k, fraction);
    if (entry < 0) continue;
    float weights[4];
    cubic_weights(fraction, weights);
    for (int i = 0; i < 4; ++i)
      atomicAdd(&own[entry + i], __float2uint_rn(joint_unit * weights[i]));
  }
  __syncthreads();
  for (int k = threadIdx.x; k < samples.entries(); k += threads) {
    if (own[k] != 0) atomicAdd(&counts[k], Count{own[k]});
  }
}

}  // namespace

void measure(const Selection& selection, int blocks, Moments* parts, cudaStream_t stream) {
  take_moments<<<blocks, threads, 0, stream>>>(selection, parts);
  check(cudaGetLastError(), "measuring");
}

void tally(const Selection& selection, const HistogramBins& bin_of, Count* counts,
           cudaStream_t stream) {
  count_values<<<divide_up(selection.count, threads), threads, 0, stream>>>(selection, bin_of,
                                                                            counts);
  check(cudaGetLastError(), "counting");
}

void tally(const JointSamples& samples, Count* counts, cudaStream_t stream) {
  count_pairs<<<divide_up(samples.count, block_samples), threads,
                samples.entries() * sizeof(unsigned), stream>>>(samples, counts);
  check(cudaGetLastError(), "counting");
}

}  // namespace conebeam::cuda
