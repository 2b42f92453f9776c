#pragma once

// The stand-in card lets a machine with no GPU test all the code that calls a Queue. It computes
// with the CPU's kernels, but is as strict as a real card:
//
//  - It has a small memory of its own, which starts out as NaN. Operations refuse any other memory.
//  - Work is queued, and is done as late as possible. So a transfer that does not wait for the work
//    gives a wrong result every time.
//  - It runs only the element kernels that the build would compile for CUDA.

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string_view>

#include "device/device.hpp"

namespace conebeam::standin {

inline constexpr int card_count = 2;
inline constexpr Index card_bytes = Index{512} << 20;

/// The devices "standin:0" and "standin:1".
Discovery discover();

/// The memory of one stand-in card. Thread-safe.
class CardMemory {
 public:
  static CardMemory& of(int card);

  /// Throws Error if the card is full.
  [[nodiscard]] Memory allocate(Index floats);

  /// Charges the card for memory that a CPU kernel allocates for itself, until the result is
  /// destroyed.
  [[nodiscard]] std::shared_ptr<void> reserve(Index bytes);

  /// Throws Error unless the `bytes` from `start` on lie within one allocation.
  void require_inside(const void* start, Index bytes) const;

  [[nodiscard]] Index free_bytes() const;

  /// Returns the most bytes that were in use at once since the previous call.
  Index take_peak();

 private:
  void charge(Index bytes);

  mutable std::mutex mutex_;
  std::map<const std::byte*, Index> allocations_;
  Index used_ = 0;
  Index peak_ = 0;
};

/// The names of the element kernels that are in a KernelList.
std::set<std::string_view>& listed_kernels();

template <class... Kernels>
bool register_kernels(KernelList<Kernels...> /*list*/) {
  (listed_kernels().insert(typeid(Kernels).name()), ...);
  return true;
}

}  // namespace conebeam::standin
