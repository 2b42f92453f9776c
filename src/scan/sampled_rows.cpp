#include "scan/sampled_rows.hpp"

#include <algorithm>
#include <cstdint>

namespace conebeam {
namespace {

/// The middle of part k, if `whole` items are cut into `parts` equal parts.
Index middle_of_part(Index k, Index parts, Index whole) {
  return (2 * k + 1) * whole / (2 * parts);
}

template <class Sample>
std::vector<SampledRow> sample_rows_as(const ProjectionSource& source,
                                       std::span<const Index> views) {
  const SourceLayout layout = source.layout();
  const Index columns = layout.detector.columns;
  const Index rows = std::min<Index>(layout.detector.rows, 9);

  std::vector<SampledRow> sampled;
  std::vector<Sample> band;
  for (const Index view : views) {
    Range held{};
    for (Index r = 0; r < rows; ++r) {
      const Index row = middle_of_part(r, rows, layout.detector.rows);
      if (row >= held.end) {
        held = {row, layout.reads_bands ? row + 1 : layout.detector.rows};
        band.resize(held.size() * columns);
        source.read(view, held, std::as_writable_bytes(std::span(band)));
      }
      const auto first = band.begin() + (row - held.begin) * columns;
      sampled.push_back({view, row, {first, first + columns}});
    }
  }
  return sampled;
}

}  // namespace

std::vector<SampledRow> sample_rows(const ProjectionSource& source, std::span<const Index> views) {
  return source.layout().sample == SampleType::uint16 ? sample_rows_as<std::uint16_t>(source, views)
                                                      : sample_rows_as<float>(source, views);
}

std::vector<SampledRow> sample_rows(const ProjectionSource& source) {
  const SourceLayout layout = source.layout();
  // With an odd number of views, no two are opposite, so each has its own direction in a whole
  // turn.
  std::vector<Index> views(std::min<Index>(layout.views, layout.reads_bands ? 13 : 7));
  for (Index k = 0; k < std::ssize(views); ++k) {
    views[k] = middle_of_part(k, std::ssize(views), layout.views);
  }
  return sample_rows(source, views);
}

}  // namespace conebeam
