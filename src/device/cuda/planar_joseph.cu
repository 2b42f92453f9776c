// Joseph's projector and its transpose as matrix products. Both compute each weight from the same
// Ray by the same operations, so they differ only in how their inputs round to halves.

#include "device/cuda/planar_joseph.hpp"
#include "device/cuda/planar_product.cuh"

namespace conebeam::cuda::planar {
namespace {

__device__ bool owns(const LaunchPart& part, const RayPass& pass, int column) {
  return pass.spans(column) && pass.owns(first_coordinate(part.columns) + float(column), 0);
}

/// Rays that belong to other passes are moved to this position, where they meet no voxel.
constexpr float far_away = 1e9F;

__device__ Ray ray_of(const LaunchPart& part, const RayPass& pass, int column) {
  if (!owns(part, pass, column)) return {far_away, 0};
  const float u = first_coordinate(part.columns) + float(column);
  const float along = pass.along(u, 0);
  return {pass.offsets[0](u, 0) / along - first_coordinate(part.width),
          pass.slopes[0](u, 0) / along};
}

/// A ray's length from one plane to the next, in mm.
__device__ float length_of(const LaunchPart& part, const RayPass& pass, int column) {
  const float u = first_coordinate(part.columns) + float(column);
  return pass.length(u, 0) / pass.along(u, 0);
}

__device__ Index voxel_at(const LaunchPart& part, int a, int b, int slice) {
  return Index{part.first_slice + slice} * part.planes * part.width +
         (part.axis == 0 ? b * part.planes + a : a * part.width + b);
}

/// The rows that touch a run of slices.
struct NearRows {
  int begin = 0;
  int end;
  float start;  ///< The slice coordinate of row `begin`, counted from the run's first slice.
  float step;

  __device__ NearRows(const LaunchPart& part, IndexMap map, int first_slice, int slices)
      : end(part.rows), step(float(map.step)) {
    const double first = map.first - (part.first_slice + first_slice);
    if (step != 0) {
      const float one = (-1 - float(first)) / step;
      const float other = (float(slices) - float(first)) / step;
      begin = int(fminf(fmaxf(floorf(fminf(one, other)), 0), float(end)));
      end = int(fminf(fmaxf(floorf(fmaxf(one, other)) + 1, 0), float(end)));
    }
    start = float(first + map.step * begin);
  }

  __device__ float slice_of(int row) const { return fmaf(step, float(row - begin), start); }
};

struct PlaneSource {
  LaunchPart part;
  int first_plane;
  const float* volume;

