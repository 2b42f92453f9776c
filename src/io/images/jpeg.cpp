// JPEG, by libjpeg-turbo. Colour profiles and Exif's orientation are for display, and are ignored.

// jpeglib.h needs <cstdio> before it, and jerror.h after it.
// clang-format off
#include <cstdio>
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include <csetjmp>

#include "io/images/format.hpp"

namespace conebeam::images {
namespace {

/// One pass of libjpeg over the bytes of a file.
class JpegDecoder {
 public:
  JpegDecoder(const Path& path, std::string_view bytes) : path_(path), bytes_(bytes) {
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = this;
    errors_.error_exit = on_error;
    errors_.emit_message = on_message;
    progress_.progress_monitor = on_progress;
  }
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;
  ~JpegDecoder() { jpeg_destroy_decompress(&jpeg_); }

  /// libjpeg leaves by longjmp on an error, so `calls` must own nothing that has a destructor.
  template <class Calls>
  void run(Calls calls) {
    if (setjmp(jump_buffer_)) refuse(path_, "is not a sound JPEG image: {}", message_.data());
    calls(&jpeg_);
  }

  const jpeg_decompress_struct& read_header() {
    run([&](j_decompress_ptr jpeg) {
      jpeg_create_decompress(jpeg);
      jpeg->progress = &progress_;
      jpeg_mem_src(jpeg, reinterpret_cast<const unsigned char*>(bytes_.data()), bytes_.size());
      jpeg_read_header(jpeg, TRUE);
    });
    return jpeg_;
  }

 private:
  static JpegDecoder& owner(j_common_ptr jpeg) {
    return *static_cast<JpegDecoder*>(jpeg->client_data);
  }

  [[noreturn]] static void on_error(j_common_ptr jpeg) {
    jpeg->err->format_message(jpeg, owner(jpeg).message_.data());
    std::longjmp(owner(jpeg).jump_buffer_, 1);
  }

  /// libjpeg only warns of damaged or truncated data and invents pixels, so warnings count as
  /// errors.
  static void on_message(j_common_ptr jpeg, int level) {
    if (level < 0 && jpeg->err->msg_code != JWRN_JFIF_MAJOR) on_error(jpeg);
  }

  /// Limits the work for a progressive file, in which a scan of a few bytes can cover the whole
  /// image.
  static void on_progress(j_common_ptr jpeg) {
    constexpr int max_scans = 100;
    JpegDecoder& self = owner(jpeg);
    if (self.jpeg_.input_scan_number <= max_scans) return;
    std::snprintf(self.message_.data(), self.message_.size(), "it has over %d scans", max_scans);
    std::longjmp(self.jump_buffer_, 1);
  }

  const Path& path_;
  std::string_view bytes_;
  jpeg_decompress_struct jpeg_{};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  std::jmp_buf jump_buffer_{};
  std::array<char, JMSG_LENGTH_MAX> message_{};
};

class JpegFile final : public ImageFile {
 public:
  explicit JpegFile(const Path& path) : path_(path) {
    const File file(path);
    bytes_ = file.head(file.size());
    JpegDecoder decoder(path, bytes_);
    const jpeg_decompress_struct& header = decoder.read_header();
    if (header.num_components != 1 && header.num_components != 3) refuse_colour(path);
    info.size = checked_size(path, Size3{header.image_width, header.image_height, 1});
    info.type = PixelType::uint8;
    info.reads_bands = false;
    info.working_bytes = 2 * file.size();
    // Otherwise libjpeg holds only a few rows at a time.
    if (header.progressive_mode || header.comps_in_scan < header.num_components) {
      info.working_bytes += pixels_at_once() * header.num_components * Index(sizeof(JCOEF));
    }
    // The search starts after the header, where a thumbnail may have an end marker of its own.
    if (bytes_.find("\xff\xd9", bytes_.size() - header.src->bytes_in_buffer) == bytes_.npos) {
      refuse(path, "is cut off: it has no end marker");
    }
    notes.push_back(fmt::format(
        "{} is a JPEG image, which is lossy: its pixels are only close to those recorded",
        path.filename().string()));
  }

  /// Every row is decoded, since damage may show only at the end.
  void read(Index /*image*/, Range rows, Pixels out) const override {
    JpegDecoder decoder(path_, bytes_);
    const Index channels = decoder.read_header().num_components;
    decoder.run(jpeg_start_decompress);
    const Index columns = info.size[0];
    std::vector<std::byte> line(columns * channels);
    auto* start = reinterpret_cast<JSAMPROW>(line.data());
    for (Index row = 0; row < info.size[1]; ++row) {
      decoder.run([&](j_decompress_ptr jpeg) { jpeg_read_scanlines(jpeg, &start, 1); });
      if (row < rows.begin || row >= rows.end) continue;
      keep_grey(line, channels, info.type, path_);
      decode(line.data(), {.type = info.type}, subspan(out, (row - rows.begin) * columns, columns));
    }
    decoder.run(jpeg_finish_decompress);
  }

 private:
  Path path_;
  std::string bytes_;
};

}  // namespace

std::unique_ptr<ImageFile> open_jpeg(const Path& path, const ImageOptions& /*options*/) {
  return std::make_unique<JpegFile>(path);
}

}  // namespace conebeam::images
