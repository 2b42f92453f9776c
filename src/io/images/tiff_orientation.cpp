// TIFF 6.0, section 8, gives the sides at which the first stored row and column lie:
//
//   Orientation    1     2      3       4       5     6      7       8
//   Row 0          top   top    bottom  bottom  left  right  right   left
//   Column 0       left  right  right   left    top   top    bottom  bottom

#include "io/images/tiff_orientation.hpp"

#include <algorithm>

namespace conebeam::images {
namespace {

class UprightFile final : public ImageFile {
 public:
  UprightFile(std::unique_ptr<ImageFile> stored, int orientation)
      : stored_(std::move(stored)),
        transposed_(orientation > 4),
        from_right_(orientation % 4 >= 2),
        from_bottom_((orientation - 1) % 4 >= 2) {
    info = stored_->info;
    lacks_slice_spacing = stored_->lacks_slice_spacing;
    notes = stored_->notes;
    if (!transposed_) return;
    std::swap(info.size[0], info.size[1]);
    if (info.spacing) std::swap(info.spacing->x, info.spacing->y);
    info.reads_bands = false;
  }

  void read(Index image, Range rows, Pixels out) const override {
    std::visit([&](auto pixels) { read_as(image, rows, pixels); }, out);
  }

  [[nodiscard]] Index pixels_at_once() const override { return stored_->pixels_at_once(); }

 private:
  template <class T>
  void read_as(Index image, Range rows, std::span<T> out) const {
    const Index width = info.size[0];
    const Index height = info.size[1];
    const Range band = transposed_    ? Range{0, width}
                       : from_bottom_ ? Range{height - rows.end, height - rows.begin}
                                      : rows;
    std::vector<T> stored(band.size() * stored_->info.size[0]);
    stored_->read(image, band, std::span(stored));
    for (Index row = rows.begin; row < rows.end; ++row) {
      const Index y = from_bottom_ ? height - 1 - row : row;
      for (Index column = 0; column < width; ++column) {
        const Index x = from_right_ ? width - 1 - column : column;
        out[(row - rows.begin) * width + column] =
            stored[transposed_ ? x * height + y : (y - band.begin) * width + x];
      }
    }
  }

  std::unique_ptr<ImageFile> stored_;
  bool transposed_;
  bool from_right_;
  bool from_bottom_;
};

}  // namespace

std::unique_ptr<ImageFile> upright(std::unique_ptr<ImageFile> stored, int orientation) {
  return std::make_unique<UprightFile>(std::move(stored), orientation);
}

}  // namespace conebeam::images
