#include "fbp/line_integrals.hpp"

#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <atomic>

#include "conebeam/error.hpp"
#include "device/weighted_row.hpp"
#include "fbp/exposure.hpp"
#include "fbp/report.hpp"
#include "fbp/survey.hpp"
#include "support/pieces.hpp"

namespace conebeam {

Index read_line_integrals(const Scan& scan, const Corrections& corrections, Range rows,
                          std::span<float> out, const Progress& progress) {
  const FdkProblem problem = pose_reading(scan, corrections, rows);
  const Index columns = problem.job.detector.columns;
  const Index views = scan.geometry.view_count();
  const Index batch = 2 * Index{tbb::this_task_arena::max_concurrency()};
  std::vector<std::byte> memory(problem.chunk_bytes(batch, rows.size()));
  BandExposure exposure = band_exposure(scan.exposure, columns, rows);
  std::optional<Survey> surveyed;
  if (survey_bytes(problem) > 0) {
    surveyed = survey(problem, std::ssize(memory), [&](double) { return progress(0); });
    surveyed->amend(exposure, rows);
  }

  std::atomic<Index> bad_pixels = 0;
  for_each_piece({0, views}, batch, [&](Range some) {
    if (!progress(double(some.begin) / double(views))) throw Cancelled();
    const Chunk chunk = problem.read_chunk(some, rows, memory.data());
    tbb::parallel_for(some.begin * rows.size(), some.end * rows.size(), [&](Index line) {
      const int bad =
          weighted_row(surveyed ? surveyed->job : problem.job, chunk, line / rows.size(), rows,
                       exposure, line % rows.size(), &out[line * columns]);
      if (bad > 0) bad_pixels += bad;
    });
  });
  require_data(problem, bad_pixels);
  return bad_pixels;
}

std::vector<float> line_integrals(const Scan& scan, const Corrections& corrections,
                                  const Progress& progress) {
  const Detector detector = scan.geometry.detector();
  std::vector<float> pixels(scan.geometry.view_count() * detector.pixels());
  read_line_integrals(scan, corrections, {0, detector.rows}, pixels,
                      [&](double done) { return !progress || progress(done); });
  return pixels;
}

}  // namespace conebeam
