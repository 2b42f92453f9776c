#pragma once

// One suite runs on every kernel of every device of the machine.

#include <gtest/gtest.h>

#include <algorithm>
#include <cctype>
#include <ostream>
#include <string>
#include <vector>

#include "conebeam/devices.hpp"
#include "conebeam/error.hpp"
#include "support/scenes.hpp"

namespace conebeam::test {

inline const Grid middle_slice{.size = {81, 81, 1}};

struct Target {
  std::string device;
  std::string kernel;  ///< Empty for the device's own choice.
  Precision precision = Precision::fast;
  bool present = true;

  [[nodiscard]] std::string label() const {
    std::string text = device + "_" + kernel;
    if (kernel.empty()) text += precision == Precision::fast ? "fast" : "exact";
    std::ranges::replace_if(text, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
    return text;
  }

  /// Whether it uses halves or hardware interpolation, or may.
  [[nodiscard]] bool approximate() const {
    if (kernel.empty()) return precision == Precision::fast && device != "reference";
    return kernel.find("half") != std::string::npos || kernel == "texture";
  }

  friend void PrintTo(const Target& target, std::ostream* out) { *out << target.label(); }
};

/// A back end that finds no device gets one target, whose tests skip.
inline std::vector<Target> all_targets() {
  std::vector<Target> targets;
  for (const DeviceInfo& device : list_devices().devices) {
    if (device.name.find(':') != std::string::npos && !device.name.ends_with(":0")) continue;
    if (device.name.starts_with("cuda")) {
      targets.push_back({device.name, "", Precision::fast});
      targets.push_back({device.name, "", Precision::exact});
    }
    for (const std::string& kernel : device.kernels) targets.push_back({device.name, kernel});
  }
  targets.push_back({"standin:0", "", Precision::exact});
  for (const char* device : {"cuda:0", "opencl:0"}) {
    if (std::ranges::count(targets, device, &Target::device) == 0) {
      targets.push_back({.device = device, .present = false});
    }
  }
  return targets;
}

/// Each device once, with its own choice of kernel.
inline std::vector<Target> each_device() {
  std::vector<Target> targets;
  for (const Target& target : all_targets()) {
    if (target.device == "reference" ||
        (!targets.empty() && targets.back().device == target.device))
      continue;
    targets.push_back({.device = target.device, .present = target.present});
  }
  return targets;
}

struct Result {
  Volume volume;
  Report report;
};

class EveryDevice : public testing::TestWithParam<Target> {
 protected:
  void SetUp() override {
    if (!GetParam().present) GTEST_SKIP() << "this machine has no " << GetParam().device;
  }

  /// Every voxel is computed and kept, whatever the scan. Where a forced kernel cannot serve a
  /// geometry, the device's choice stands in for it.
  static Result run(const Scan& scan, const Grid& grid, FdkOptions options = {}) {
    const Target& target = GetParam();
    options = plain_fdk(options);
    options.device = target.device;
    options.kernel = target.kernel;
    options.precision = target.approximate() ? Precision::fast : Precision::exact;
    try {
      return run_with(scan, grid, options);
    } catch (const InputError& error) {
      if (std::string(error.what()).find("cannot serve this job") == std::string::npos) throw;
      options.kernel.clear();
      return run_with(scan, grid, options);
    }
  }

  static Volume reconstruct(const Phantom& phantom, const Geometry& geometry, const Grid& grid) {
    return run(simulate(phantom, geometry), grid).volume;
  }

  static Volume reconstruct(const Phantom& phantom, const CircularOrbit& orbit, const Grid& grid) {
    return reconstruct(phantom, Geometry::circular(orbit), grid);
  }

 private:
  static Result run_with(const Scan& scan, const Grid& grid, const FdkOptions& options) {
    Result result{{grid, std::vector<float>(grid.voxels(), std::nanf(""))}, {}};
    ArraySink sink(result.volume.voxels);
    result.report = Fdk(scan, grid, options).run(sink);
    return result;
  }
};

inline std::string label_of(const testing::TestParamInfo<Target>& info) {
  return info.param.label();
}

}  // namespace conebeam::test
