#pragma once

// Where a solver's arrays lie on the host: in memory if they fit, and otherwise in scratch files. A
// null Scratch stands for memory.

#include <functional>
#include <memory>
#include <string>

#include "conebeam/volume.hpp"
#include "device/scratch.hpp"
#include "run/budget.hpp"

namespace conebeam {

constexpr Index bytes_of(Index floats) { return floats * Index{sizeof(float)}; }

/// Plans a job's steps within a budget, with the host's arrays in memory or, given one, in
/// `scratch`.
using StepPlanner = std::function<void(Index budget, Scratch* scratch)>;

/// Plans for arrays in memory if they fit, and then returns null. Otherwise it plans for scratch
/// files. Throws InputError, with the least budget that would do, if even those need more.
std::unique_ptr<Scratch> plan_arrays(const Budgets& budgets, const StepPlanner& plan);

/// Finds a folder for so many bytes of scratch files, and returns a note that says so.
std::string place_scratch(Scratch& scratch, Index bytes, const std::filesystem::path& nearby);

/// The values are unknown.
Memory host_array(const Scratch* scratch, Index floats);

/// Copies between such an array and ordinary memory. Any thread may call it.
void copy_on_host(const Scratch* scratch, const float* from, Index count, float* to);

/// Fills such an array with slices.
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
