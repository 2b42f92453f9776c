#include "fbp/mounting.hpp"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <numeric>
#include <utility>

#include "device/pixel_math.hpp"
#include "fbp/exposure.hpp"

namespace conebeam {
namespace {

/// Level detectors in the same planes, about the same middles, that cover the tilted ones.
Geometry level_geometry(const Geometry& geometry, Vec3 axis) {
  const Detector tilted = geometry.detector();
  std::vector<View> views = geometry.views();
  double half_width = 0;
  double half_height = 0;
  for (View& view : views) {
    const Vec3 across = unit(cross(axis, view.normal()));
    const Vec3 along = cross(view.normal(), across);
    const Vec3 right = tilted.middle_column() * view.column_step;
    const Vec3 down = tilted.middle_row() * view.row_step;
    const auto extent = [&](Vec3 way) {
      return std::abs(dot(right, way)) + std::abs(dot(down, way));
    };
    view.first_pixel = view.first_pixel + right + down;
    view.column_step = norm(view.column_step) * across;
    view.row_step = norm(view.row_step) * along;
    half_width = std::max(half_width, extent(across) / norm(view.column_step));
    half_height = std::max(half_height, extent(along) / norm(view.row_step));
  }
  const Detector level{2 * Index(std::ceil(half_width)) + 1, 2 * Index(std::ceil(half_height)) + 1};
  for (View& view : views)
    view.first_pixel = view.pixel(-level.middle_column(), -level.middle_row());
  return {level, std::move(views)};
}

class LevelSource final : public ProjectionSource {
 public:
  LevelSource(const Scan& scan, Geometry level)
      : tilted_(scan.geometry),
        level_(std::move(level)),
        source_(scan.projections),
        exposure_(
            band_exposure(scan.exposure, tilted_.detector().columns, {0, tilted_.detector().rows})),
        lights_(view_lights(scan.exposure, tilted_.view_count())),
        bad_pixels_(tilted_.view_count()) {}

  [[nodiscard]] SourceLayout layout() const override {
    const SourceLayout inner = source_->layout();
    return {.detector = level_.detector(),
            .views = inner.views,
            .sample = SampleType::float32,
            .reads_bands = false,
            .working_bytes =
                inner.working_bytes + inner.detector.pixels() * (sample_bytes(inner.sample) + 4),
            .live = inner.live};
  }

  void read(Index view, Range rows, std::span<std::byte> out) const override {
    const std::vector<float> image = source_->layout().sample == SampleType::uint16
                                         ? line_integrals<std::uint16_t>(view)
                                         : line_integrals<float>(view);
    // Both detectors lie in one plane, so the map between their pixels is affine.
    const ProjectionMatrix matrix = tilted_.views()[view].matrix();
    const View& level = level_.views()[view];
    const double depth = matrix.depth(level.first_pixel);
    const double du = dot(matrix.column.gradient, level.column_step) / depth;
    const double dv = dot(matrix.row.gradient, level.column_step) / depth;
    const int columns = int(level_.detector().columns);
    auto* pixel = reinterpret_cast<float*>(out.data());
    for (Index row = rows.begin; row < rows.end; ++row) {
      const double u = matrix.column(level.pixel(0, double(row))) / depth;
      const double v = matrix.row(level.pixel(0, double(row))) / depth;
      for (int column = 0; column < columns; ++column) {
        *pixel++ = sample(image, u + column * du, v + column * dv);
      }
    }
  }

  [[nodiscard]] Index bad_pixels() const {
    return std::accumulate(bad_pixels_.begin(), bad_pixels_.end(), Index{0});
  }

 private:
  template <class Sample>
  std::vector<float> line_integrals(Index view) const {
    const auto [columns, rows] = tilted_.detector();
    std::vector<Sample> samples(columns * rows);
    source_->read(view, {0, rows}, std::as_writable_bytes(std::span(samples)));
    std::vector<float> image(samples.size());
    const bool raw = !exposure_.dark.empty();
    Index bad = 0;
    for (Index start = 0; start < columns * rows; start += columns) {
      bad += MeasuredRow<Sample, float>{&samples[start], raw ? &exposure_.dark[start] : nullptr,
                                        raw ? &exposure_.gain[start] : nullptr, int(columns),
                                        lights_[view]}
                 .convert(&image[start]);
    }
    bad_pixels_[view] = bad;
    return image;
  }

  /// Beyond the first and last columns there is air. Beyond the first and last rows there is
  /// usually more of the object, and repeating them keeps a false edge out of the filter.
  [[nodiscard]] float sample(const std::vector<float>& image, double u, double v) const {
    const Detector size = tilted_.detector();
    if (!(u > -0.5 && u < double(size.columns) - 0.5)) return 0;
    u = std::clamp(u, 0.0, double(size.columns - 1));
    v = std::clamp(v, 0.0, double(size.rows - 1));
    const auto left = Index(u);
    const auto top = Index(v);
    const auto mix = [](float a, float b, double part) { return a + float(part) * (b - a); };
    const auto along = [&](Index row) {
      const float* line = &image[row * size.columns];
      return mix(line[left], line[std::min(left + 1, size.columns - 1)], u - double(left));
    };
    return mix(along(top), along(std::min(top + 1, size.rows - 1)), v - double(top));
  }

  Geometry tilted_;
  Geometry level_;
  std::shared_ptr<const ProjectionSource> source_;
  BandExposure exposure_;
  std::vector<ViewLight> lights_;
  mutable std::vector<std::atomic<Index>> bad_pixels_;
};

}  // namespace

Scan turned(const Scan& scan) {
  const Detector detector = scan.geometry.detector();
  std::vector<View> views = scan.geometry.views();
  for (View& view : views) {
    view.first_pixel = view.pixel(double(detector.columns - 1), 0);
    view.column_step = std::exchange(view.row_step, -view.column_step);
  }
  std::optional<Exposure> exposure;
  if (scan.exposure) {
    exposure = {turned_image(scan.exposure->flat, detector, 1),
                turned_image(scan.exposure->dark, detector, 1), scan.exposure->view_scale};
  }
  return {Geometry({detector.rows, detector.columns}, std::move(views)),
          turned_source(scan.projections, 1), std::move(exposure)};
}

LevelledScan levelled(const Scan& scan, Vec3 axis) {
  const Geometry geometry = level_geometry(scan.geometry, axis);
  const auto source = std::make_shared<LevelSource>(scan, geometry);
  return {{geometry, source, std::nullopt}, [source] { return source->bad_pixels(); }};
}

}  // namespace conebeam
