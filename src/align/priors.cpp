#include "align/priors.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <cmath>
#include <vector>

namespace conebeam::alignment {
namespace {

/// The weight of the total variation, and the value that flatten() reduces by half. Both are
/// fractions of the typical value.
constexpr float variation_weight = 0.05F;
constexpr float faint = 0.15F;

/// At most this many slices are denoised at once, which bounds the memory.
constexpr Index slices_at_once = 16;

/// The mean of the positive values, each weighted by itself, so that air does not count.
float typical_value(std::span<const float> volume) {
  double sum = 0;
  double squares = 0;
  for (const float value : volume) {
    const double positive = std::max(value, 0.0F);
    sum += positive;
    squares += positive * positive;
  }
  return sum > 0 ? float(squares / sum) : 0;
}

/// Moves a slice f towards the u that minimises ½ |u − f|² + λ Σ |∇u|. That is u = f + div p, where
/// the field p follows p ← (p + τ ∇u) / (1 + τ |∇u| / λ) (Chambolle, J. Math. Imaging Vis. 20, 89,
/// 2004).
void denoise(std::span<float> slice, Index width, float lambda) {
  constexpr int iterations = 15;
  constexpr float tau = 0.25F;
  // The slice's border holds no object, so the slice is treated as one long row. `u` is followed by
  // a row of zeros, and each component of p is preceded by one.
  const Index count = std::ssize(slice);
  std::vector<float> u(count + width);
  std::vector<float> across(width + count);
  std::vector<float> down(width + count);
  std::ranges::copy(slice, u.begin());
  for (int i = 0; i < iterations; ++i) {
    for (Index k = 0; k < count; ++k) {
      const float dx = tau * (u[k + 1] - u[k]);
      const float dy = tau * (u[k + width] - u[k]);
      const float shrink = lambda / (lambda + std::sqrt(dx * dx + dy * dy));
      across[width + k] = shrink * (across[width + k] + dx);
      down[width + k] = shrink * (down[width + k] + dy);
    }
    for (Index k = 0; k < count; ++k) {
      u[k] = slice[k] + across[width + k] - across[width + k - 1] + down[width + k] - down[k];
    }
  }
  std::copy_n(u.begin(), count, slice.begin());
}

}  // namespace

void keep_positive_discs(std::span<float> volume, Index width) {
  const double middle = 0.5 * double(width - 1);
  tbb::parallel_for(Index{0}, std::ssize(volume) / width, [&](Index line) {
    const double y = double(line % width) - middle;
    float* voxels = &volume[line * width];
    for (Index k = 0; k < width; ++k) {
      const double x = double(k) - middle;
      voxels[k] = x * x + y * y < middle * middle ? std::max(voxels[k], 0.0F) : 0;
    }
  });
}

void flatten(std::span<float> volume, Index width) {
  const float typical = typical_value(volume);
  if (!(typical > 0)) return;
  const Index area = width * width;
  tbb::parallel_for(Index{0}, slices_at_once, [&](Index first_slice) {
    for (Index z = first_slice; z < std::ssize(volume) / area; z += slices_at_once) {
      const std::span<float> slice = volume.subspan(z * area, area);
      for (float& value : slice) value /= typical;
      denoise(slice, width, variation_weight);
      for (float& value : slice) {
        const float square = value * value / (faint * faint);
        value *= typical * (1 - 1 / (1 + square * square));
      }
    }
  });
}

Index bytes_to_flatten(Index width, Index slices) {
  return Index{sizeof(float)} * 3 * width * (width + 1) * std::min(slices, slices_at_once);
}

}  // namespace conebeam::alignment
