#pragma once

// FDK's back-projection of a planar job on the CPU.

#include <memory>
#include <string>

#include "device/cpu/kernels.hpp"
#include "device/fdk_operations.hpp"

namespace conebeam::cpu {

/// What the CPU's filter gives a back-projector.
struct CpuFiltered : Filtered {
  FilteredBatch pixels;
};

/// Whether the planar back-projector can serve the job: its views are planar, and it is no helix.
bool suits_planar(const FdkJob& job);

/// Adds the memory of the planar back-projector and its sums to the needs of the filter.
FdkNeeds with_planar_needs(FdkNeeds filter, const FdkJob& job, const Target& target);

/// The filtered views must have a zero before and after each column.
std::unique_ptr<Backprojector> make_planar_backprojector(const FdkContext& context,
                                                         const Target& target);

}  // namespace conebeam::cpu
