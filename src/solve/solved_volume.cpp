#include "solve/solved_volume.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <atomic>
#include <vector>

#include "solve/host_arrays.hpp"
#include "support/cancel.hpp"

namespace conebeam {
namespace {

/// Copies one slice of the wanted grid from the solved grid. Voxels to the side of the solved grid
/// are left as they are.
void cut_out(const SolvedVolume& solved, Index slice, std::span<float> out) {
  const Size3 size = solved.report.grid.size;
  const Size3 corner = solved.corner;
  const auto found_along = [&](int a) {
    return overlap({0, solved.wanted[a]}, {-corner[a], size[a] - corner[a]});
  };
  const Range columns = found_along(0);
  const Range lines = found_along(1);
  const Index z = corner[2] + slice;
  if (z < 0 || z >= size[2] || columns.empty()) {
    std::ranges::fill(out, 0.0F);
    return;
  }
  for (Index y = lines.begin; y < lines.end; ++y) {
    const Index first = (z * size[1] + corner[1] + y) * size[0] + corner[0] + columns.begin;
    copy_on_host(solved.scratch.get(), &solved.voxels[first], columns.size(),
                 &out[y * solved.wanted[0] + columns.begin]);
  }
}

}  // namespace

void SolvedVolume::write(VolumeSink& sink) const {
  std::atomic<Index> next = 0;
  tbb::parallel_for(0, writers, [&](int /*writer*/) {
    std::vector<float> slice(wanted[0] * wanted[1]);
    try {
      for (Index z = next++; z < wanted[2]; z = next++) {
        check_cancelled();
        cut_out(*this, z, slice);
        metal.apply(z, slice);
        sink.write(z, slice);
      }
    } catch (...) {
      next = wanted[2];  // The other writers stop too.
      throw;
    }
  });
}

}  // namespace conebeam
