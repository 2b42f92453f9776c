#pragma once

#include <string>
#include <vector>

#include "conebeam/types.hpp"

namespace conebeam {

struct DeviceInfo {
  std::string name;                  ///< As FdkOptions::device takes it: "cpu", "cuda:0".
  std::string description;           ///< The name of the model, for display.
  Index memory = 0;                  ///< In bytes.
  std::vector<std::string> kernels;  ///< The back-projectors that FdkOptions::kernel can force.
  bool gpu = false;
};

struct DeviceList {
  std::vector<DeviceInfo> devices;  ///< The usable devices, best first.
  std::vector<std::string> notes;   ///< Why a GPU, or a whole back end, cannot be used.
};

/// Lists the devices without initialising any of them.
DeviceList list_devices();

/// Resets the CUDA devices that the library has opened, which is quicker than leaving the driver to
/// clean up when the process exits. Call it only in a program that is about to end. Everything that
/// the process holds on those GPUs is lost, including other libraries' arrays, and no object of
/// this library may still be using one of them.
void close_devices();

}  // namespace conebeam
