#include "scan/sampled_rows.hpp"

#include <algorithm>
#include <cstdint>

namespace conebeam {
namespace {

/// The middle of part k, if `whole` things are cut into equal parts.
Index middle_of_part(Index k, Index parts, Index whole) {
  return (2 * k + 1) * whole / (2 * parts);
}

template <class Sample>
std::vector<SampledRow> sample_rows_as(const ProjectionSource& source) {
  const SourceLayout layout = source.layout();
  const Index columns = layout.detector.columns;
  const Index rows = std::min<Index>(layout.detector.rows, 9);
  // An odd number of views looks along as many directions, even in a whole turn.
  const Index views = std::min<Index>(layout.views, layout.reads_bands ? 13 : 7);

  std::vector<SampledRow> sampled;
  std::vector<Sample> band;
  for (Index v = 0; v < views; ++v) {
    const Index view = middle_of_part(v, views, layout.views);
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

std::vector<SampledRow> sample_rows(const ProjectionSource& source) {
  return source.layout().sample == SampleType::uint16 ? sample_rows_as<std::uint16_t>(source)
                                                      : sample_rows_as<float>(source);
}

}  // namespace conebeam
