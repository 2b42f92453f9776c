#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "conebeam/array.hpp"
#include "conebeam/diagnostic.hpp"
#include "device/device.hpp"

namespace conebeam {

using Queues = std::vector<std::unique_ptr<Queue>>;

/// What an operation on whole arrays requires of its devices.
struct WorkKind {
  std::string_view name;   ///< A plural noun for messages, such as "projectors".
  bool divisible = false;  ///< Several devices can share the work.
  /// The work is only FDK or convolutions, so OpenCL devices can do it too.
  bool fdk_and_convolution_only = false;
};

/// The devices that are chosen for an operation on whole arrays.
struct DeviceGroup {
  /// Takes the devices that `request` names, without those that cannot do the work. If none of them
  /// can, the CPU does it.
  DeviceGroup(const std::string& request, const WorkKind& work);

  /// Makes a queue for each device. If either array is on a card, only that card gets a queue,
  /// which works in the array's stream. Throws InputError if that card is not in the group, or if
  /// the arrays are on different cards or in different streams.
  [[nodiscard]] Queues queues(const Place& first = {}, const Place& second = {}) const;

  std::vector<std::shared_ptr<const Device>> devices;
  std::string name;  ///< The devices' names, separated by commas.
  std::vector<std::string> notes;
  std::vector<Diagnostic> warnings;
};

/// Returns the place that is on a card, or the host if neither is. Throws InputError if the two are
/// on different cards or in different streams.
Place common_card(const Place& first, const Place& second);

}  // namespace conebeam
