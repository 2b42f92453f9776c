// The projection sources that need no files.

#include "scan/sources.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <utility>

#include "conebeam/error.hpp"

namespace conebeam {
namespace {

class ArraySource final : public ProjectionSource {
 public:
  ArraySource(std::span<const std::byte> bytes, Detector detector, SampleType sample)
      : bytes_(bytes), layout_{detector, 0, sample} {
    const Index count = std::ssize(bytes) / sample_bytes(sample);
    if (detector.columns < 1 || detector.rows < 1 || count % detector.pixels() != 0) {
      throw InputError(fmt::format("an array of {} values is no whole number of {} x {} views",
                                   count, detector.columns, detector.rows));
    }
    layout_.views = count / detector.pixels();
  }

  [[nodiscard]] SourceLayout layout() const override { return layout_; }

  [[nodiscard]] std::span<const std::byte> bytes() const { return bytes_; }

  void read(Index view, Range rows, std::span<std::byte> out) const override {
    const Index row_bytes = layout_.detector.columns * sample_bytes(layout_.sample);
    std::memcpy(out.data(), &bytes_[(view * layout_.detector.rows + rows.begin) * row_bytes],
                rows.size() * row_bytes);
  }

 private:
  std::span<const std::byte> bytes_;
  SourceLayout layout_;
};

int within_one_turn(int quarter_turns) { return (quarter_turns % 4 + 4) % 4; }

Detector turned_size(Detector size, int turns) {
  return turns % 2 == 0 ? size : Detector{size.rows, size.columns};
}

/// Writes some rows of an image that is turned counter-clockwise.
template <class Pixel>
void turn(const Pixel* image, Detector size, int turns, Range rows, Pixel* out) {
  struct Walk {
    Index first, per_column, per_row;
  };
  const Index width = size.columns;
  const Index last = size.pixels() - 1;
  const std::array<Walk, 4> walks{
      {{0, 1, width}, {width - 1, width, -1}, {last, -1, -width}, {last - width + 1, -width, 1}}};
  const auto [first, per_column, per_row] = walks.at(turns);
  const Index columns = turned_size(size, turns).columns;
  // Working in strips of columns keeps the input in the CPU's cache.
  constexpr Index strip = 16;
  for (Index left = 0; left < columns; left += strip) {
    for (Index row = rows.begin; row < rows.end; ++row) {
      for (Index column = left; column < std::min(left + strip, columns); ++column) {
        out[(row - rows.begin) * columns + column] =
            image[first + column * per_column + row * per_row];
      }
    }
  }
}

class TurnedSource final : public ProjectionSource {
 public:
  TurnedSource(std::shared_ptr<const ProjectionSource> source, int turns)
      : source_(std::move(source)), turns_(turns) {}

  [[nodiscard]] SourceLayout layout() const override {
    SourceLayout layout = source_->layout();
    layout.working_bytes += layout.detector.pixels() * sample_bytes(layout.sample);
    layout.detector = turned_size(layout.detector, turns_);
    layout.reads_bands = layout.reads_bands && turns_ == 2;
    return layout;
  }

  void read(Index view, Range rows, std::span<std::byte> out) const override {
    if (source_->layout().sample == SampleType::uint16) {
      read_as<std::uint16_t>(view, rows, out);
    } else {
      read_as<float>(view, rows, out);
    }
  }

 private:
  template <class Pixel>
  void read_as(Index view, Range rows, std::span<std::byte> out) const {
    const Detector whole = source_->layout().detector;
    // Half a turn maps a band onto a band; a quarter turn needs every row.
    const bool half = turns_ == 2;
    const Range needed =
        half ? Range{whole.rows - rows.end, whole.rows - rows.begin} : Range{0, whole.rows};
    const Detector size{whole.columns, needed.size()};
    std::vector<Pixel> image(size.pixels());
    source_->read(view, needed, std::as_writable_bytes(std::span(image)));
    turn(image.data(), size, turns_, half ? Range{0, rows.size()} : rows,
         reinterpret_cast<Pixel*>(out.data()));
  }

  std::shared_ptr<const ProjectionSource> source_;
  int turns_;
};

}  // namespace

std::shared_ptr<const ProjectionSource> array_source(std::span<const float> pixels,
                                                     Detector detector) {
  return std::make_shared<ArraySource>(std::as_bytes(pixels), detector, SampleType::float32);
}

std::shared_ptr<const ProjectionSource> array_source(std::span<const std::uint16_t> pixels,
                                                     Detector detector) {
  return std::make_shared<ArraySource>(std::as_bytes(pixels), detector, SampleType::uint16);
}

std::optional<ArrayRef<const float>> host_array_under(const ProjectionSource& source) {
  const auto* on_host = dynamic_cast<const ArraySource*>(&source);
  if (on_host == nullptr || source.layout().sample != SampleType::float32) return {};
  const auto bytes = on_host->bytes();
  return std::span(reinterpret_cast<const float*>(bytes.data()), bytes.size() / sizeof(float));
}

std::shared_ptr<const ProjectionSource> turned_source(
    std::shared_ptr<const ProjectionSource> source, int quarter_turns) {
  const int turns = within_one_turn(quarter_turns);
  return turns == 0 ? source : std::make_shared<TurnedSource>(std::move(source), turns);
}

std::vector<float> turned_image(std::span<const float> image, Detector size, int quarter_turns) {
  if (image.size() == 1) return {image.front()};
  if (std::ssize(image) != size.pixels()) {
    throw InputError(
        fmt::format("an image of {} values is not {} x {}", image.size(), size.columns, size.rows));
  }
  const int turns = within_one_turn(quarter_turns);
  std::vector<float> turned(image.size());
  turn(image.data(), size, turns, {0, turned_size(size, turns).rows}, turned.data());
  return turned;
}

void read_floats(const ProjectionSource& source, Index view, Range rows, std::span<float> out) {
  if (source.layout().sample == SampleType::float32) {
    return source.read(view, rows, std::as_writable_bytes(out));
  }
  std::vector<std::uint16_t> counts(out.size());
  source.read(view, rows, std::as_writable_bytes(std::span(counts)));
  std::ranges::copy(counts, out.begin());
}

}  // namespace conebeam
