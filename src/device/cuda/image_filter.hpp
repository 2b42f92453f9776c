#pragma once

#include <memory>
#include <span>

#include "device/cuda/runtime.hpp"
#include "device/fourier.hpp"

namespace conebeam::cuda {

/// As Queue::image_filter(), on the current card.
std::unique_ptr<ImageFilter> make_image_filter(Size3 box, std::span<const float> response,
                                               cudaStream_t stream);

}  // namespace conebeam::cuda