  __device__ CellLine operator()(int step, int b, int first_slice) const {
    CellLine line;
#pragma unroll
    for (int k = 0; k < Cell::slices; ++k) {
      const int slice = first_slice + k;
      if (slice >= part.slices) continue;
      line.values[k] = part.scales[slice] * volume[voxel_at(part, first_plane + step, b, slice)];
    }
    return line;
  }
};

/// The forward projector. A block's square of points covers 16 detector columns of 16 passes.
__global__ void __launch_bounds__(block_threads, 2)
    trace_planes(LaunchPart part, int first_plane, Lines lines, int tile_passes, float* views) {
#if __CUDA_ARCH__ >= 800
  const int2 corner{int(blockIdx.y) * block_side, int(blockIdx.x) * block_side};
  WarpProduct product(lines, tile_passes);
  Ray rays[2]{{far_away, 0}, {far_away, 0}};
#pragma unroll
  for (int k = 0; k < 2; ++k) {
    const int2 own = product.own_point(k);
    if (corner.y + own.y >= part.pass_count) continue;
    rays[k] = ray_of(part, part.passes[corner.y + own.y].rays, corner.x + own.x);
  }

  const bool has_rays = __any_sync(~0U, rays[0].start != far_away || rays[1].start != far_away);
  float a = first_coordinate(part.planes) + float(first_plane);
  for (int step = 0; has_rays && step < lines.steps; ++step, ++a) {
    const float b[]{fmaf(a, rays[0].slope, rays[0].start), fmaf(a, rays[1].slope, rays[1].start)};
    // A ray needs the lines ⌈b⌉ − 1 and ⌈b⌉. Each window starts at the first line that some ray
    // still needs. For a ray that is done, the unsigned difference wraps round to a huge number.
    const unsigned last[]{unsigned(__float2int_ru(b[0])), unsigned(__float2int_ru(b[1]))};
    for (int done = 0; done < lines.count;) {
      const unsigned ahead = __reduce_min_sync(~0U, min(last[0] - done, last[1] - done));
      if (ahead > unsigned(lines.count - done)) break;
      const int first = (done + max(int(ahead) - 1, 0)) & ~1;
      const auto line = float(first + WarpProduct::own_line());
      product.add(step, first, tents(b[0] - line, b[0] - (line + 1)),
                  tents(b[1] - line, b[1] - (line + 1)));
      done = first + window;
    }
  }

  // Two threads share each ray's rows.
  const int2 point{int(threadIdx.x % block_side), int(threadIdx.x / block_side % block_side)};
  const int column = corner.x + point.x;
  const PlanarPass& pass = part.passes[min(corner.y + point.y, part.pass_count - 1)];
  const bool owned = corner.y + point.y < part.pass_count && owns(part, pass.rays, column);
  product.finish([&](int first_slice, const auto& sum) {
    const int slices = min(WarpProduct::round_slices, part.slices - first_slice);
    if (!owned || slices <= 0) return;
    const auto value = [&](int s) {
      return s >= 0 && s < slices ? __fdividef(sum(point, s), part.scales[first_slice + s]) : 0;
    };
    const float length = length_of(part, pass.rays, column);
    const NearRows rows(part, pass.slice_of_row, first_slice, slices);
    float* pixels = views + pass.rays.view * part.view_stride + column;
    for (int row = rows.begin + threadIdx.x / (block_threads / 2); row < rows.end; row += 2) {
      const float slice = rows.slice_of(row);
      if (!(slice > -1 && slice < float(slices))) continue;
      const float below = floorf(slice);
      const float blend =
          (below + 1 - slice) * value(int(below)) + (slice - below) * value(int(below) + 1);
      atomicAdd(pixels + row * part.row_stride, length * blend);
    }
  });
#endif
}

struct PassSource {
  LaunchPart part;
  const float* views;

