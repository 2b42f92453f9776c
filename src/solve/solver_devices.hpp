#pragma once

#include "device/device_group.hpp"

namespace conebeam {

/// The devices that may share a solver's projections.
class SolverDevices {
  DeviceGroup group_;  ///< It must outlive the queues.

 public:
  /// Takes those of the request that are worth using or, if y or x is on a card, that card alone.
  SolverDevices(const std::string& request, const Place& y, const Place& x);

  /// Whether several were asked for by name, and so must share the work even if one could hold it.
  [[nodiscard]] bool must_share() const { return named_ && queues.size() > 1; }

  /// Leaves all the work to the first device, unless they are to `share` it, and notes which.
  void settle(bool share);

  /// With commas between them.
  [[nodiscard]] std::string names() const;

  Queues queues;
  Queues first;  ///< One more queue on the first device, for steps that cannot be shared.
  std::vector<std::string> notes;
  std::vector<Diagnostic> warnings;

 private:
  bool named_;
};

}  // namespace conebeam
