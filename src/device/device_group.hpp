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

/// What some work on whole arrays asks of its devices.
struct WorkKind {
  std::string_view name;        ///< A plural for messages, such as "projectors".
  bool divisible = false;       ///< Several devices can share it.
  bool only_convolves = false;  ///< OpenCL devices can do it too.
};

/// The devices that do some work on whole arrays.
struct DeviceGroup {
  /// Takes those that are named. The CPU stands in for any that cannot do the work.
  DeviceGroup(const std::string& request, const WorkKind& work);

  /// A queue for each device or, if either array is on a card, one in that array's stream. Throws
  /// InputError if that card is not in the group, or if the arrays name two cards or streams.
  [[nodiscard]] Queues queues(const Place& first = {}, const Place& second = {}) const;

  std::vector<std::shared_ptr<const Device>> devices;
  std::string name;  ///< Of the devices, with commas between them.
  std::vector<std::string> notes;
  std::vector<Diagnostic> warnings;
};

/// The card that either place is on, or else the host. Throws InputError if they differ.
Place common_card(const Place& first, const Place& second);

}  // namespace conebeam
