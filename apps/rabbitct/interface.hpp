#pragma once

// The binary interface between a RabbitCT runner and its modules, from release 1.0.3 on.

#include <cstddef>
#include <cstdint>

namespace conebeam::rabbitct {

/// The data that a runner and its module share, which RabbitCT calls RabbitCtGlobalData.
/// docs/rabbitct.md gives the original names of the fields.
struct GlobalData {
  std::uint32_t size = 0;  ///< Voxels along each edge of the cube.
  std::uint32_t columns = 0;
  std::uint32_t rows = 0;
  double* matrix = nullptr;  ///< The current view's matrix: 3 × 4, column-major.
  float* image = nullptr;    ///< The current view's image.
  float voxel = 0;           ///< In mm.
  float origin = 0;          ///< Each coordinate of the first voxel's centre.
  float* volume = nullptr;   ///< The runner supplies it, unless the module does on loading.
  std::uint32_t buffer_count = 0;
  /// The buffers that a batch's images are read into. The runner supplies them, unless the module
  /// does on loading.
  float** buffers = nullptr;
  std::uint32_t views = 0;
  std::uint32_t view = 0;
  double** matrices = nullptr;  ///< The matrices of all views.
  std::uint32_t batch_views = 0;
  std::uint32_t starts_batch = 0;
};

static_assert(sizeof(GlobalData) == 88 && offsetof(GlobalData, volume) == 40 &&
              offsetof(GlobalData, matrices) == 72);

}  // namespace conebeam::rabbitct

// What a module exports, in the order of the calls. False stops the run.
extern "C" {
bool RCTPrepareAlgorithm(conebeam::rabbitct::GlobalData* shared);  // Optional.
bool RCTLoadAlgorithm(conebeam::rabbitct::GlobalData* shared);
bool RCTAlgorithmBackprojection(conebeam::rabbitct::GlobalData* shared);  // Once a view, and timed.
bool RCTFinishAlgorithm(conebeam::rabbitct::GlobalData* shared);
bool RCTUnloadAlgorithm(conebeam::rabbitct::GlobalData* shared);
}
