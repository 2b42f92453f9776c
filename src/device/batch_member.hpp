#pragma once

#include "conebeam/array.hpp"
#include "conebeam/types.hpp"

namespace conebeam {

/// Member k of an array that holds a batch, one member after the other.
template <class T>
ArrayRef<T> member_of(const ArrayRef<T>& array, Index k, Index batch) {
  const Index each = std::ssize(array.values) / batch;
  return {array.values.subspan(k * each, each), array.place};
}

}  // namespace conebeam
