// The transpose, as a gather: each voxel sums the rays that touch it, so there are no atomics.
//
// A ray that passes (Δb, Δc) from a voxel gives it value · length · (1 − |Δb|)(1 − |Δc|). With D
// for RayPass::along, both D Δb and D Δc are linear in the pixel. So once each pixel has been
// weighted by length / D², a term is weighted · (D − |D Δb|)(D − |D Δc|), with no division.

#include <climits>

#include "device/cuda/joseph.cuh"
#include "device/cuda/runtime.hpp"

namespace conebeam::cuda::joseph {
namespace {

constexpr int block_threads = 128;

/// Multiplies each pixel by its ray's length per plane, over D². Pixels whose rays belong to other
/// passes become zeros.
__global__ void weigh(AxisLayout layout, const RayPass* __restrict__ passes,
                      const float* __restrict__ views, float* __restrict__ weighted) {
  const RayPass& pass = passes[blockIdx.y];
  const int pitch = layout.columns + 2 * widest_tent;
  const int row = blockIdx.x;
  const float* from = views + (Index{pass.view} * layout.rows + row) * layout.columns;
  float* to = weighted + blockIdx.y * weighted_floats(layout) + Index{row} * pitch + widest_tent;
  for (int column = int(threadIdx.x) - widest_tent; column < layout.columns + widest_tent;
       column += block_threads) {
    const float u = first_coordinate(layout.columns) + float(column);
    const float v = first_coordinate(layout.rows) + float(row);
    const float along = pass.along(u, v);
    const bool owned = pass.spans(column) && pass.owns(u, v);
    to[column] = owned ? from[column] * pass.length(u, v) / (along * along * along) : 0;
  }
}

/// Whether all the rays of a box miss a voxel on the same side.
__device__ bool all_miss(RayForm along, RayForm miss, float2 middle, float2 half) {
  const auto never = [&](RayForm form) {
    return form(middle.x, middle.y) + fabsf(form.per_column) * half.x +
               fabsf(form.per_row) * half.y <=
           0;
  };
  return never(add(along, 1, miss)) || never(add(along, -1, miss));
}

/// The kernel for a detector in any pose. Each thread takes one voxel.
__global__ void __launch_bounds__(block_threads)
    gather(AxisLayout layout, PassTable passes, const float* __restrict__ weighted, float* volume) {
  const unsigned index = blockIdx.x * block_threads + threadIdx.x;
  if (index >= unsigned(layout.size[0] * layout.size[1] * layout.size[2])) return;
  const auto place = [&](int k) { return int(index / layout.strides[k] % layout.size[k]); };
  const int plane = place(0);
  const float a = first_coordinate(layout.size[0]) + float(plane);
  const float b = first_coordinate(layout.size[1]) + float(place(1));
  const float c = first_coordinate(layout.size[2]) + float(place(2));
  const int pitch = layout.columns + 2 * widest_tent;
  float sum = 0;
  for (int k = 0; k < passes.count; ++k, weighted += weighted_floats(layout)) {
    const RayPass& pass = passes.first[k];
    if (plane < pass.planes.begin || plane >= pass.planes.end) continue;
    const Shadow shadow(layout, pass, a, {b - 1, b + 1}, {c - 1, c + 1});
    if (shadow.empty()) continue;
    const RayForm along = pass.along;
    const RayForm miss_b = pass.miss(0, a, b);
    const RayForm miss_c = pass.miss(1, a, c);
    const float2 half{0.5F * float(layout.columns), 0.5F * float(layout.rows)};
    if (all_miss(along, miss_b, {}, half) || all_miss(along, miss_c, {}, half)) continue;
    for (int row = shadow.rows.x; row < shadow.rows.y; ++row) {
      const float* line = weighted + Index{row} * pitch + widest_tent;
      const float v = first_coordinate(layout.rows) + float(row);
      float u = first_coordinate(layout.columns) + float(shadow.columns.x);
#pragma unroll 2
      for (int column = shadow.columns.x; column < shadow.columns.y; ++column, ++u) {
        const float d = along(u, v);
        sum += line[column] * __saturatef(d - fabsf(miss_b(u, v))) *
               __saturatef(d - fabsf(miss_c(u, v)));
      }
    }
  }
  volume[index] += sum;
}

constexpr int pillar_height = 32;
/// Extra slots at each end of a pillar catch the terms that fall outside it.
constexpr int guard = 3;

/// A function of the row alone.
struct RowForm {
  float per_row;
  float constant;

