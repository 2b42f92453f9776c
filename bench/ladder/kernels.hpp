#pragma once

#include <cuda_runtime.h>

#include <array>
#include <span>

#include "conebeam/types.hpp"

namespace conebeam::ladder {

/// A matrix from voxel indices to pixels, for a detector that stands upright: a voxel's column and
/// depth do not depend on z. Each form is (per x, per y, constant).
struct UprightView {
  float3 column;
  float3 depth;
  float3 row;
  float row_per_z;
};

/// What the voxels of one bar, which is a line of voxels along z, have in common in one view.
struct alignas(16) BarTerms {
  float column;
  float first_row;  ///< The row at z = 0.
  float row_step;
  float weight;
};

/// One back-projection. Pointers are to device memory, but `views` is on the host.
struct Job {
  std::span<const UprightView> views;
  int2 detector;
  int3 size;
  const float* images;         ///< [view][row][column].
  cudaTextureObject_t layers;  ///< The same images as a texture, if the rung is `textured`.
  BarTerms* terms;             ///< Room for the terms of every bar.
  float* volume;               ///< [z][y][x]. The kernels add to it.
};

struct Rung {
  const char* name;
  void (*launch)(const Job&);  ///< Queues all the views on the default stream.
  bool textured = false;
};

extern const std::array<Rung, 6> rungs;

/// Queues values[k] = volume[indices[k]].
void gather(const float* volume, const Index* indices, int count, float* values);

}  // namespace conebeam::ladder
