#pragma once

// Routes a task's arrays that are in scratch files. They are read and written a layer at a time,
// like any other file, so the budget covers their tiles.

#include "device/scratch.hpp"
#include "run/task.hpp"

namespace conebeam {

/// Makes an input, which must be an array of floats on the host, be read through the scratch queue.
inline void read_by_layers(Input& input, const Scratch& scratch) {
  input.is_array = false;
  input.read = [&queue = scratch.queue(), array = input.array, layer_bytes = input.layer_bytes,
                row_bytes = input.row_bytes](Index layer, Range rows, std::span<std::byte> out) {
    const std::byte* first = array + layer * layer_bytes + rows.begin * row_bytes;
    queue.copy(reinterpret_cast<const float*>(first), std::ssize(out) / Index{sizeof(float)},
               reinterpret_cast<float*>(out.data()));
  };
}

/// Makes an output, which must be an array on the host, be written through the scratch queue.
inline void write_by_layers(Output& output, const Scratch& scratch) {
  output.is_array = false;
  output.write = [&queue = scratch.queue(), array = output.array](Index layer,
                                                                  std::span<const float> values) {
    queue.copy(values.data(), std::ssize(values), array + layer * std::ssize(values));
  };
}

}  // namespace conebeam
