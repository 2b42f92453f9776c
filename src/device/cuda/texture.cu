// The texture back-projector, which leaves the bilinear interpolation to the texture units.

#include "device/cuda/backprojection_kernel.hpp"
#include "device/cuda/local_view.cuh"

namespace conebeam::cuda {
namespace {

using TextureTile = Tile<16, 16, 16>;

/// Rows below the band are cleared, so that the image fades there as it does at its other edges.
__global__ void fill_layers(FilteredBatch batch, cudaSurfaceObject_t layers) {
  const int row = blockIdx.x;
  const int view = blockIdx.y;
  const Index start = (Index{view} * batch.rows + row) * batch.columns;
  for (int column = threadIdx.x; column < batch.columns; column += blockDim.x) {
    surf2DLayeredwrite(row < batch.rows ? batch.pixels[start + column] : 0.0F, layers,
                       column * int(sizeof(float)), row, view);
  }
}

__global__ void __launch_bounds__(TextureTile::threads)
    backproject(FilteredBatch batch, cudaTextureObject_t layers, OutputSlab target) {
  __shared__ LocalView views[max_batch_views];
  const TextureTile tile(target);
  if (!tile.is_wanted(target)) return;
  for (int view = threadIdx.x; view < batch.views; view += blockDim.x) {
    // A texel's centre is half a unit past its index.
    views[view] = localise(batch.matrices[view], tile.middle(target), -0.5, batch.first_row - 0.5);
  }
  __syncthreads();

  float sums[TextureTile::depth] = {};
  for (int view = 0; view < batch.views; ++view) {
    const auto [column, row, depth] = views[view];
    const float u0 = column(tile.dx(), tile.dy());
    const float v0 = row(tile.dx(), tile.dy());
    const float d0 = depth(tile.dx(), tile.dy());
#pragma unroll
    for (int k = 0; k < TextureTile::depth; ++k) {
      const float inverse = reciprocal(fmaf(depth.z, tile.dz(k), d0));
      const float value = tex2DLayered<float>(layers, fmaf(column.z, tile.dz(k), u0) * inverse,
                                              fmaf(row.z, tile.dz(k), v0) * inverse, view);
      sums[k] = fmaf(inverse * inverse, value, sums[k]);
    }
  }
  tile.add(sums, 1, target);
}

class TextureBackprojector final : public BackprojectionKernel {
 public:
  TextureBackprojector(Index columns, const Capacity& capacity, cudaStream_t stream)
      : stream_(stream), rows_(unsigned(capacity.band_rows)) {
    const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    cudaResourceDesc resource{.resType = cudaResourceTypeArray};
    check(cudaMalloc3DArray(&resource.res.array.array, &format,
                            make_cudaExtent(columns, capacity.band_rows, capacity.batch_views),
                            cudaArrayLayered | cudaArraySurfaceLoadStore),
          "allocating a texture");
    array_.reset(resource.res.array.array);
    const cudaTextureDesc sampling{.addressMode = {cudaAddressModeBorder, cudaAddressModeBorder},
                                   .filterMode = cudaFilterModeLinear};
    check(cudaCreateSurfaceObject(&surface_, &resource), "creating a surface");
    check(cudaCreateTextureObject(&texture_, &resource, &sampling, nullptr), "creating a texture");
  }

  TextureBackprojector(const TextureBackprojector&) = delete;
  TextureBackprojector& operator=(const TextureBackprojector&) = delete;

  ~TextureBackprojector() override {
    cudaDestroyTextureObject(texture_);
    cudaDestroySurfaceObject(surface_);
  }

  void prepare(const FilteredBatch& batch) override {
    fill_layers<<<dim3(rows_, batch.views), 256, 0, stream_>>>(batch, surface_);
    check(cudaGetLastError(), "filling a texture");
  }

  void add(const FilteredBatch& batch, const OutputSlab& target) override {
    backproject<<<TextureTile::count(target), TextureTile::threads, 0, stream_>>>(batch, texture_,
                                                                                  target);
    check(cudaGetLastError(), "launching the texture back-projector");
  }

 private:
  cudaStream_t stream_;
  unsigned rows_;
  Owner<cudaArray_t, cudaFreeArray> array_;
  cudaSurfaceObject_t surface_ = 0;
  cudaTextureObject_t texture_ = 0;
};

}  // namespace

std::unique_ptr<BackprojectionKernel> make_texture_kernel(Index columns, const Capacity& capacity,
                                                          cudaStream_t stream) {
  return std::make_unique<TextureBackprojector>(columns, capacity, stream);
}

}  // namespace conebeam::cuda
