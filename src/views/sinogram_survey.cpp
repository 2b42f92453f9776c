#include "views/sinogram_survey.hpp"

#include <cmath>

#include "conebeam/error.hpp"
#include "views/detector_rows.hpp"
#include "views/rings_kernels.hpp"

namespace conebeam {

SinogramSurvey::Axis::Axis(const Geometry& geometry) : detector(geometry.detector()) {
  try {
    const Orbit orbit = unwound_orbit(geometry);
    if (orbit.sideways || orbit.alternates || orbit.roll > max_filtered_roll) return;
    const View& view = geometry.views().front();
    column = orbit.axis_column;
    slope = std::tan(radians(orbit.axis_tilt)) * norm(view.row_step) / norm(view.column_step);
  } catch (const InputError&) {
    column.reset();  // The views do not turn about an axis, so there is no mirror symmetry.
  }
}

Index SinogramSurvey::sums_per_row(Index columns, Index views) const {
  return kernels::SumBlocks::sums_per_pixel(int(blocks_for(views))) * columns;
}

void SinogramSurvey::add(Queue& queue, const SurveyBatch& batch) const {
  const Stack& in = batch.measured;
  queue.for_each({in.columns, in.rows.size(), 1},
                 kernels::SumBlocks{in, batch.values, int(batch.first), int(batch.views),
                                    int(blocks_for(batch.views)), batch.sums, batch.stride});
}

Index SinogramSurvey::working_bytes() const {
  constexpr Index copies_of_the_blocks = 20;
  return copies_of_the_blocks * most_blocks * detector_.columns * Index{sizeof(float)};
}

stripes::Sinogram SinogramSurvey::sinogram_of(std::span<const float> sums,
                                              const RowFindings& findings) const {
  const Index columns = detector_.columns;
  const Index blocks = blocks_for(findings.views);
  stripes::Sinogram sinogram{.faulty = findings.stuck};
  for (Index k = 0; k < blocks; ++k) {
    const Index count =
        divide_up((k + 1) * findings.views, blocks) - divide_up(k * findings.views, blocks);
    const Index bends = std::max<Index>(k == 0 ? count - 2 : count, 1);
    sinogram.means.emplace_back(&sums[k * columns], columns) /= float(count);
    sinogram.roughness.emplace_back(&sums[(blocks + k) * columns], columns) /= float(bends);
  }
  if (axis_.column) {
    sinogram.mirror.axis_column =
        *axis_.column + axis_.slope * (double(findings.row) - detector_.middle_row());
  }
  return sinogram;
}

}  // namespace conebeam
