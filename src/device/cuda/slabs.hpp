#pragma once

// The launches for slabs and histograms. All pointers are to the card's memory.

#include <cuda_runtime.h>

#include "device/element.hpp"
#include "device/joint_samples.hpp"
#include "device/slabs.hpp"

namespace conebeam::cuda {

/// A thread convolves this many neighbouring voxels at once.
inline constexpr int run_length = 16;

/// Taps on the card. The weights are padded with `run_length` zeros before them, and twice as many
/// after.
struct CardTaps {
  int radius;
  const float* weights;  ///< Null for a mean.
};

/// `scratch` is as large as the output. Sets `any_non_finite` if a result is not finite.
void convolve(const Layers& layers, const CardTaps (&taps)[3], const float* in, float* scratch,
              float* out, int* any_non_finite, cudaStream_t stream);

void median(const Layers& layers, int side, const float* in, float* out, cudaStream_t stream);

/// Writes each block's partial moments to `parts`.
void measure(const Selection& selection, int blocks, Moments* parts, cudaStream_t stream);

/// Both add a histogram to `counts`. A joint histogram's counts are in units of 1 / `joint_unit`.
void tally(const Selection& selection, const HistogramBins& bin_of, Count* counts,
           cudaStream_t stream);
void tally(const JointSamples& samples, Count* counts, cudaStream_t stream);

inline constexpr float joint_unit = 0x1p20F;

}  // namespace conebeam::cuda
