// A separable convolution in two passes over memory: one along z, and one along y and x through
// shared memory. In each pass a thread computes a run of results, so it loads little more than one
// voxel for each result.

#include "device/cuda/runtime.hpp"
#include "device/cuda/slabs.hpp"

namespace conebeam::cuda {
namespace {

constexpr int threads = 256;

/// Convolves one run of voxels. load(j) returns the input at the offset j − radius from the run's
/// first voxel.
template <class Load>
__device__ __forceinline__ void convolve_run(CardTaps taps, const Load& load,
                                             float (&sums)[run_length]) {
  const int width = 2 * taps.radius + 1;
  if (taps.weights == nullptr) {
    float changes[run_length];
#pragma unroll
    for (int m = 1; m < run_length; ++m) changes[m] = load(m + width - 1) - load(m - 1);
    float sum = 0;
#pragma unroll 4
    for (int j = 0; j < width; ++j) sum += load(j);
    const float share = 1 / float(width);
    sums[0] = share * sum;
#pragma unroll
    for (int m = 1; m < run_length; ++m) sums[m] = share * (sum += changes[m]);
    return;
  }
  constexpr int group = 8;
  const int last = run_length + width - 2;
  for (float& sum : sums) sum = 0;
#pragma unroll 1
  for (int j = 0; j <= last; j += group) {
    float values[group];
    float weights[run_length + group];
#pragma unroll
    for (int i = 0; i < group; ++i) values[i] = load(min(j + i, last));
#pragma unroll
    for (int i = 0; i < run_length + group; i += 4) {
      const float4 four = __ldg(reinterpret_cast<const float4*>(taps.weights + j + i));
      weights[i] = four.x, weights[i + 1] = four.y, weights[i + 2] = four.z,
      weights[i + 3] = four.w;
    }
#pragma unroll
    for (int i = 0; i < group; ++i) {
#pragma unroll
      for (int m = 0; m < run_length; ++m) sums[m] += weights[run_length + i - m] * values[i];
    }
  }
}

/// One axis of a volume, with the part of it that the input holds and the part that the output
/// gets.
struct Axis {
  int size, first_held, first_wanted, end_wanted;
  Index step;
};

/// Convolves the run that starts at `first`. `line` points at the first voxel that the input holds
/// of its line.
__device__ __forceinline__ void convolve_along(CardTaps taps, const Axis& axis, int first,
                                               const float* __restrict__ line,
                                               float (&sums)[run_length]) {
  const int start = first - taps.radius;
  const int end = min(first + run_length, axis.end_wanted) + taps.radius;
  if (start >= 0 && end <= axis.size && first + run_length <= axis.end_wanted) {
    const float* from = line + (start - axis.first_held) * axis.step;
    const auto step = unsigned(axis.step);
    convolve_run(taps, [&](int j) { return __ldg(from + std::size_t{unsigned(j)} * step); }, sums);
  } else {
    convolve_run(
        taps,
        [&](int j) {
          return __ldg(line +
                       (reflect(min(start + j, end - 1), axis.size) - axis.first_held) * axis.step);
        },
        sums);
  }
}

/// Convolves along any axis. The volume is a series of blocks of axis.step · axis.size voxels, and
/// a line starts at each of a block's first `axis.step` voxels.
__global__ void __launch_bounds__(threads)
    convolve_lines(CardTaps taps, Axis axis, Index lines, const float* in, float* __restrict__ out,
                   int* any_non_finite) {
  // Consecutive blocks take runs of the same lines, so the voxels where runs overlap are still in
  // the L2 cache.
  const auto runs = unsigned(divide_up(axis.end_wanted - axis.first_wanted, run_length));
  const Index line = Index{blockIdx.x / runs} * threads + threadIdx.x;
  if (line >= lines) return;
  const Index start =
      line < axis.step ? line : line / axis.step * axis.step * axis.size + line % axis.step;
  const int first = axis.first_wanted + int(blockIdx.x % runs) * run_length;
  float sums[run_length];
  convolve_along(taps, axis, first, in + start, sums);
  out += start + (first - axis.first_wanted) * axis.step;
  float check = 0;
#pragma unroll
  for (int m = 0; m < run_length; ++m, out += axis.step) {
    if (first + m < axis.end_wanted) *out = sums[m], check = fmaf(sums[m], 0, check);
  }
  if (check != 0) *any_non_finite = 1;
}

constexpr int tile_height = 2 * run_length;
constexpr int widest_radius = 64;

/// Convolves a tile of one slice along y and then x. With its margins, a tile has one column for
/// each thread of half a block, or of a whole block if the margins are wide.
template <int columns>
__global__ void __launch_bounds__(threads)
    convolve_planes(CardTaps along_x, CardTaps along_y, int width, int height, int tile_width,
                    const float* in, float* __restrict__ out, int* any_non_finite) {
  __shared__ float tile[tile_height][columns + run_length + 1];
  const int left = blockIdx.x * tile_width;
  const int top = blockIdx.y * tile_height;
  const Index slice = Index{blockIdx.z} * width * height;
  const int own_width = min(tile_width, width - left);
  float sums[run_length];

  const int column = threadIdx.x % columns;
  if (column < own_width + 2 * along_x.radius) {
    const float* line = in + slice + reflect(left + column - along_x.radius, width);
#pragma unroll 1
    for (int row = threadIdx.x / columns * run_length; row < tile_height && top + row < height;
         row += threads / columns * run_length) {
      convolve_along(along_y, {height, 0, 0, height, width}, top + row, line, sums);
#pragma unroll
      for (int m = 0; m < run_length; ++m) tile[row + m][column] = sums[m];
    }
  }
  __syncthreads();

  // Each lane takes a row, and the odd pitch keeps the rows in different banks. Each result
  // overwrites the first of its inputs.
  const int row = threadIdx.x % tile_height;
  const int last = own_width + 2 * along_x.radius - 1;
#pragma unroll 1
  for (int base = 0; base < own_width; base += threads / tile_height * run_length) {
    const int first = base + threadIdx.x / tile_height * run_length;
    const bool busy = first < own_width && top + row < height;
    if (busy && first + run_length <= own_width) {
      convolve_run(along_x, [&](int j) { return tile[row][first + j]; }, sums);
    } else if (busy) {
      convolve_run(along_x, [&](int j) { return tile[row][min(first + j, last)]; }, sums);
    }
    __syncthreads();
#pragma unroll
    for (int m = 0; m < run_length; ++m) {
      if (busy) tile[row][first + m] = sums[m];
    }
  }
  __syncthreads();

  if (column >= own_width) return;
  float check = 0;
  const int rows = min(tile_height, height - top);
  out += slice + Index{top} * width + left + column;
#pragma unroll 4
  for (int y = threadIdx.x / columns; y < rows; y += threads / columns) {
    out[y * width] = tile[y][column];
    check = fmaf(tile[y][column], 0, check);
  }
  if (check != 0) *any_non_finite = 1;
}

template <int side>
__global__ void __launch_bounds__(128)
    take_medians(Layers layers, const float* __restrict__ in, float* out) {
  const Index at = Index{blockIdx.x} * 128 + threadIdx.x;
  if (at >= layers.slice()) return;
  const int x = int(at) % layers.width;
  const int y = int(at) / layers.width;
  const int z = int(layers.wanted.begin) + blockIdx.y;
  int columns[side];
  int rows[side];
  const float* slices[side];
#pragma unroll
  for (int k = 0; k < side; ++k) {
    columns[k] = reflect(x + k - side / 2, layers.width);
    rows[k] = reflect(y + k - side / 2, layers.height) * layers.width;
    slices[k] = in + layers.line(0, z + k - side / 2);
  }
  median_of<side * side * side>(
      [&](int k, float& value) {
        value = slices[k / side / side][rows[k / side % side] + columns[k % side]];
      },
      out[blockIdx.y * layers.slice() + at]);
}

}  // namespace

void convolve(const Layers& layers, const CardTaps (&taps)[3], const float* in, float* scratch,
              float* out, int* any_non_finite, cudaStream_t stream) {
  const auto [width, height, depth, held, wanted] = layers;
  const auto along = [&](int a, Axis axis, const float* from, float* to) {
    const Index length = axis.end_wanted - axis.first_wanted;
    const Index lines = layers.slice() * wanted.size() / length;
    convolve_lines<<<divide_up(lines, threads) * divide_up(length, run_length), threads, 0,
                     stream>>>(taps[a], axis, lines, from, to, any_non_finite);
  };
  const bool fused = taps[0].radius <= widest_radius;
  along(2, {depth, int(held.begin), int(wanted.begin), int(wanted.end), layers.slice()}, in,
        fused ? scratch : out);
  if (fused) {
    const auto planes = [&](auto kernel, int columns) {
      // The tiles are equally wide, and start on multiples of 32 bytes.
      const Index tiles = divide_up(width, (columns - 2 * taps[0].radius) / 8 * 8);
      const auto tile_width = int(round_up(divide_up(width, tiles), 8));
      kernel<<<dim3(tiles, divide_up(height, tile_height), wanted.size()), threads, 0, stream>>>(
          taps[0], taps[1], width, height, tile_width, scratch, out, any_non_finite);
    };
    taps[0].radius <= 12 ? planes(convolve_planes<128>, 128) : planes(convolve_planes<256>, 256);
  } else {
    along(1, {height, 0, 0, height, width}, out, scratch);
    along(0, {width, 0, 0, width, 1}, scratch, out);
  }
  check(cudaGetLastError(), "smoothing");
}

void median(const Layers& layers, int side, const float* in, float* out, cudaStream_t stream) {
  const dim3 blocks(divide_up(layers.slice(), 128), layers.wanted.size());
  (side == 3 ? take_medians<3> : take_medians<5>)<<<blocks, 128, 0, stream>>>(layers, in, out);
  check(cudaGetLastError(), "taking medians");
}

}  // namespace conebeam::cuda
