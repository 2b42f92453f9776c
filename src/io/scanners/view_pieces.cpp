#include "io/scanners/view_pieces.hpp"

#include <algorithm>
#include <cstdint>

#include "io/scanners/image_source.hpp"
#include "support/cancel.hpp"
#include "support/pieces.hpp"

namespace conebeam::scanners {
namespace {

constexpr Index piece_pixels = Index{1} << 21;

}  // namespace

void for_each_row(const ProjectionSource& source, Index view,
                  const std::function<void(Index, std::span<const float>)>& visit) {
  const SourceLayout layout = source.layout();
  const Index columns = layout.detector.columns;
  const Index rows = layout.detector.rows;
  const Index row_bytes = columns * sample_bytes(layout.sample);
  const Index band_rows = layout.reads_bands ? divide_up(piece_pixels, columns) : rows;
  std::vector<std::byte> band;
  std::vector<float> pixels(columns);
  for_each_piece({0, rows}, band_rows, [&](Range some) {
    check_cancelled();
    band.resize(some.size() * row_bytes);
    source.read(view, some, band);
    for (Index row = some.begin; row < some.end; ++row) {
      const auto stored = std::span(band).subspan((row - some.begin) * row_bytes, row_bytes);
      if (layout.sample == SampleType::float32) {
        visit(row, as_samples<float>(stored));
      } else {
        std::ranges::copy(as_samples<std::uint16_t>(stored), pixels.begin());
        visit(row, pixels);
      }
    }
  });
}

Index row_reading_bytes(const SourceLayout& layout) {
  const Index view_bytes = layout.detector.pixels() * sample_bytes(layout.sample);
  return layout.working_bytes + (layout.reads_bands ? 0 : view_bytes);
}

std::vector<float> mean_frame(const ProjectionSource& source) {
  const SourceLayout layout = source.layout();
  std::vector<float> sum(layout.detector.pixels());
  for (Index frame = 0; frame < layout.views; ++frame) {
    for_each_row(source, frame, [&](Index row, std::span<const float> pixels) {
      const auto own = sum.begin() + row * layout.detector.columns;
      std::transform(pixels.begin(), pixels.end(), own, own, std::plus{});
    });
  }
  for (float& value : sum) value /= float(layout.views);
  return sum;
}

}  // namespace conebeam::scanners
