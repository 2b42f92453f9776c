// Scans of a part of the detector, or of some of the views.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "conebeam/calibration.hpp"
#include "conebeam/error.hpp"
#include "scan/sources.hpp"
#include "support/pieces.hpp"

namespace conebeam {
namespace {

using Source = std::shared_ptr<const ProjectionSource>;

/// A small copy of a flat or dark image, as the means of square blocks of its pixels.
class BlockMeans {
 public:
  BlockMeans() = default;

  BlockMeans(const std::vector<float>& image, Detector size)
      : size_(size), side_(divide_up(std::max(size.columns, size.rows), 128)) {
    if (std::ssize(image) != size.pixels()) {
      means_ = image;
      return;
    }
    means_.resize(block_of(size.columns - 1, size.rows - 1) + 1);
    std::vector<float> counts(means_.size());
    for (Index y = 0; y < size.rows; ++y) {
      for (Index x = 0; x < size.columns; x += side_) {
        const Index block = block_of(x, y);
        const Index width = std::min(side_, size.columns - x);
        for (const float value : std::span(image).subspan(y * size.columns + x, width)) {
          if (!std::isfinite(value)) continue;
          means_[block] += value;
          ++counts[block];
        }
      }
    }
    std::ranges::transform(means_, counts, means_.begin(), std::divides());
  }

  /// Expands the means to a full image. An image that was a single value stays a single value.
  [[nodiscard]] std::vector<float> image() const {
    if (means_.size() <= 1) return means_;
    std::vector<float> pixels;
    pixels.reserve(size_.pixels());
    for (Index y = 0; y < size_.rows; ++y) {
      for (Index x = 0; x < size_.columns; ++x) pixels.push_back(means_[block_of(x, y)]);
    }
    return pixels;
  }

 private:
  [[nodiscard]] Index block_of(Index x, Index y) const {
    return y / side_ * divide_up(size_.columns, side_) + x / side_;
  }

  Detector size_;
  Index side_ = 1;
  std::vector<float> means_;
};

class CroppedSource final : public ProjectionSource {
 public:
  CroppedSource(const Scan& scan, Range columns, Range rows)
      : source_(scan.projections), whole_(source_->layout()), columns_(columns), rows_(rows) {
    if (!scan.exposure) return;
    flat_ = {scan.exposure->flat, scan.geometry.detector()};
    dark_ = {scan.exposure->dark, scan.geometry.detector()};
  }

  /// Restores the whole detector in a scan that this source has cropped.
  void widen(Scan& scan) const {
    std::vector<View> views = scan.geometry.views();
    for (View& view : views) {
      view.first_pixel = view.pixel(-double(columns_.begin), -double(rows_.begin));
    }
    scan.geometry = {whole_.detector, std::move(views)};
    if (std::vector<float> flat = flat_.image(); scan.exposure && !flat.empty()) {
      scan.exposure->flat = std::move(flat);
      scan.exposure->dark = dark_.image();
    }
    scan.projections = source_;
  }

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
  BlockMeans flat_;
  BlockMeans dark_;
};

class ThinnedSource final : public ProjectionSource {
 public:
  ThinnedSource(Source source, Range views, Index step)
      : source_(std::move(source)), views_(views), step_(step) {}

  [[nodiscard]] SourceLayout layout() const override {
    SourceLayout layout = source_->layout();
    layout.views = divide_up(views_.size(), step_);
    return layout;
  }

  void read(Index view, Range rows, std::span<std::byte> out) const override {
    source_->read(views_.begin + view * step_, rows, out);
  }

  [[nodiscard]] const Source& whole() const { return source_; }

  /// Applies the same selection of views to another source.
  [[nodiscard]] Source of(Source other) const {
    return std::make_shared<ThinnedSource>(std::move(other), views_, step_);
  }

 private:
  Source source_;
  Range views_;
  Index step_;
};

/// Crops a flat or dark image in place. A single value stays as it is.
void crop_image(std::vector<float>& image, Detector size, Range columns, Range rows) {
  if (image.size() == 1) return;
  if (std::ssize(image) != size.pixels()) {
    throw InputError(fmt::format("a flat or dark image of {} values is not {} x {}", image.size(),
                                 size.columns, size.rows));
  }
  for (Index row = 0; row < rows.size(); ++row) {
    std::memmove(&image[row * columns.size()],
                 &image[(rows.begin + row) * size.columns + columns.begin],
                 columns.size() * sizeof(float));
  }
  image.resize(rows.size() * columns.size());
  image.shrink_to_fit();
}

template <class T>
std::vector<T> every_nth(const std::vector<T>& items, Range some, Index n) {
  std::vector<T> kept;
  for (Index i = some.begin; i < std::min(some.end, std::ssize(items)); i += n)
    kept.push_back(items[i]);
  return kept;
}

}  // namespace

Scan cropped(Scan scan, Range columns, Range rows) {
  const Detector whole = scan.geometry.detector();
  const auto within = [](Range range, Index size) {
    return range.begin >= 0 && !range.empty() && range.end <= size;
  };
  if (!within(columns, whole.columns) || !within(rows, whole.rows)) {
    throw InputError(fmt::format(
        "columns {} to {} and rows {} to {} are no part of views of {} x {} pixels", columns.begin,
        columns.end - 1, rows.begin, rows.end - 1, whole.columns, whole.rows));
  }
  std::vector<View> views = scan.geometry.views();
  for (View& view : views) view.first_pixel = view.pixel(double(columns.begin), double(rows.begin));
  scan.projections = std::make_shared<CroppedSource>(scan, columns, rows);
  scan.geometry = {{columns.size(), rows.size()}, std::move(views)};
  if (scan.exposure) {
    crop_image(scan.exposure->flat, whole, columns, rows);
    crop_image(scan.exposure->dark, whole, columns, rows);
  }
  return scan;
}

Scan uncropped(Scan scan) {
  const Source given = scan.projections;
  const auto* thinned = dynamic_cast<const ThinnedSource*>(given.get());
  const auto* part = dynamic_cast<const CroppedSource*>((thinned ? thinned->whole() : given).get());
  if (part == nullptr) return scan;
  part->widen(scan);
  if (thinned) scan.projections = thinned->of(scan.projections);
  return scan;
}

Scan every_nth_view(Scan scan, Index n) {
  if (n < 1 || n > scan.geometry.view_count()) {
    throw InputError(
        fmt::format("must be from 1 to the {} views, not {}", scan.geometry.view_count(), n));
  }
  const Range all{0, scan.geometry.view_count()};
  return some_views(std::move(scan), all, n);
}

Scan some_views(Scan scan, Range views, Index step) {
  scan.geometry = {scan.geometry.detector(), every_nth(scan.geometry.views(), views, step)};
  scan.projections = std::make_shared<ThinnedSource>(scan.projections, views, step);
  if (scan.exposure) scan.exposure->view_scale = every_nth(scan.exposure->view_scale, views, step);
  return scan;
}

}  // namespace conebeam
