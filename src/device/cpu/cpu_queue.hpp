#pragma once

#include "device/cpu/kernels.hpp"
#include "device/host_queue.hpp"

namespace conebeam::cpu {

/// The kernels that FdkOptions::kernel can force on this processor.
std::vector<std::string> backprojector_names();

class CpuQueue : public HostQueue {
 public:
  [[nodiscard]] std::string device() const override { return "cpu"; }
  [[nodiscard]] Traits traits() const override;

  [[nodiscard]] std::unique_ptr<ImageFilter> image_filter(Size3 box,
                                                          std::span<const float> response) override;

  [[nodiscard]] FdkNeeds fdk_needs(const FdkJob& job) const override;
  [[nodiscard]] std::unique_ptr<RowFilter> row_filter(const FdkContext& context) override;
  [[nodiscard]] std::unique_ptr<Backprojector> backprojector(const FdkContext& context) override;

  void project(const Projection& part, const float* volume, float* views) override;
  void project_back(const Projection& part, const float* views, float* volume) override;
  void project_planar(const PlanarProjection& planar, const float* volume, float* views) override;
  void project_back_planar(const PlanarProjection& planar, const float* views,
                           float* volume) override;
  [[nodiscard]] Index useful_planar_bytes(Size3 volume, Size3 views) const override;

  bool convolve(const Layers& layers, const Convolution& taps, const float* in,
                float* out) override;
  void median(const Layers& layers, int side, const float* in, float* out) override;
  Moments measure(const Selection& selection) override;

 private:
  Target target_ = supported_targets().front();
};

}  // namespace conebeam::cpu
