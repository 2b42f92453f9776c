#pragma once

// Turns values into bytes and back with cereal, for messages between copies of one program. A
// struct that is not plain data needs a function serialize(), which names its members.

#include <cereal/archives/binary.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/vector.hpp>
#include <sstream>
#include <string>
#include <type_traits>

#include "conebeam/error.hpp"

namespace cereal {

template <class Archive, class T>
  requires std::is_class_v<T> && std::is_trivially_copyable_v<T> && std::is_aggregate_v<T>
void serialize(Archive& archive, T& plain) {
  archive(binary_data(&plain, sizeof plain));
}

}  // namespace cereal

namespace conebeam::cluster {

template <class T>
std::string pack(const T& value) {
  std::ostringstream bytes;
  cereal::BinaryOutputArchive{bytes}(value);
  return std::move(bytes).str();
}

template <class T>
T unpack(std::string packed) try {
  std::istringstream bytes(std::move(packed));
  T value;
  cereal::BinaryInputArchive{bytes}(value);
  return value;
} catch (const cereal::Exception&) {
  throw Error("the ranks do not all run the same conebeam");
}

}  // namespace conebeam::cluster
