#include <vector>

#include "device/cuda/fft.hpp"
#include "device/cuda/image_filter.hpp"

namespace conebeam::cuda {
namespace {

constexpr int block_threads = 256;

/// blockIdx.y is the index of the image.
__global__ void multiply_spectra(float2* spectra, const float* response, Index pixels) {
  const Index at = Index{blockIdx.x} * block_threads + threadIdx.x;
  if (at >= pixels) return;
  float2& value = spectra[blockIdx.y * pixels + at];
  value = {value.x * response[at], value.y * response[at]};
}

class CudaImageFilter final : public ImageFilter {
 public:
  CudaImageFilter(Size3 box, std::span<const float> response, cudaStream_t stream)
      : box_(box),
        stream_(stream),
        response_(make_array<float>(std::ssize(response))),
        fft_({int(box[1]), int(box[0])}, int(box[2]), stream) {
    check(cudaGetDevice(&card_), "querying the card");
    std::vector<float> by_rows(response.size());
    for (Index x = 0; x < box[0]; ++x) {
      for (Index y = 0; y < box[1]; ++y) by_rows[y * box[0] + x] = response[x * box[1] + y];
    }
    copy(by_rows.data(), std::ssize(by_rows), response_.get(), stream);
    finish(stream);
  }

  void apply(float* images) override {
    select(card_);
    auto* const spectra = reinterpret_cast<float2*>(images);
    const Index pixels = box_[0] * box_[1];
    fft_.forward(spectra);
    multiply_spectra<<<dim3(divide_up(pixels, block_threads), box_[2]), block_threads, 0,
                       stream_>>>(spectra, response_.get(), pixels);
    check(cudaGetLastError(), "filtering images");
    fft_.inverse(spectra);
  }

 private:
  Size3 box_;
  int card_ = 0;
  cudaStream_t stream_;
  DeviceArray<float> response_;  ///< [y frequency][x frequency].
  Fft fft_;
};

}  // namespace

std::unique_ptr<ImageFilter> make_image_filter(Size3 box, std::span<const float> response,
                                               cudaStream_t stream) {
  return std::make_unique<CudaImageFilter>(box, response, stream);
}

}  // namespace conebeam::cuda
