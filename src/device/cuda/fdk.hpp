#pragma once

#include <memory>

#include "device/cuda/kernel_choice.hpp"
#include "device/fdk_operations.hpp"

namespace conebeam::cuda {

FdkNeeds needs_of(const FdkJob& job, const Card& card);

/// Both queue their work in `stream`.
std::unique_ptr<RowFilter> make_row_filter(const FdkContext& context, const Card& card,
                                           cudaStream_t stream);
std::unique_ptr<Backprojector> make_backprojector(const FdkContext& context, const Card& card,
                                                  cudaStream_t stream);

}  // namespace conebeam::cuda
