#pragma once

// A circular convolution of one complex signal, which a block of threads does in place.
//
// The FFT decimates in frequency, which leaves the spectrum in digit-reversed order. The response
// is stored in that order too, and the transposed passes, taken backwards, lead to the natural
// order again. So nothing is ever reordered (Gentleman and Sande, AFIPS Conf. Proc. 29, 563, 1966).
// Since the inverse transform of X is conj(F conj X), the way back needs no factors of its own.

#include "device/cuda/block_fft.hpp"

namespace conebeam::cuda::block_fft {

__device__ inline float2 operator+(float2 a, float2 b) { return {a.x + b.x, a.y + b.y}; }
__device__ inline float2 operator-(float2 a, float2 b) { return {a.x - b.x, a.y - b.y}; }
__device__ inline float2 operator*(float s, float2 a) { return {s * a.x, s * a.y}; }
__device__ inline float2 operator*(float2 a, float2 b) {
  return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x};
}

/// −i a
__device__ inline float2 times_minus_i(float2 a) { return {a.y, -a.x}; }

/// a · exp(−2πi k / 16), for a constant k below 8.
__device__ __forceinline__ float2 times_root(float2 a, int k) {
  constexpr float cosines[]{1, 0.9238795325F, 0.7071067812F, 0.3826834324F};
  if (k >= 4) a = times_minus_i(a);
  return k % 4 == 0 ? a : a * float2{cosines[k % 4], -cosines[4 - k % 4]};
}

/// The discrete Fourier transform of n values in registers, where n is 3, 5, or a power of two up
/// to 16.
template <int n>
__device__ __forceinline__ void transform(float2 (&v)[n]) {
  if constexpr (n == 3) {
    const float2 sum = v[1] + v[2];
    const float2 even = v[0] - 0.5F * sum;
    const float2 odd = 0.8660254038F * times_minus_i(v[1] - v[2]);
    v[0] = v[0] + sum;
    v[1] = even + odd;
    v[2] = even - odd;
  } else if constexpr (n == 5) {
    constexpr float cosines[]{0.3090169944F, -0.8090169944F};  // At 72° and 144°.
    constexpr float sines[]{0.9510565163F, 0.5877852523F};
    const float2 sums[]{v[1] + v[4], v[2] + v[3]};
    const float2 differences[]{times_minus_i(v[1] - v[4]), times_minus_i(v[2] - v[3])};
    const float2 even[]{v[0] + cosines[0] * sums[0] + cosines[1] * sums[1],
                        v[0] + cosines[1] * sums[0] + cosines[0] * sums[1]};
    const float2 odd[]{sines[0] * differences[0] + sines[1] * differences[1],
                       sines[1] * differences[0] - sines[0] * differences[1]};
    v[0] = v[0] + sums[0] + sums[1];
    v[1] = even[0] + odd[0];
    v[2] = even[1] + odd[1];
    v[3] = even[1] - odd[1];
    v[4] = even[0] - odd[0];
  } else if constexpr (n > 1) {
    float2 even[n / 2];
    float2 odd[n / 2];
#pragma unroll
    for (int k = 0; k < n / 2; ++k) {
      even[k] = v[2 * k];
      odd[k] = v[2 * k + 1];
    }
    transform(even);
    transform(odd);
#pragma unroll
    for (int k = 0; k < n / 2; ++k) {
      const float2 term = times_root(odd[k], 16 / n * k);
      v[k] = even[k] + term;
      v[k + n / 2] = even[k] - term;
    }
  }
}

/// Each butterfly transforms `radix` values that lie a span apart, and then multiplies them by
/// their twiddle factors. The transpose does those two things the other way round.
template <int radix, bool transposed>
__device__ __forceinline__ void butterflies(float2* signal, int length, FftPass pass) {
  for (int butterfly = threadIdx.x; butterfly < length / radix; butterfly += blockDim.x) {
    const int place = butterfly & (pass.span - 1);
    float2* const first = signal + (butterfly - place) * radix + place;
    float2 v[radix];
#pragma unroll
    for (int k = 0; k < radix; ++k) v[k] = first[k * pass.span];
    if (!transposed) transform(v);
#pragma unroll
    for (int k = 1; k < radix; ++k) v[k] = v[k] * __ldg(pass.twiddles + place + k * pass.span);
    if (transposed) transform(v);
#pragma unroll
    for (int k = 0; k < radix; ++k) first[k * pass.span] = v[k];
  }
}

template <bool transposed>
__device__ __forceinline__ void run_pass(float2* signal, int length, FftPass pass) {
  if (pass.radix == 16) butterflies<16, transposed>(signal, length, pass);
  if (pass.radix == 8) butterflies<8, transposed>(signal, length, pass);
  if (pass.radix == 5) butterflies<5, transposed>(signal, length, pass);
  if (pass.radix == 4) butterflies<4, transposed>(signal, length, pass);
  if (pass.radix == 3) butterflies<3, transposed>(signal, length, pass);
  if (pass.radix == 2) butterflies<2, transposed>(signal, length, pass);
  __syncthreads();
}

/// The last forward pass, the product with the response and the first inverse pass, for runs of
/// adjacent values. Together they are a circular convolution of each run, so a run may be read with
/// any rotation. Each thread uses a different rotation, which avoids bank conflicts in shared
/// memory.
template <int run>
__device__ __forceinline__ void convolve_runs(float2* signal, int length, const float* response) {
  const int runs = length / run;
  for (int own = threadIdx.x; own < runs; own += blockDim.x) {
    float2* const values = signal + own * run;
    float2 v[run];
#pragma unroll
    for (int k = 0; k < run; ++k) v[k] = values[(k + own) & (run - 1)];
    transform(v);
#pragma unroll
    for (int k = 0; k < run; ++k) v[k] = __ldg(response + k * runs + own) * float2{v[k].x, -v[k].y};
    transform(v);
#pragma unroll
    for (int k = 0; k < run; ++k) values[(k + own) & (run - 1)] = v[k];
  }
  __syncthreads();
}

/// Convolves the signal, and leaves the complex conjugate of the result. All of a block's threads
/// must call it, after a barrier.
__device__ __forceinline__ void convolve(float2* signal, const FftPlan& plan) {
#pragma unroll 1
  for (int k = 0; k < plan.pass_count; ++k) run_pass<false>(signal, plan.length, plan.passes[k]);
  if (plan.run == 16) {
    convolve_runs<16>(signal, plan.length, plan.response);
  } else {
    convolve_runs<4>(signal, plan.length, plan.response);
  }
#pragma unroll 1
  for (int k = plan.pass_count - 1; k >= 0; --k)
    run_pass<true>(signal, plan.length, plan.passes[k]);
}

}  // namespace conebeam::cuda::block_fft
