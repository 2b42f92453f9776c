// A module that computes the benchmark's definition directly, on one thread and with each term in
// double.

#include "definition.hpp"
#include "interface.hpp"

using namespace conebeam;
using rabbitct::GlobalData;

bool RCTLoadAlgorithm(GlobalData*) { return true; }

bool RCTAlgorithmBackprojection(GlobalData* shared) {
  const ProjectionMatrix matrix = rabbitct::unpacked(shared->matrix);
  const Detector detector{shared->columns, shared->rows};
  const auto at = [&](Index index) { return shared->origin + double(index) * shared->voxel; };
  float* voxel = shared->volume;
  for (Index z = 0; z < shared->size; ++z) {
    for (Index y = 0; y < shared->size; ++y) {
      for (Index x = 0; x < shared->size; ++x) {
        const Vec3 point{at(x), at(y), at(z)};
        *voxel++ += float(rabbitct::contribution(matrix, shared->image, detector, point));
      }
    }
  }
  return true;
}

bool RCTFinishAlgorithm(GlobalData*) { return true; }

bool RCTUnloadAlgorithm(GlobalData*) { return true; }
