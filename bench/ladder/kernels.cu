// The classic ways to back-project on a GPU, as the rungs of a ladder. docs/ladder.md says what
// each one gains.

#include <algorithm>

#include "device/cuda/runtime.hpp"
#include "kernels.hpp"

namespace conebeam::ladder {
namespace {

// What all the kernels share.

/// A rectangle of a view's pixels, with zeros around it.
struct Image {
  const float* pixels;
  int columns;
  int rows;

  __device__ float pixel(int column, int row) const {
    const bool inside = column >= 0 && column < columns && row >= 0 && row < rows;
    return inside ? pixels[row * columns + column] : 0;
  }

  __device__ float bilinear(float u, float v) const {
    const int column = __float2int_rd(u);
    const int row = __float2int_rd(v);
    const float right = u - float(column);
    const float down = v - float(row);
    const float upper = (1 - right) * pixel(column, row) + right * pixel(column + 1, row);
    const float lower = (1 - right) * pixel(column, row + 1) + right * pixel(column + 1, row + 1);
    return (1 - down) * upper + down * lower;
  }
};

struct Voxels {
  float* values;
  int3 size;

  __device__ bool has(int x, int y, int z) const { return x < size.x && y < size.y && z < size.z; }
  __device__ int bar(int x, int y) const { return y * size.x + x; }
  __device__ float& at(int x, int y, int z) const {
    return values[Index{z} * size.x * size.y + bar(x, y)];
  }
};

/// The one division of back-projection is here.
__device__ BarTerms terms_of(const UprightView& view, int x, int y) {
  const auto apply = [&](float3 form) { return form.x * float(x) + form.y * float(y) + form.z; };
  const float inverse = 1 / apply(view.depth);
  return {apply(view.column) * inverse, apply(view.row) * inverse, view.row_per_z * inverse,
          inverse * inverse};
}

__device__ float row_at(BarTerms bar, int z) { return bar.first_row + float(z) * bar.row_step; }

__device__ float update(Image image, BarTerms bar, int z) {
  return bar.weight * image.bilinear(bar.column, row_at(bar, z));
}

/// A thread's place in the grid of all threads.
__device__ int3 place() {
  return {int(blockIdx.x * blockDim.x + threadIdx.x), int(blockIdx.y * blockDim.y + threadIdx.y),
          int(blockIdx.z * blockDim.z + threadIdx.z)};
}

// Most blocks are 32 × 8 threads. A warp lies along x, so that it touches adjacent voxels.
constexpr int block_width = 32;
constexpr int block_height = 8;

/// The voxels along z that one thread takes, in the rungs where it takes neither one voxel nor a
/// whole bar.
constexpr int run = 16;

dim3 flat_block() { return {block_width, block_height, 1}; }

/// The blocks that cover the volume, if each takes width × height × depth voxels.
dim3 blocks_over(const Job& job, int width, int height, int depth) {
  return {unsigned(divide_up(job.size.x, width)), unsigned(divide_up(job.size.y, height)),
          unsigned(divide_up(job.size.z, depth))};
}

dim3 flat_blocks(const Job& job, int depth) {
  return blocks_over(job, block_width, block_height, depth);
}

void check_launch() { cuda::check(cudaGetLastError(), "launching a kernel"); }

template <class Launch>
void for_each_view(const Job& job, const Launch& launch) {
  const float* pixels = job.images;
  for (const UprightView& view : job.views) {
    launch(view, Image{pixels, job.detector.x, job.detector.y}, Voxels{job.volume, job.size});
    check_launch();
    pixels += job.detector.x * job.detector.y;
  }
}

// 1. One thread for each bar, and one launch for each view.

__global__ void add_bars(UprightView view, Image image, Voxels voxels) {
  const int3 p = place();
  if (!voxels.has(p.x, p.y, 0)) return;
  const BarTerms bar = terms_of(view, p.x, p.y);
  for (int z = 0; z < voxels.size.z; ++z) voxels.at(p.x, p.y, z) += update(image, bar, z);
}

void bars(const Job& job) {
  for_each_view(job, [&](const UprightView& view, Image image, Voxels voxels) {
    add_bars<<<flat_blocks(job, job.size.z), flat_block()>>>(view, image, voxels);
  });
}

// 2. Parallel along z too. A first kernel tabulates each bar's terms.

__global__ void tabulate(UprightView view, Voxels voxels, BarTerms* terms) {
  const int3 p = place();
  if (voxels.has(p.x, p.y, 0)) terms[voxels.bar(p.x, p.y)] = terms_of(view, p.x, p.y);
}

template <class Update>
__device__ void add_run(const BarTerms* terms, Voxels voxels, const Update& value_at) {
  const int3 p = place();
  if (!voxels.has(p.x, p.y, 0)) return;
  const BarTerms bar = terms[voxels.bar(p.x, p.y)];
  const int end = min((p.z + 1) * run, voxels.size.z);
  for (int z = p.z * run; z < end; ++z) voxels.at(p.x, p.y, z) += value_at(bar, z);
}

__global__ void add_runs(const BarTerms* terms, Image image, Voxels voxels) {
  add_run(terms, voxels, [&](BarTerms bar, int z) { return update(image, bar, z); });
}

template <void (*add)(const BarTerms*, Image, Voxels)>
void tabulated(const Job& job) {
  for_each_view(job, [&](const UprightView& view, Image image, Voxels voxels) {
    tabulate<<<flat_blocks(job, job.size.z), flat_block()>>>(view, voxels, job.terms);
    check_launch();
    add<<<flat_blocks(job, run), flat_block()>>>(job.terms, image, voxels);
  });
}

// 3. The same, but a block first copies the pixels that it needs to shared memory.

/// The least and greatest (column, row) of a block's voxels. They lie at its corners.
__device__ float4 footprint(const BarTerms* terms, Voxels voxels) {
  float4 box{INFINITY, INFINITY, -INFINITY, -INFINITY};
  for (int corner = 0; corner < 4; ++corner) {
    const int x = int(blockIdx.x) * block_width + corner % 2 * (block_width - 1);
    const int y = int(blockIdx.y) * block_height + corner / 2 * (block_height - 1);
    const BarTerms bar = terms[voxels.bar(min(x, voxels.size.x - 1), min(y, voxels.size.y - 1))];
    const float first = row_at(bar, int(blockIdx.z) * run);
    const float last = row_at(bar, int(blockIdx.z) * run + run - 1);
    box = {fminf(box.x, bar.column), fminf(box.y, fminf(first, last)), fmaxf(box.z, bar.column),
           fmaxf(box.w, fmaxf(first, last))};
  }
  return box;
}

__global__ void add_runs_from_patch(const BarTerms* terms, Image image, Voxels voxels) {
  constexpr int capacity = 3072;
  __shared__ float pixels[capacity];
  // A pixel to spare on each side allows for rounding.
  const float4 box = footprint(terms, voxels);
  const int left = __float2int_rd(box.x) - 1;
  const int top = __float2int_rd(box.y) - 1;
  const Image patch{pixels, __float2int_rd(box.z) + 3 - left, __float2int_rd(box.w) + 3 - top};
  if (patch.columns * patch.rows > capacity) {  // The whole block takes this branch together.
    add_run(terms, voxels, [&](BarTerms bar, int z) { return update(image, bar, z); });
    return;
  }
  for (int row = int(threadIdx.y); row < patch.rows; row += block_height) {
    for (int column = int(threadIdx.x); column < patch.columns; column += block_width) {
      pixels[row * patch.columns + column] = image.pixel(left + column, top + row);
    }
  }
  __syncthreads();
  add_run(terms, voxels, [&](BarTerms bar, int z) {
    return bar.weight * patch.bilinear(bar.column - float(left), row_at(bar, z) - float(top));
  });
}

// 4. One thread for each voxel, which works out everything for itself.

__global__ void add_voxels(UprightView view, Image image, Voxels voxels) {
  const int3 p = place();
  if (!voxels.has(p.x, p.y, p.z)) return;
  voxels.at(p.x, p.y, p.z) += update(image, terms_of(view, p.x, p.y), p.z);
}

void single_voxels(const Job& job) {
  for_each_view(job, [&](const UprightView& view, Image image, Voxels voxels) {
    add_voxels<<<flat_blocks(job, 1), flat_block()>>>(view, image, voxels);
  });
}

// 5. The same, but a block extends along z, and its first warp shares the terms with the others.

__global__ void add_voxels_sharing_terms(UprightView view, Image image, Voxels voxels) {
  __shared__ BarTerms terms[block_width];
  const int3 p = place();
  if (threadIdx.z == 0) terms[threadIdx.x] = terms_of(view, p.x, p.y);
  __syncthreads();
  if (voxels.has(p.x, p.y, p.z)) voxels.at(p.x, p.y, p.z) += update(image, terms[threadIdx.x], p.z);
}

void shared_terms(const Job& job) {
  const dim3 blocks = blocks_over(job, block_width, 1, block_height);
  const dim3 threads{block_width, 1, block_height};
  for_each_view(job, [&](const UprightView& view, Image image, Voxels voxels) {
    add_voxels_sharing_terms<<<blocks, threads>>>(view, image, voxels);
  });
}

// 6. Texture units interpolate, and a run's sums stay in registers through many views.

struct Batch {
  static constexpr int capacity = 64;  ///< A kernel's arguments must fit in 4 KB.

