#pragma once

#include <string>
#include <vector>

#include "conebeam/types.hpp"

namespace conebeam {

struct DeviceInfo {
  std::string name;                  ///< As FdkOptions::device takes it: "cpu", "cuda:0".
  std::string description;           ///< The model, for people.
  Index memory = 0;                  ///< In bytes.
  std::vector<std::string> kernels;  ///< The back-projectors that FdkOptions::kernel can force.
  bool gpu = false;
};

struct DeviceList {
  std::vector<DeviceInfo> devices;  ///< The usable ones, best first.
  std::vector<std::string> notes;   ///< Why a GPU, or a whole back end, cannot be used.
};

/// Looks without starting any of them.
DeviceList list_devices();

/// Resets the CUDA cards that the library has opened, which takes the driver less time than
/// clearing up after a process. It is for a program that is about to end: all that the process has
/// on those cards is lost, other libraries' arrays too, and no object of this library may still use
/// one.
void close_devices();

}  // namespace conebeam
