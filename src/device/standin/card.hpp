#pragma once

// The stand-in card lets a machine with no GPU test all that is above the seam. It computes with
// the CPU's kernels, but is as strict as a real card:
//
//  - Its memory is its own, small, and starts out as NaN. Operations refuse any other memory.
//  - Work is only queued, and is done late. So a transfer that does not wait for it gives a wrong
//    result every time.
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

  /// Counts bytes that a CPU kernel allocates for itself as the card's, while the result lasts.
  [[nodiscard]] std::shared_ptr<void> reserve(Index bytes);

  /// Throws Error unless so many bytes from `start` are within one allocation.
  void require_inside(const void* start, Index bytes) const;

  [[nodiscard]] Index free_bytes() const;

  /// The most that was in use at once since this was last asked.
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
bool enlist(KernelList<Kernels...> /*list*/) {
  (listed_kernels().insert(typeid(Kernels).name()), ...);
  return true;
}

}  // namespace conebeam::standin