  __device__ float operator()(float v) const { return fmaf(per_row, v, constant); }
};

/// The column at which a form is 0.
__device__ RowForm zero_of(RayForm form) {
  return {-form.per_row / form.per_column, -form.constant / form.per_column};
}

__device__ RowForm at_column(RayForm form, RowForm u) {
  return {fmaf(form.per_column, u.per_row, form.per_row),
          fmaf(form.per_column, u.constant, form.constant)};
}

/// The rays of one pass around a pillar, which is a line of voxels along z.
///
/// The rays of one row that touch the pillar are at nearly one height, so they share at most three
/// voxels: the nearest and its two neighbours. Let g be a ray's term without its last factor, and
/// let h = D Δc from the nearest voxel. That voxel gets Σ g (D − |h|), and its neighbours get Σ g
/// (|h| ± h) / 2. So each ray is visited only once.
struct Pillar {
  RayForm along;
  RayForm miss_b;
  RayForm height;  ///< D times a ray's height above the pillar's first voxel.
  RowForm left;    ///< The columns whose rays touch the pillar lie between `left` and `right`.
  RowForm right;

  __device__ Pillar(const RayPass& pass, float a, float b, float c)
      : along(pass.along), miss_b(pass.miss(0, a, b)), height(pass.miss(1, a, c)) {
    const float side = copysignf(1, miss_b.per_column);
    left = zero_of(add(miss_b, side, along));
    right = zero_of(add(miss_b, -side, along));
  }

  template <int columns>
  __device__ void add_rows(const AxisLayout& layout, int2 rows, const float* __restrict__ view,
                           float* sums) const {
    const RowForm middle{0.5F * (left.per_row + right.per_row),
                         0.5F * (left.constant + right.constant)};
    const RowForm middle_height = at_column(height, middle);
    const RowForm middle_along = at_column(along, middle);
    const float first_u = first_coordinate(layout.columns);
    // `start` counts from the border's first column, and its floor is the first column that touches
    // the pillar.
    const RowForm start{left.per_row, left.constant - first_u + (widest_tent + 1)};
    const float last_start = float(layout.columns + widest_tent);
    const int pitch = layout.columns + 2 * widest_tent;
    unsigned line = rows.x * pitch - rounding_bias_bits;
    float v = first_coordinate(layout.rows) + float(rows.x);
#pragma unroll 2
    for (int row = rows.x; row < rows.y; ++row, ++v, line += pitch) {
      const float column = __fadd_rd(fminf(fmaxf(start(v), 0), last_start), rounding_bias);
      const float* pixels = view + (line + __float_as_uint(column));
      const float u = (column - rounding_bias) + (first_u - widest_tent);
      const float level = __fdividef(middle_height(v), middle_along(v));
      const float nearest =
          fminf(fmaxf(level, 1 - guard), pillar_height + guard - 2) + rounding_bias;
      const float first_d = along(u, v);
      const float first_miss = miss_b(u, v);
      const float first_h = fmaf(rounding_bias - nearest, first_d, height(u, v));
      const float h_step = fmaf(rounding_bias - nearest, along.per_column, height.per_column);
      float whole = 0;
      float rise = 0;
      float spread = 0;
#pragma unroll
      for (int i = 0; i < columns; ++i) {
        const auto stepped = [&](float first, float step) {
          return i == 0 ? first : fmaf(float(i), step, first);
        };
        const float d = stepped(first_d, along.per_column);
        const float h = stepped(first_h, h_step);
        const float g = pixels[i] * __saturatef(d - fabsf(stepped(first_miss, miss_b.per_column)));
        whole = fmaf(g, d, whole);
        rise = fmaf(g, h, rise);
        spread = fmaf(g, fabsf(h), spread);
      }
      float* slot = sums + (__float_as_int(nearest) - rounding_bias_bits) * block_threads;
      slot[-block_threads] += 0.5F * (spread - rise);
      slot[0] += whole - spread;
      slot[block_threads] += 0.5F * (spread + rise);
    }
  }