  UprightView views[capacity];
  int first;
  int count;
};

__global__ void add_batch(const __grid_constant__ Batch batch, cudaTextureObject_t layers,
                          Voxels voxels) {
  const int3 p = place();
  if (!voxels.has(p.x, p.y, 0)) return;
  float sums[run] = {};
  for (int view = 0; view < batch.count; ++view) {
    const BarTerms bar = terms_of(batch.views[view], p.x, p.y);
    // A texel's centre is half a unit past its index.
    const float u = bar.column + 0.5F;
    const float v = row_at(bar, p.z * run) + 0.5F;
#pragma unroll
    for (int k = 0; k < run; ++k) {
      sums[k] += bar.weight *
                 tex2DLayered<float>(layers, u, v + float(k) * bar.row_step, batch.first + view);
    }
  }
#pragma unroll
  for (int k = 0; k < run; ++k) {
    if (voxels.has(p.x, p.y, p.z * run + k)) voxels.at(p.x, p.y, p.z * run + k) += sums[k];
  }
}

void textures(const Job& job) {
  const int views = int(job.views.size());
  const Voxels voxels{job.volume, job.size};
  for (int first = 0; first < views; first += Batch::capacity) {
    Batch batch{{}, first, std::min(Batch::capacity, views - first)};
    std::copy_n(&job.views[first], batch.count, batch.views);
    add_batch<<<flat_blocks(job, run), flat_block()>>>(batch, job.layers, voxels);
    check_launch();
  }
}

__global__ void gather_values(const float* volume, const Index* indices, int count, float* values) {
  if (const int k = place().x; k < count) values[k] = volume[indices[k]];
}

}  // namespace

const std::array<Rung, 6> rungs{{{"1 thread per bar", bars},
                                 {"2 parallel along z", tabulated<add_runs>},
                                 {"3 pixels in shared memory", tabulated<add_runs_from_patch>},
                                 {"4 thread per voxel", single_voxels},
                                 {"5 terms in shared memory", shared_terms},
                                 {"6 textures, many views", textures, true}}};

void gather(const float* volume, const Index* indices, int count, float* values) {
  gather_values<<<unsigned(divide_up(count, 256)), 256>>>(volume, indices, count, values);
  check_launch();
}

}  // namespace conebeam::ladder
