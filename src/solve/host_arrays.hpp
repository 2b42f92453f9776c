#pragma once

// A solver's arrays on the host lie in memory if they fit, and otherwise in scratch files. A null
// Scratch means memory.

#include <functional>
#include <memory>
#include <string>

#include "conebeam/volume.hpp"
#include "device/scratch.hpp"
#include "run/budget.hpp"

namespace conebeam {

constexpr Index bytes_of(Index floats) { return floats * Index{sizeof(float)}; }

/// Plans a job's steps within a budget. The host's arrays are in `scratch`, or in memory if it is
/// null.
using StepPlanner = std::function<void(Index budget, Scratch* scratch)>;

/// Plans for arrays in memory if they fit, and then returns null. Otherwise it plans for scratch
/// files. Throws InputError, with the least budget that would do, if even those need more.
std::unique_ptr<Scratch> plan_arrays(const Budgets& budgets, const StepPlanner& plan);

/// Chooses a folder for `bytes` of scratch files, and returns a note for the user.
std::string place_scratch(Scratch& scratch, Index bytes, const std::filesystem::path& nearby);

/// Allocates an uninitialised array, in the scratch files or in memory.
Memory host_array(const Scratch* scratch, Index floats);

/// Copies between a host_array() and ordinary memory. Any thread may call it.
void copy_on_host(const Scratch* scratch, const float* from, Index count, float* to);

/// A sink that writes slices into a host_array().
class HostArraySink final : public VolumeSink {
 public:
  HostArraySink(const Scratch* scratch, float* voxels) : scratch_(scratch), voxels_(voxels) {}

  void write(Index z, std::span<const float> slice) override {
    copy_on_host(scratch_, slice.data(), std::ssize(slice), voxels_ + z * std::ssize(slice));
  }

 private:
  const Scratch* scratch_;
  float* voxels_;
};

}  // namespace conebeam