  /// Calls the shortest unrolled version of add_rows() that has `wanted` columns.
  template <int columns = 2>
  __device__ void add_rows_of(int wanted, const AxisLayout& layout, int2 rows, const float* view,
                              float* sums) const {
    if constexpr (columns < widest_tent) {
      if (wanted > columns) return add_rows_of<columns + 1>(wanted, layout, rows, view, sums);
    }
    add_rows<columns>(layout, rows, view, sums);
  }
};

/// The kernel for passes along x or y whose rows are nearly level. Each thread takes a pillar, and
/// a warp's threads walk down the rows together, so that they read one or two cache lines at a
/// time.
__global__ void __launch_bounds__(block_threads)
    gather_rows(AxisLayout layout, PassTable passes, const float* __restrict__ weighted,
                float* volume) {
  __shared__ float all_sums[pillar_height + 2 * guard][block_threads];
  for (auto& slots : all_sums) slots[threadIdx.x] = 0;
  float* sums = &all_sums[guard][threadIdx.x];
  // A warp has 8 adjacent pillars along b, and a block has 8 along a, so a block writes whole
  // 32-byte sectors whichever of those axes is x.
  const int plane = blockIdx.y * 8 + threadIdx.x / 8 % 8;
  const int line = blockIdx.x * 16 + threadIdx.x / 64 * 8 + threadIdx.x % 8;
  const int first_z = blockIdx.z * pillar_height;
  const int slices = min(pillar_height, layout.size[2] - first_z);
  const float a = first_coordinate(layout.size[0]) + float(min(plane, layout.size[0] - 1));
  const float b = first_coordinate(layout.size[1]) + float(min(line, layout.size[1] - 1));
  const float c = first_coordinate(layout.size[2]) + float(first_z);

  for (int k = 0; k < passes.count; ++k, weighted += weighted_floats(layout)) {
    const RayPass& pass = passes.first[k];
    const Shadow shadow(layout, pass, a, {b - 1, b + 1}, {c - 1, c + float(slices)});
    const int2 rows = warp_span(shadow.empty() ? int2{INT_MAX, 0} : shadow.rows);
    if (rows.x >= rows.y) continue;
    const Pillar pillar(pass, a, b, c);
    const auto width = [&](int row) {
      const float v = first_coordinate(layout.rows) + float(row);
      return __float2int_ru(pillar.right(v) - pillar.left(v));
    };
    const int columns = warp_span({0, max(width(rows.x), width(rows.y))}).y;
    pillar.add_rows_of(columns, layout, rows, weighted, sums);
  }

  if (plane >= layout.size[0] || line >= layout.size[1]) return;
  float* voxel = volume + plane * layout.strides[0] + line * layout.strides[1];
  for (int z = 0; z < slices; ++z)
    voxel[(first_z + z) * layout.strides[2]] += sums[z * block_threads];
}

}  // namespace

void project_back(const AxisLayout& layout, PassTable passes, bool by_rows, const float* views,
                  float* scratch, float* volume, cudaStream_t stream) {
  weigh<<<dim3(layout.rows, passes.count), block_threads, 0, stream>>>(layout, passes.first, views,
                                                                       scratch);
  const auto [a, b, c] = layout.size;
  if (by_rows) {
    const dim3 blocks(divide_up(b, 16), divide_up(a, 8), divide_up(c, pillar_height));
    gather_rows<<<blocks, block_threads, 0, stream>>>(layout, passes, scratch, volume);
  } else {
    gather<<<divide_up(Index{a} * b * c, block_threads), block_threads, 0, stream>>>(
        layout, passes, scratch, volume);
  }
  check(cudaGetLastError(), "projecting back");
}

}  // namespace conebeam::cuda::joseph