  __device__ CellLine operator()(int step, int column, int first_slice) const {
    const PlanarPass& pass = part.passes[step];
    CellLine line;
    if (first_slice >= part.slices || !owns(part, pass.rays, column)) return line;
    const NearRows rows(part, pass.slice_of_row, first_slice, Cell::slices);
    const float* pixels = views + pass.rays.view * part.view_stride + column;
#pragma unroll 4
    for (int row = rows.begin; row < rows.end; ++row) {
      const float pixel = pixels[row * part.row_stride];
#pragma unroll
      for (int k = 0; k < Cell::slices; ++k) {
        line.values[k] += __saturatef(1 - fabsf(rows.slice_of(row) - float(k))) * pixel;
      }
    }
    const float length = length_of(part, pass.rays, column);
#pragma unroll
    for (int k = 0; k < Cell::slices; ++k) {
      const int slice = first_slice + k;
      line.values[k] = slice < part.slices ? line.values[k] * length * part.scales[slice] : 0;
    }
    return line;
  }
};

__global__ void tabulate_rays(LaunchPart part, int pitch, Ray* rays) {
  for (int column = threadIdx.x; column < pitch; column += blockDim.x) {
    rays[blockIdx.x * pitch + column] = ray_of(part, part.passes[blockIdx.x].rays, column);
  }
}

/// The first and last columns whose rays can touch a tile of 4 × 4 voxels. The first is rounded
/// down to an even number. The tile's corner is given as {b, a}.
__device__ int2 columns_of_tile(const LaunchPart& part, ColumnForms forms, int2 corner) {
  if (corner.x >= part.width || corner.y >= part.planes) return {0, -1};
  constexpr float slack = 0.01F;
  float low = far_away;
  float high = -far_away;
#pragma unroll
  for (int k = 0; k < 4; ++k) {
    const int a = k < 2 ? corner.y : min(corner.y + 3, part.planes - 1);
    const int b = k % 2 == 0 ? corner.x - 1 : min(corner.x + 4, part.width);
    const float u =
        forms(first_coordinate(part.planes) + float(a), first_coordinate(part.width) + float(b));
    low = fminf(low, u - first_coordinate(part.columns));
    high = fmaxf(high, u - first_coordinate(part.columns));
  }
  return {max(__float2int_ru(low - slack), forms.first_column) & ~1,
          min(__float2int_rd(high + slack), forms.last_column)};
}

/// The transpose. A block's square of points covers 16 voxels along b and 16 along a.
__global__ void __launch_bounds__(block_threads, 2)
    gather_passes(LaunchPart part, Lines lines, const Ray* rays, float* volume) {
  const int2 corner{block_in_strips().x * block_side, block_in_strips().y * block_side};
  if (corner.x >= part.width) return;
  WarpProduct product(lines, 4);
  const int2 tile{corner.x + product.point(0).x, corner.y + product.point(0).y};
  const float a = first_coordinate(part.planes) + float(corner.y + product.own_point(0).y);
  const float b[]{float(corner.x + product.own_point(0).x),
                  float(corner.x + product.own_point(1).x)};
  const int pitch = 2 * lines.pairs();
  const Ray* own_rays = rays + WarpProduct::own_line();

  int2 columns{};  // Each lane finds the tile's columns for one step in every 32.
  for (int step = 0; step < lines.steps; ++step) {
    if (step % 32 == 0) {
      const PlanarPass& pass = part.passes[min(step + WarpProduct::lane(), lines.steps - 1)];
      columns = columns_of_tile(part, pass.to_column, tile);
    }
    const int last = __shfl_sync(~0U, columns.y, step);
#pragma unroll 1
    for (int first = __shfl_sync(~0U, columns.x, step); first <= last; first += window) {
      const float4 two = __ldg(reinterpret_cast<const float4*>(own_rays + (step * pitch + first)));
      const float even = fmaf(a, two.y, two.x);
      const float odd = fmaf(a, two.w, two.z);
      product.add(step, first, tents(even - b[0], odd - b[0]), tents(even - b[1], odd - b[1]));
    }
  }

  // Neighbouring threads take neighbours along x, and two share each voxel's slices.
  const int x = threadIdx.x % block_side;
  const int y = threadIdx.x / block_side % block_side;
  const int2 point = part.axis == 0 ? int2{y, x} : int2{x, y};
  product.finish([&](int first_slice, const auto& sum) {
    if (corner.x + point.x >= part.width || corner.y + point.y >= part.planes) return;
    const int slices = min(WarpProduct::round_slices, part.slices - first_slice);
    for (int s = threadIdx.x / (block_threads / 2); s < slices; s += 2) {
      atomicAdd(volume + voxel_at(part, corner.y + point.y, corner.x + point.x, first_slice + s),
                __fdividef(sum(point, s), part.scales[first_slice + s]));
    }
  });
}

}  // namespace

void project(const LaunchPart& part, int first_plane, Lines lines, int tile_passes,
             const float* volume, float* views, cudaStream_t stream) {
  pack(lines, part.axis == 0, PlaneSource{part, first_plane, volume}, stream);
  // Passes are the fastest index of the launch, since the same columns of neighbouring passes meet
  // the same voxels.
  const dim3 grid(divide_up(part.pass_count, block_side), divide_up(part.columns, block_side));
  trace_planes<<<grid, block_threads, 0, stream>>>(part, first_plane, lines, tile_passes, views);
  check(cudaGetLastError(), "projecting");
}

void project_back(const LaunchPart& part, Lines lines, Ray* rays, const float* views, float* volume,
                  cudaStream_t stream) {
  pack(lines, false, PassSource{part, views}, stream);
  tabulate_rays<<<lines.steps, block_threads, 0, stream>>>(part, 2 * lines.pairs(), rays);
  const dim3 grid =
      in_strips(divide_up(part.width, block_side), divide_up(part.planes, block_side));
  gather_passes<<<grid, block_threads, 0, stream>>>(part, lines, rays, volume);
  check(cudaGetLastError(), "projecting back");
}

}  // namespace conebeam::cuda::planar
