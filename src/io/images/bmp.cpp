// Reads Windows bitmaps with stb_image. Row 0 is the top of the picture, whatever the stored order.

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_FAILURE_USERMSG
#define STBI_NO_LINEAR
#define STBI_NO_STDIO
#define STBI_ONLY_BMP
#include <stb_image.h>

#include <limits>

#include "io/images/format.hpp"

namespace conebeam::images {
namespace {

/// The fields of BITMAPFILEHEADER and BITMAPINFOHEADER that say how long a file must be.
/// stb_image does not check that, and would read zeros past the end.
struct [[gnu::packed]] BmpHeader {
  std::array<char, 2> signature;
  std::array<char, 8> unused;
  std::uint32_t pixels_offset;
  std::uint32_t info_bytes;
  std::int32_t width;
  std::int32_t height;  ///< Negative if the top row is stored first.
  std::uint16_t planes;
  std::uint16_t bits;
  std::uint32_t compression;
};

class BmpFile final : public ImageFile {
 public:
  explicit BmpFile(const Path& path) : path_(path) {
    const File file(path);
    if (file.head(2) != "BM") refuse(path, "is not a BMP image: it does not start with BM");
    BmpHeader header{};
    file.read(0, std::as_writable_bytes(std::span(&header, 1)));
    constexpr std::uint32_t windows_info_bytes = 40;
    // BI_BITFIELDS gives colour masks, and is not compression.
    constexpr std::uint32_t bit_fields = 3;
    if (header.info_bytes < windows_info_bytes)
      refuse(path, "is an OS/2 bitmap, which is not read");
    if (header.compression != 0 && header.compression != bit_fields) {
      refuse(path, "is a compressed BMP image; save it with no compression, or as PNG");
    }
    if (header.bits == 16) refuse_colour(path);  // These pixels have 5 or 6 bits for each colour.

    info.size = checked_size(path, Size3{header.width, std::abs(Index{header.height}), 1});
    const Index row_bytes = (info.size[0] * header.bits + 31) / 32 * 4;
    file.require(header.pixels_offset, info.size[1] * row_bytes);
    length_ = header.pixels_offset + info.size[1] * row_bytes;
    if (length_ > std::numeric_limits<int>::max()) refuse(path, "is over the 2 GiB of a BMP image");
    info.type = PixelType::uint8;
    info.reads_bands = false;
    info.working_bytes = length_ + pixels_at_once() * STBI_rgb;
  }

  void read(Index /*image*/, Range rows, Pixels out) const override {
    std::vector<stbi_uc> bytes(length_);
    File(path_).read(0, std::as_writable_bytes(std::span(bytes)));
    int columns = 0;
    int height = 0;
    const std::unique_ptr<stbi_uc, void (*)(void*)> pixels(
        stbi_load_from_memory(bytes.data(), int(length_), &columns, &height, nullptr, STBI_rgb),
        stbi_image_free);
    if (!pixels) refuse(path_, "is not a sound BMP image: {}", stbi_failure_reason());
    if (columns != info.size[0] || height != info.size[1]) {
      refuse(path_, "changed while it was read");
    }
    const Index row_bytes = info.size[0] * STBI_rgb;
    const auto band = std::as_writable_bytes(
        std::span(pixels.get() + rows.begin * row_bytes, rows.size() * row_bytes));
    keep_grey(band, STBI_rgb, info.type, path_);
    decode(band.data(), {.type = info.type}, out);
  }

 private:
  Path path_;
  Index length_ = 0;  ///< The file's length up to the end of the pixels.
};

}  // namespace

std::unique_ptr<ImageFile> open_bmp(const Path& path, const ImageOptions& /*options*/) {
  return std::make_unique<BmpFile>(path);
}

}  // namespace conebeam::images
