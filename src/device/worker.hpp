#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "conebeam/array.hpp"
#include "conebeam/diagnostic.hpp"
#include "device/device.hpp"

namespace conebeam {

/// The one device that works on whole arrays.
struct Worker {
  /// Takes the first of those that are named, or the CPU if that cannot do the `work`, which is a
  /// plural for messages.
  Worker(const std::string& request, std::string_view work, bool only_convolves = false);

  /// In the stream of whichever array is on a card. Throws InputError if they name two.
  [[nodiscard]] std::unique_ptr<Queue> queue_for(const Place& first, const Place& second) const;

  /// Whether an array has to pass through its memory. Throws InputError if it is on another device.
  [[nodiscard]] bool stages(const Place& place, const Queue& queue) const;

  /// The lesser of a budget, if that is not 0, and most of what is free. Throws InputError, with
  /// the minimum, if that is under `least`.
  [[nodiscard]] Index usable_bytes(const Queue& queue, Index budget, Index least) const;

  std::shared_ptr<const Device> device;
  std::string name;
  std::vector<std::string> notes;
  std::vector<Diagnostic> warnings;
};

}  // namespace conebeam
