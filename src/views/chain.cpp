#include "views/chain.hpp"

#include <algorithm>

#include "scan/checks.hpp"
#include "scan/memory.hpp"
#include "views/binning.hpp"
#include "views/flat_field.hpp"
#include "views/stages.hpp"

namespace conebeam {
namespace {

Segment plain_segment(Detector detector, SampleType sample, Index views) {
  return {{.detector = detector, .sample = sample, .lights = std::vector(views, steady_light)}};
}

}  // namespace

Band RowProgram::band(Range rows) const {
  Band band = flat_field_tables(exposure.get(), detector.columns, rows, {0, detector.columns});
  if (errors.empty()) return band;
  const auto own = std::span(errors).subspan((rows.begin - surveyed_rows.begin) * detector.columns,
                                             rows.size() * detector.columns);
  if (band.gain.empty()) band.dark.assign(own.begin(), own.end());
  for (std::size_t k = 0; k < band.gain.size(); ++k) band.gain[k] *= std::exp(own[k]);
  return band;
}

StageChain::StageChain(const Scan& scan, const Corrections& corrections, const Orbit* filter_orbit)
    : geometry(scan.geometry) {
  validate(scan);
  check_stage_options(corrections.by_name);
  // A binned scan is read at its full size, so that the device can mend pixels before it bins them.
  std::optional<Unbinned> whole = unbinned(scan);
  const Scan& stored = whole ? whole->scan : scan;
  source = stored.projections;
  const SourceLayout layout = source->layout();
  segments.push_back(plain_segment(layout.detector, layout.sample, layout.views));

  held_bytes = host_bytes_of(scan) + image_bytes(stored.exposure);
  std::shared_ptr<const Exposure> exposure;
  if (stored.exposure) {
    exposure = whole ? std::make_shared<Exposure>(std::move(*whole->scan.exposure))
                     : std::make_shared<Exposure>(*scan.exposure);
  }
  const StageRequest request{corrections, exposure,
                             whole ? std::optional(whole->bin) : std::nullopt, filter_orbit,
                             scan.assumed_lengths};
  for (const StageKind* kind : stage_kinds()) kind->add(request, *this);
}

void StageChain::add_survey(std::function<std::unique_ptr<Survey>()> make) {
  program().corrections.active = 1;
  segments.back().surveys.push_back(std::move(make));
}

void StageChain::append(std::shared_ptr<const ViewStage> stage, Geometry after) {
  segments.back().stage = std::move(stage);
  geometry = std::move(after);
  segments.push_back(
      plain_segment(geometry.detector(), SampleType::float32, geometry.view_count()));
}

std::vector<Range> rows_through(Segments segments, Range rows) {
  std::vector<Range> all(segments.size(), rows);
  for (std::size_t k = all.size() - 1; k > 0; --k)
    all[k - 1] = segments[k - 1].stage->needs(all[k]);
  return all;
}

std::vector<Index> most_rows_through(Segments segments, Index rows) {
  std::vector<Index> most(segments.size());
  most.back() = rows;
  for (std::size_t k = most.size() - 1; k > 0; --k) {
    for (Index first = 0; first + most[k] <= segments[k].program.detector.rows; ++first) {
      const Range needed = segments[k - 1].stage->needs({first, first + most[k]});
      most[k - 1] = std::max(most[k - 1], needed.size());
    }
  }
  return most;
}

}  // namespace conebeam
