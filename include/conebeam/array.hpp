#pragma once

#include <concepts>
#include <span>
#include <string>
#include <utility>

namespace conebeam {

/// Where an array is stored: in the host's memory or on a GPU.
struct Place {
  std::string device;  ///< Empty for the host, or a GPU's name, such as "cuda:0".
  /// On a GPU, the cudaStream_t in which the array is written and read. Null is the default stream.
  void* stream = nullptr;

  [[nodiscard]] bool on_host() const { return device.empty(); }
};

/// Waits until the work that is queued in the stream of `place` is done.
void wait(const Place& place);

/// A reference to contiguous values that the caller owns, on the host or on a GPU. A std::vector or
/// std::span converts to an ArrayRef. A call that uses a GPU leaves that GPU as the current device
/// of the calling thread.
template <class T>
struct ArrayRef {
  std::span<T> values;
  Place place;

  ArrayRef(std::span<T> all, Place where) : values(all), place(std::move(where)) {}

  template <class Values>
    requires std::constructible_from<std::span<T>, Values>
  ArrayRef(Values&& on_host) : values(std::forward<Values>(on_host)) {}

  template <std::same_as<std::remove_const_t<T>> Writable>
  ArrayRef(const ArrayRef<Writable>& other) : values(other.values), place(other.place) {}
};

}  // namespace conebeam
