#include "io/scanners/image_source.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "conebeam/error.hpp"
#include "io/scanners/view_pieces.hpp"
#include "scan/sources.hpp"

namespace conebeam::scanners {
namespace {

/// Elekta stores 65536 minus the intensity. As in RTK, both ends of the range count as air.
void undo_inversion(std::span<std::uint16_t> pixels) {
  for (auto& pixel : pixels) pixel = pixel == 0 || pixel == 65535 ? 65535 : 65536 - pixel;
}

/// Each image is a view.
class StackSource final : public ProjectionSource {
 public:
  explicit StackSource(std::shared_ptr<const ImageStack> stack) : stack_(std::move(stack)) {}

  [[nodiscard]] SourceLayout layout() const override { return layout_of(stack_->info()); }

  void read(Index view, Range rows, std::span<std::byte> out) const override {
    if (layout().sample == SampleType::uint16) {
      stack_->read(view, rows, as_samples<std::uint16_t>(out));
      if (stack_->info().format == "his") undo_inversion(as_samples<std::uint16_t>(out));
    } else {
      stack_->read(view, rows, as_samples<float>(out));
    }
  }

 private:
  std::shared_ptr<const ImageStack> stack_;
};

/// Each image is a detector row, and each of its rows is a view.
class SinogramSource final : public ProjectionSource {
 public:
  explicit SinogramSource(std::shared_ptr<const ProjectionSource> images)
      : images_(std::move(images)) {}

  [[nodiscard]] SourceLayout layout() const override {
    SourceLayout layout = images_->layout();
    std::swap(layout.views, layout.detector.rows);
    layout.reads_bands = true;
    return layout;
  }

  void read(Index view, Range rows, std::span<std::byte> out) const override {
    for (Index i = 0; i < rows.size(); ++i) {
      const Index row_bytes = std::ssize(out) / rows.size();
      images_->read(rows.begin + i, {view, view + 1}, out.subspan(i * row_bytes, row_bytes));
    }
  }

 private:
  std::shared_ptr<const ProjectionSource> images_;
};

class BlankCheckingSource final : public ProjectionSource {
 public:
  BlankCheckingSource(std::shared_ptr<const ProjectionSource> source,
                      std::vector<std::filesystem::path> files, std::optional<Interval> air)
      : source_(std::move(source)), files_(std::move(files)), air_(air) {}

  [[nodiscard]] SourceLayout layout() const override { return source_->layout(); }

  void read(Index view, Range rows, std::span<std::byte> out) const override {
    source_->read(view, rows, out);
    const auto shifted = out.subspan(sample_bytes(layout().sample));
    if (std::memcmp(out.data(), shifted.data(), shifted.size()) != 0) return;
    // A uniform band may only lie in a collimator's shadow, so the whole view is checked.
    std::optional<float> first;
    bool blank = true;
    for_each_row(*source_, view, [&](Index /*row*/, std::span<const float> pixels) {
      if (!first) first = pixels.front();
      blank = blank && std::ranges::count(pixels, *first) == std::ssize(pixels);
    });
    if (!blank || (air_ && *first >= air_->low && *first <= air_->high)) return;
    const auto& file = std::ssize(files_) == layout().views ? files_[view] : files_.front();
    throw InputError(
        fmt::format("{}: view {} is blank: all its pixels are the same", file.string(), view));
  }

 private:
  std::shared_ptr<const ProjectionSource> source_;
  std::vector<std::filesystem::path> files_;
  std::optional<Interval> air_;
};

}  // namespace

std::shared_ptr<const ProjectionSource> refusing_blank_views(
    std::shared_ptr<const ProjectionSource> source, std::vector<std::filesystem::path> files,
    std::optional<Interval> air) {
  return std::make_shared<BlankCheckingSource>(std::move(source), std::move(files), air);
}

SourceLayout layout_of(const ImageInfo& info) {
  const bool counts = info.type == PixelType::uint8 || info.type == PixelType::uint16;
  return {.detector = {info.size[0], info.size[1]},
          .views = info.size[2],
          .sample = counts ? SampleType::uint16 : SampleType::float32,
          .reads_bands = info.reads_bands,
          .working_bytes = info.working_bytes};
}

std::shared_ptr<const ProjectionSource> stack_source(std::shared_ptr<const ImageStack> stack) {
  return std::make_shared<StackSource>(std::move(stack));
}

ViewImages oriented_images(std::string name, std::shared_ptr<const ProjectionSource> stored,
                           PixelType type, const ScanOptions& options) {
  ViewImages images{.name = std::move(name), .type = type, .source = std::move(stored)};
  const int quarter_turns = int(options.rotate.value_or(0) / 90);
  if (quarter_turns != 0) images.source = turned_source(images.source, quarter_turns);
  if (options.sinogram.value_or(false))
    images.source = std::make_shared<SinogramSource>(images.source);
  return images;
}

ViewImages open_view_images(const std::filesystem::path& path, const ScanOptions& options,
                            ImageOptions selection) {
  selection.raw = options.raw_layout();
  const auto stack = open_images(path, selection);
  auto images = oriented_images(path.string(), stack_source(stack), stack->info().type, options);
  images.stack = stack;

  if (const auto spacing = images.stack->info().spacing) {
    auto& pixel = images.pixel.emplace(std::array{spacing->x, spacing->y});
    if (options.rotate.value_or(0) % 180 != 0) std::swap(pixel[0], pixel[1]);
    if (options.sinogram.value_or(false))
      pixel[1] = images.stack->info().size[2] > 1 ? spacing->z : pixel[0];
  }
  return images;
}

std::vector<float> read_view(const ProjectionSource& source, Index view) {
  const Detector detector = source.layout().detector;
  std::vector<float> pixels(detector.pixels());
  read_floats(source, view, {0, detector.rows}, pixels);
  return pixels;
}

}  // namespace conebeam::scanners

namespace conebeam {

std::optional<RawLayout> ScanOptions::raw_layout() const {
  if (!raw_size && !raw_type && !raw_offset && !raw_big_endian) {
    return {};
  }
  if (!raw_size || !raw_type) {
    throw InputError("raw files need both --raw-size and --raw-type");
  }
  return RawLayout{.columns = raw_size->columns,
                   .rows = raw_size->rows,
                   .type = *raw_type,
                   .big_endian = raw_big_endian.value_or(false),
                   .offset = raw_offset.value_or(0)};
}

}  // namespace conebeam
