#pragma once

#include "device/device_group.hpp"

namespace conebeam {

/// The devices that may share a solver's projections.
class SolverDevices {
  DeviceGroup group_;  ///< It must outlive the queues.

 public:
  /// Takes the requested devices that are fast enough or, if y or x is on a card, that card alone.
  SolverDevices(const std::string& request, const Place& y, const Place& x);

  /// Whether several devices were named, and so must share the work even if one could hold it.
  [[nodiscard]] bool must_share() const { return named_ && queues.size() > 1; }

  /// Keeps only the first device, unless the devices are to `share` the work. Adds a note on which.
  void settle(bool share);

  /// The devices' names, separated by commas.
  [[nodiscard]] std::string names() const;

  Queues queues;
  Queues first;  ///< One more queue on the first device, for steps that cannot be shared.
  std::vector<std::string> notes;
  std::vector<Diagnostic> warnings;

 private:
  bool named_;
};

}  // namespace conebeam
