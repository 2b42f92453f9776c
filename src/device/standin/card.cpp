#include "device/standin/card.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "conebeam/error.hpp"

namespace conebeam::standin {

CardMemory& CardMemory::of(int card) {
  static std::array<CardMemory, card_count> cards;
  return cards.at(card);
}

void CardMemory::charge(Index bytes) {
  const std::scoped_lock lock(mutex_);
  if (used_ + bytes > card_bytes) throw Error("the stand-in card is out of memory");
  used_ += bytes;
  peak_ = std::max(peak_, used_);
}

std::shared_ptr<void> CardMemory::reserve(Index bytes) {
  charge(bytes);
  return {nullptr, [this, bytes](void*) { charge(-bytes); }};
}

Memory CardMemory::allocate(Index floats) {
  const Index bytes = floats * Index{sizeof(float)};
  charge(bytes);
  Memory memory(new float[floats], [this, bytes](float* values) {
    charge(-bytes);
    const std::scoped_lock lock(mutex_);
    allocations_.erase(reinterpret_cast<std::byte*>(values));
    delete[] values;
  });
  std::fill_n(memory.get(), floats, NAN);
  const std::scoped_lock lock(mutex_);
  allocations_[reinterpret_cast<std::byte*>(memory.get())] = bytes;
  return memory;
}

void CardMemory::require_inside(const void* start, Index bytes) const {
  const auto* first = static_cast<const std::byte*>(start);
  const std::scoped_lock lock(mutex_);
  if (auto found = allocations_.upper_bound(first); found != allocations_.begin()) {
    const auto [base, size] = *--found;
    if (std::less_equal()(first + bytes, base + size)) return;
  }
  throw Error("the stand-in card was given an array that is not in its memory");
}

Index CardMemory::free_bytes() const {
  const std::scoped_lock lock(mutex_);
  return card_bytes - used_;
}

Index CardMemory::take_peak() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(peak_, used_);
}

std::set<std::string_view>& listed_kernels() {
  static std::set<std::string_view> names;
  return names;
}

}  // namespace conebeam::standin
