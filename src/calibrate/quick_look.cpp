// Smaller scans over the same files.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <utility>

#include "conebeam/calibration.hpp"
#include "conebeam/error.hpp"

namespace conebeam {
namespace {

using Source = std::shared_ptr<const ProjectionSource>;

/// A source that reads bands is read so many pixels at a time, which stay in the cache.
constexpr Index band_pixels = Index{1} << 17;

/// Writes the means of the bins of some rows. Samples that are not above `least`, or not finite,
/// are left out, since a bad pixel could no longer be told once it was mixed with good ones.
template <class Sample>
void bin_rows(std::span<const Sample> samples, Index width, Detector bin, float least, float* out) {
  std::vector<float> sums(width);
  std::vector<float> counts(width);
  for (Index top = 0; (top + bin.rows) * width <= std::ssize(samples); top += bin.rows) {
    std::ranges::fill(sums, 0.0F);
    std::ranges::fill(counts, 0.0F);
    for (Index row = top; row < top + bin.rows; ++row) {
      for (Index column = 0; column < width; ++column) {
        const auto value = float(samples[row * width + column]);
        const bool good = value > least && value <= std::numeric_limits<float>::max();
        sums[column] += good ? value : 0.0F;
        counts[column] += good ? 1.0F : 0.0F;
      }
    }
    for (Index left = 0; left + bin.columns <= width; left += bin.columns) {
      float sum = 0;
      float count = 0;
      for (Index column = left; column < left + bin.columns; ++column) {
        sum += sums[column];
        count += counts[column];
      }
      *out++ = sum / count;  // NaN, and so still a bad pixel, if none was good.
    }
  }
}

constexpr float any_finite = -std::numeric_limits<float>::infinity();

class BinnedSource final : public ProjectionSource {
 public:
  BinnedSource(Source source, Detector bin, float least)
      : source_(std::move(source)), whole_(source_->layout()), bin_(bin), least_(least) {}

  [[nodiscard]] SourceLayout layout() const override {
    SourceLayout layout = whole_;
    layout.detector = {whole_.detector.columns / bin_.columns, whole_.detector.rows / bin_.rows};
    layout.sample = SampleType::float32;
    layout.working_bytes +=
        (rows_at_once() * bin_.rows * sample_bytes(whole_.sample) + 8) * whole_.detector.columns;
    return layout;
  }

  void read(Index view, Range rows, std::span<std::byte> out) const override {
    auto* const means = reinterpret_cast<float*>(out.data());
    if (whole_.sample == SampleType::uint16) {
      read_as<std::uint16_t>(view, rows, means);
    } else {
      read_as<float>(view, rows, means);
    }
  }

 private:
  [[nodiscard]] Index rows_at_once() const {
    if (!whole_.reads_bands) return whole_.detector.rows / bin_.rows;
    return std::max<Index>(band_pixels / (whole_.detector.columns * bin_.rows), 1);
  }

  template <class Sample>
  void read_as(Index view, Range rows, float* out) const {
    const Index width = whole_.detector.columns;
    std::vector<Sample> samples;
    for (Index first = rows.begin; first < rows.end; first += rows_at_once()) {
      const Range band{first * bin_.rows, std::min(first + rows_at_once(), rows.end) * bin_.rows};
      samples.resize(band.size() * width);
      source_->read(view, band, std::as_writable_bytes(std::span(samples)));
      bin_rows<Sample>(samples, width, bin_, least_,
                       out + (first - rows.begin) * (width / bin_.columns));
    }
  }

  Source source_;
  SourceLayout whole_;
  Detector bin_;
  float least_;
};

class CroppedSource final : public ProjectionSource {
 public:
  CroppedSource(Source source, Range columns, Range rows)
      : source_(std::move(source)), whole_(source_->layout()), columns_(columns), rows_(rows) {}

  [[nodiscard]] SourceLayout layout() const override {
    SourceLayout layout = whole_;
    layout.detector = {columns_.size(), rows_.size()};
    layout.working_bytes += rows_.size() * whole_.detector.columns * sample_bytes(whole_.sample);
    return layout;
  }

  void read(Index view, Range rows, std::span<std::byte> out) const override {
    const Index bytes = sample_bytes(whole_.sample);
    std::vector<std::byte> band(rows.size() * whole_.detector.columns * bytes);
    source_->read(view, {rows_.begin + rows.begin, rows_.begin + rows.end}, band);
    for (Index row = 0; row < rows.size(); ++row) {
      std::memcpy(&out[row * columns_.size() * bytes],
                  &band[(row * whole_.detector.columns + columns_.begin) * bytes],
                  columns_.size() * bytes);
    }
  }

