// The direct back-projector, which interpolates in float32 from plain loads.

#include "device/cuda/backprojection_kernel.hpp"
#include "device/cuda/local_helix.cuh"

namespace conebeam::cuda {
namespace {

using DirectTile = Tile<16, 16, 8>;

template <bool helical>
__global__ void __launch_bounds__(DirectTile::threads)
    backproject(FilteredBatch batch, OutputSlab target) {
  __shared__ LocalView views[max_batch_views];
  __shared__ int2 anchors[max_batch_views];
  __shared__ LocalHelix helices[helical ? max_batch_views : 1];
  __shared__ bool sees_tile[helical ? max_batch_views : 1];
  const DirectTile tile(target);
  if (!tile.is_wanted(target)) return;
  for (int view = threadIdx.x; view < batch.views; view += blockDim.x) {
    const ProjectionMatrix matrix = batch.matrices[view];
    const Vec3 middle = tile.middle(target);
    // The middle of a tile that overhangs the grid may project to anywhere.
    const auto anchor = [&](const LinearForm& form, int first, int count) {
      return int(fmin(fmax(form(middle) / matrix.depth(middle) - first, 0.0), double(count)));
    };
    anchors[view] = {anchor(matrix.column, 0, batch.columns),
                     anchor(matrix.row, batch.first_row, batch.rows)};
    views[view] = localise(matrix, middle, anchors[view].x, batch.first_row + anchors[view].y);
    if constexpr (helical) {
      helices[view] = localise(batch.helix[view], middle);
      sees_tile[view] = helices[view].template sees<DirectTile>(batch.window);
    }
  }
  __syncthreads();

  const int slices = target.slices - tile.first.z;
  float sums[DirectTile::depth] = {};
  for (int view = 0; view < batch.views; ++view) {
    if (helical && !sees_tile[view]) continue;
    std::array<float, DirectTile::depth> weights{};
    if constexpr (helical) {
      weights = helices[view].template weights<DirectTile::depth>(batch.window, tile.dx(),
                                                                  tile.dy(), tile.dz(0));
    }
    const auto [column, row, depth] = views[view];
    const int2 anchor = anchors[view];
    const float* image = batch.pixels + Index{view} * batch.rows * batch.columns;
    const auto pixel = [&](unsigned c, unsigned r) {
      return c < unsigned(batch.columns) && r < unsigned(batch.rows)
                 ? __ldg(image + r * batch.columns + c)
                 : 0.0F;
    };
    const float u0 = column(tile.dx(), tile.dy());
    const float v0 = row(tile.dx(), tile.dy());
    const float d0 = depth(tile.dx(), tile.dy());
#pragma unroll
    for (int k = 0; k < DirectTile::depth; ++k) {
      if (k >= slices) break;
      const float weight = helical ? weights[k] : 1;
      if (weight == 0) continue;
      const float inverse = reciprocal(fmaf(depth.z, tile.dz(k), d0));
      const float u = fmaf(column.z, tile.dz(k), u0) * inverse;
      const float v = fmaf(row.z, tile.dz(k), v0) * inverse;
      const int left = __float2int_rd(u);
      const int top = __float2int_rd(v);
      const unsigned c = unsigned(left) + anchor.x;
      const unsigned r = unsigned(top) + anchor.y;
      const auto along = [&](unsigned line) {
        const float low = pixel(c, line);
        return fmaf(u - float(left), pixel(c + 1, line) - low, low);
      };
      const float upper = along(r);
      sums[k] = fmaf(weight * inverse * inverse, fmaf(v - float(top), along(r + 1) - upper, upper),
                     sums[k]);
    }
  }
  tile.add(sums, 1, target);
}

class DirectBackprojector final : public BackprojectionKernel {
 public:
  explicit DirectBackprojector(cudaStream_t stream) : stream_(stream) {}

  void add(const FilteredBatch& batch, const OutputSlab& target) override {
    const auto kernel = batch.helix != nullptr ? backproject<true> : backproject<false>;
    kernel<<<DirectTile::count(target), DirectTile::threads, 0, stream_>>>(batch, target);
    check(cudaGetLastError(), "launching the direct back-projector");
  }

 private:
  cudaStream_t stream_;
};

}  // namespace

std::unique_ptr<BackprojectionKernel> make_direct_kernel(cudaStream_t stream) {
  return std::make_unique<DirectBackprojector>(stream);
}

}  // namespace conebeam::cuda
