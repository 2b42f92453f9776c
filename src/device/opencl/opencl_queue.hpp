#pragma once

#include <string>

#include "device/cpu/cpu_queue.hpp"
#include "device/opencl/card.hpp"

namespace conebeam::opencl {

/// Filters, back-projects and convolves on an OpenCL device. The queue takes arrays on the host and
/// copies them itself, so that the CPU can do every other operation.
class OpenClQueue final : public cpu::CpuQueue {
 public:
  OpenClQueue(const Card& card, std::string name) : card_(card), name_(std::move(name)) {}

  [[nodiscard]] std::string device() const override { return name_; }
  [[nodiscard]] Traits traits() const override;

  [[nodiscard]] Index free_memory(Index enough) const override;
  [[nodiscard]] HostBuffer allocate_on_host(Index bytes) override;

  [[nodiscard]] FdkNeeds fdk_needs(const FdkJob& job) const override;
  [[nodiscard]] std::unique_ptr<RowFilter> row_filter(const FdkContext& context) override;
  [[nodiscard]] std::unique_ptr<Backprojector> backprojector(const FdkContext& context) override;

  bool convolve(const Layers& layers, const Convolution& taps, const float* in,
                float* out) override;
  [[nodiscard]] MemoryUse convolution_scratch(Index bytes) const override;

 private:
  const Card& card_;
  std::string name_;
};

}  // namespace conebeam::opencl