 private:
  Source source_;
  SourceLayout whole_;
  Range columns_;
  Range rows_;
};

class ThinnedSource final : public ProjectionSource {
 public:
  ThinnedSource(Source source, Index step) : source_(std::move(source)), step_(step) {}

  [[nodiscard]] SourceLayout layout() const override {
    SourceLayout layout = source_->layout();
    layout.views = (layout.views - 1) / step_ + 1;
    return layout;
  }

  void read(Index view, Range rows, std::span<std::byte> out) const override {
    source_->read(view * step_, rows, out);
  }

 private:
  Source source_;
  Index step_;
};

/// Replaces a flat or dark image by what a source makes of it. A single value stays as it is.
void pass_through(std::vector<float>& image, Detector size, const auto& wrap) {
  if (image.size() == 1) return;
  if (std::ssize(image) != size.pixels()) {
    throw InputError(fmt::format("a flat or dark image of {} values is not {} x {}", image.size(),
                                 size.columns, size.rows));
  }
  const Source source = wrap(array_source(image, size));
  const Detector smaller = source->layout().detector;
  std::vector<float> result(smaller.pixels());
  source->read(0, {0, smaller.rows}, std::as_writable_bytes(std::span(result)));
  image = std::move(result);
}

template <class T>
std::vector<T> every_nth(const std::vector<T>& items, Index n) {
  std::vector<T> kept;
  for (Index i = 0; i < std::ssize(items); i += n) kept.push_back(items[i]);
  return kept;
}

}  // namespace

Scan binned(const Scan& scan, Index columns, Index rows) {
  const Detector whole = scan.geometry.detector();
  if (columns < 1 || rows < 1 || columns > whole.columns || rows > whole.rows) {
    throw InputError(fmt::format("bins of {} x {} pixels do not fit views of {} x {}", columns,
                                 rows, whole.columns, whole.rows));
  }
  const Detector bin{columns, rows};
  const auto above = [bin](float least) {
    return [=](Source source) -> Source {
      return std::make_shared<BinnedSource>(std::move(source), bin, least);
    };
  };
  std::vector<View> views = scan.geometry.views();
  for (View& view : views) {
    view.first_pixel = view.pixel(bin.middle_column(), bin.middle_row());
    view.column_step = double(columns) * view.column_step;
    view.row_step = double(rows) * view.row_step;
  }
  Scan result = scan;
  result.geometry = {{whole.columns / columns, whole.rows / rows}, std::move(views)};
  result.projections = above(scan.exposure ? 0 : any_finite)(scan.projections);
  if (result.exposure) {
    pass_through(result.exposure->flat, whole, above(0));
    pass_through(result.exposure->dark, whole, above(any_finite));
  }
  return result;
}

Scan cropped(const Scan& scan, Range columns, Range rows) {
  const Detector whole = scan.geometry.detector();
  const auto within = [](Range range, Index size) {
    return range.begin >= 0 && !range.empty() && range.end <= size;
  };
  if (!within(columns, whole.columns) || !within(rows, whole.rows)) {
    throw InputError(fmt::format(
        "columns {} to {} and rows {} to {} are no part of views of {} x {} pixels", columns.begin,
        columns.end - 1, rows.begin, rows.end - 1, whole.columns, whole.rows));
  }
  const auto crop = [=](Source source) -> Source {
    return std::make_shared<CroppedSource>(std::move(source), columns, rows);
  };
  std::vector<View> views = scan.geometry.views();
  for (View& view : views) view.first_pixel = view.pixel(double(columns.begin), double(rows.begin));
  Scan result = scan;
  result.geometry = {{columns.size(), rows.size()}, std::move(views)};
  result.projections = crop(scan.projections);
  if (result.exposure) {
    pass_through(result.exposure->flat, whole, crop);
    pass_through(result.exposure->dark, whole, crop);
  }
  return result;
}

Scan every_nth_view(const Scan& scan, Index n) {
  if (n < 1 || n > scan.geometry.view_count()) {
    throw InputError(
        fmt::format("must be from 1 to the {} views, not {}", scan.geometry.view_count(), n));
  }
  Scan result = scan;
  result.geometry = {scan.geometry.detector(), every_nth(scan.geometry.views(), n)};
  result.projections = std::make_shared<ThinnedSource>(scan.projections, n);
  if (result.exposure) result.exposure->view_scale = every_nth(scan.exposure->view_scale, n);
  return result;
}

}  // namespace conebeam
