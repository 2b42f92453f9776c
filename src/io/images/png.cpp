// PNG, with values as stored: gamma and transparency are for display, and are ignored.

#include <png.h>

#include <algorithm>
#include <csetjmp>
#include <cstring>
#include <new>

#include "io/images/format.hpp"
#include "io/images/gzip.hpp"

namespace conebeam::images {
namespace {

/// One pass of libpng over the bytes of a file.
class Decoder {
 public:
  Decoder(const Path& path, std::string_view bytes) : path_(path), rest_(bytes) {
    png_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, on_error, on_warning);
    info_ = png_create_info_struct(png_);
    if (!info_) {
      png_destroy_read_struct(&png_, nullptr, nullptr);
      throw std::bad_alloc();
    }
    png_set_read_fn(png_, this, on_read);
    // Extra chunks are skipped, since they could inflate to any size.
    png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
  }
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder() { png_destroy_read_struct(&png_, &info_, nullptr); }

  /// libpng leaves by longjmp on an error, so `calls` must own nothing that has a destructor.
  template <class Calls>
  void run(Calls calls) {
    if (setjmp(png_jmpbuf(png_))) refuse(path_, "is not a sound PNG image: {}", message_.data());
    calls(png_, info_);
  }

 private:
  static void on_error(png_structp png, png_const_charp message) {
    auto& text = static_cast<Decoder*>(png_get_error_ptr(png))->message_;
    std::strncpy(text.data(), message, text.size() - 1);
    png_longjmp(png, 1);
  }

  static void on_warning(png_structp /*png*/, png_const_charp /*message*/) {}

  static void on_read(png_structp png, png_bytep out, std::size_t count) {
    Decoder& self = *static_cast<Decoder*>(png_get_io_ptr(png));
    // libpng would inflate whatever follows the last row, and only then complain.
    const bool done = png_get_current_row_number(png) >= png_get_image_height(png, self.info_) ||
                      png_get_current_pass_number(png) >= PNG_INTERLACE_ADAM7_PASSES;
    if (done && png_get_io_chunk_type(png) == data_chunk) self.surplus_ += count;
    if (self.surplus_ > 1 << 16) {
      png_error(png, "its compressed data holds more than its header says");
    }
    std::string_view& rest = self.rest_;
    if (rest.size() < count) png_error(png, "it is cut off");
    std::memcpy(out, rest.data(), count);
    rest.remove_prefix(count);
  }

  static constexpr png_uint_32 data_chunk = 0x4944'4154;  // IDAT

  const Path& path_;
  std::string_view rest_;
  std::size_t surplus_ = 0;
  png_structp png_;
  png_infop info_;
  std::array<char, 200> message_{};
};

class PngFile final : public ImageFile {
 public:
  explicit PngFile(const Path& path) : path_(path) {
    const File file(path);
    bytes_ = file.head(file.size());
    Index bits = 0;
    Index channels = 0;
    Size3 size{};
    Decoder(path, bytes_).run([&](png_structp png, png_infop header) {
      png_read_info(png, header);
      size = {png_get_image_width(png, header), png_get_image_height(png, header), 1};
      bits = png_get_bit_depth(png, header);
      const bool palette = png_get_color_type(png, header) == PNG_COLOR_TYPE_PALETTE;
      channels = palette ? 4 : png_get_channels(png, header);
    });
    info.size = checked_size(path, size);
    info.type = bits == 16 ? PixelType::uint16 : PixelType::uint8;
    info.reads_bands = false;
    info.working_bytes = 2 * file.size() + size[0] * size[1] * channels * bytes_of(info.type);
    file.require(0, size[0] * size[1] * bits / 8 / max_deflate_ratio);
    if (bytes_.rfind("IEND") == bytes_.npos) refuse(path, "is cut off: it has no end chunk");
  }

  void read(Index /*image*/, Range rows, Pixels out) const override {
    Decoder decoder(path_, bytes_);
    Index channels = 0;
    decoder.run([&](png_structp png, png_infop header) {
      png_read_info(png, header);
      if (png_get_color_type(png, header) == PNG_COLOR_TYPE_PALETTE) png_set_palette_to_rgb(png);
      png_set_packing(png);
      png_set_interlace_handling(png);
      png_read_update_info(png, header);
      channels = png_get_channels(png, header);
    });

    const Index row_bytes = info.size[0] * channels * bytes_of(info.type);
    std::vector<std::byte> pixels(info.size[1] * row_bytes);
    std::vector<png_bytep> starts(info.size[1]);
    for (Index row = 0; row < info.size[1]; ++row) {
      starts[row] = reinterpret_cast<png_bytep>(&pixels[row * row_bytes]);
    }
    decoder.run([&](png_structp png, png_infop /*header*/) {
      png_read_image(png, starts.data());
      png_read_end(png, nullptr);
    });

    const auto band = std::span(pixels).subspan(rows.begin * row_bytes, rows.size() * row_bytes);
    keep_grey(band, channels, info.type, path_);
    decode(band.data(), {.type = info.type, .big_endian = true}, out);
  }

 private:
  Path path_;
  std::string bytes_;
};

}  // namespace

std::unique_ptr<ImageFile> open_png(const Path& path, const ImageOptions& /*options*/) {
  return std::make_unique<PngFile>(path);
}

}  // namespace conebeam::images
