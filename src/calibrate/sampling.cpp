#include "calibrate/sampling.hpp"

#include <fmt/format.h>
#include <tbb/info.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include "conebeam/error.hpp"
#include "device/host_rows.hpp"
#include "support/cancel.hpp"
#include "views/flat_field.hpp"

namespace conebeam::calibration {

Scan binned_to(Scan scan, Detector most) {
  const Detector whole = scan.geometry.detector();
  const SourceLayout layout = scan.projections->layout();
  if (layout.detector != whole || layout.views != scan.geometry.view_count()) {
    throw InputError(fmt::format(
        "the geometry has {} views of {} x {} pixels, but the projections {} of {} x {}",
        scan.geometry.view_count(), whole.columns, whole.rows, layout.views,
        layout.detector.columns, layout.detector.rows));
  }
  return binned(std::move(scan), (whole.columns - 1) / most.columns + 1,
                (whole.rows - 1) / most.rows + 1);
}

void run_within(const CalibrationLimits& limits, const std::function<void()>& work) {
  const int cores = tbb::info::default_concurrency();
  tbb::task_arena(limits.threads > 0 ? std::min(limits.threads, cores) : cores).execute(work);
}

std::vector<float> read_views(const Scan& scan, std::span<const Index> views,
                              const CalibrationLimits& limits,
                              const std::function<void(Index, std::span<float>)>& finish) {
  const SourceLayout layout = scan.projections->layout();
  // The caller's scan holds as much again as this binned one does.
  const Index memory = limits.memory > 0 ? limits.memory - 2 * layout.held_bytes : Index{1} << 30;
  const Index readers = std::clamp<Index>(memory / (layout.working_bytes + 1), 1,
                                          limits.threads > 0 ? limits.threads : max_views);
  const Index pixels = layout.detector.pixels();
  std::vector<float> images(views.size() * pixels);
  run_within({.threads = int(readers)}, [&] {
    tbb::parallel_for(Index{0}, std::ssize(views), [&](Index i) {
      check_cancelled();
      const auto image = std::span(images).subspan(i * pixels, pixels);
      scan.projections->read(views[i], {0, layout.detector.rows}, std::as_writable_bytes(image));
      finish(views[i], image);
    });
  });
  return images;
}

std::vector<float> read_line_integrals(const Scan& scan, std::span<const Index> views,
                                       const CalibrationLimits& limits) {
  const Detector size = scan.geometry.detector();
  const bool counts = scan.exposure.has_value();
  const Band exposure = flat_field_tables(counts ? &*scan.exposure : nullptr, size.columns,
                                          {0, size.rows}, {0, size.columns});
  return read_views(scan, views, limits, [&](Index, std::span<float> image) {
    const std::vector<float> samples(image.begin(), image.end());
    for (Index at = 0; at < size.pixels(); at += size.columns) {
      const MeasuredRow<const float*, float> row{.samples = &samples[at],
                                                 .dark = counts ? &exposure.dark[at] : nullptr,
                                                 .gain = counts ? &exposure.gain[at] : nullptr,
                                                 .columns = int(size.columns)};
      fill_bad_pixels(row, &image[at]);
    }
  });
}

}  // namespace conebeam::calibration
