#pragma once

#include <memory>

#include "device/fdk_operations.hpp"
#include "device/opencl/card.hpp"

namespace conebeam::opencl {

/// The names of the back-projector with and without Variant::texture.
inline constexpr const char* texture_kernel = "texture";
inline constexpr const char* direct_kernel = "direct";

/// Throws InputError if no buffer can hold one slice or one view.
FdkNeeds needs_of(const FdkJob& job, const Card& card);

std::unique_ptr<RowFilter> make_row_filter(const FdkContext& context, const Card& card);
std::unique_ptr<Backprojector> make_backprojector(const FdkContext& context, const Card& card);

}  // namespace conebeam::opencl
