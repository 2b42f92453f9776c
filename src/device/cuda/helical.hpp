#pragma once

// The tiled back-projector for a helix. It needs an upright detector, and works in half precision.

#include "device/cuda/tiled.hpp"

namespace conebeam::cuda::tiled {

/// Whether the tiles are so narrow that the weights may be interpolated across them.
bool can_interpolate(const HelicalWeights& helix);

/// The memory that the weights take for each view of a batch, in a grid of this size.
Index lattice_bytes_per_view(Size3 size);

/// The job must outlive the back-projector.
std::unique_ptr<BackprojectionKernel> make_helical_backprojector(const Settings& settings,
                                                                 const FdkJob& job,
                                                                 const Capacity& capacity,
                                                                 cudaStream_t stream);

}  // namespace conebeam::cuda::tiled
