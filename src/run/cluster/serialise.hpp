#pragma once

#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <vector>

#include "conebeam/error.hpp"

// Turns values into bytes and back, for messages between copies of one program. A type is plain
// data, a string or a vector, or else has a function fields(T&) that ties its members together.

namespace conebeam::cluster {

/// Calls `bytes(pointer, count)` for each piece of a value. Containers take the length that it
/// leaves, so one walk serves both directions.
template <class T>
void walk(T& value, const auto& bytes) {
  if constexpr (std::is_trivially_copyable_v<T>) {
    bytes(reinterpret_cast<char*>(&value), sizeof(T));
  } else if constexpr (requires { value.resize(0); }) {
    std::size_t length = value.size();
    walk(length, bytes);
    value.resize(length);
    if constexpr (std::is_same_v<T, std::string>) {
      bytes(value.data(), length);
    } else {
      for (auto& item : value) walk(item, bytes);
    }
  } else {
    std::apply([&](auto&... field) { (walk(field, bytes), ...); }, fields(value));
  }
}

template <class T>
std::string pack(T value) {
  std::string packed;
  walk(value, [&](const char* piece, std::size_t count) { packed.append(piece, count); });
  return packed;
}

template <class T>
T unpack(std::string_view packed) {
  T value;
  walk(value, [&](char* piece, std::size_t count) {
    if (count > packed.size()) throw Error("the ranks do not all run the same conebeam");
    packed.remove_prefix(packed.copy(piece, count));
  });
  return value;
}

}  // namespace conebeam::cluster
