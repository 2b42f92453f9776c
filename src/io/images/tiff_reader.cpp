// TIFF. libtiff parses the directories and decompresses; plain pixels are read without it.

#include <tiffio.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "io/images/array_file.hpp"
#include "io/images/fields.hpp"

namespace conebeam::images {
namespace {

/// libtiff's handle on a file, which turns its complaints into exceptions.
class Tiff {
 public:
  /// Starts at the first directory, or at the one whose offset is given. libtiff's own ways to
  /// seek walk the whole chain of pages, so it is shown a header that points straight there.
  explicit Tiff(const File& file, toff_t directory = 0) : file_(file), header_(file.head(16)) {
    if (directory != 0) {
      const std::size_t word = is_big() ? 8 : 4;
      std::string link(reinterpret_cast<const char*>(&directory), word);
      if (header_.starts_with("MM")) std::ranges::reverse(link);
      header_.replace(word, word, link);
    }
    // No memory map, and strips as they are stored.
    constexpr const char* mode = "rmc";
    const auto on_close = [](thandle_t) { return 0; };
#if TIFFLIB_VERSION >= 20221213
    TIFFOpenOptions* options = TIFFOpenOptionsAlloc();
    if (!options) throw std::bad_alloc();
    TIFFOpenOptionsSetErrorHandlerExtR(options, on_message, &message_);
    TIFFOpenOptionsSetWarningHandlerExtR(options, on_message, nullptr);
    tiff_ = TIFFClientOpenExt("TIFF", mode, this, on_read, on_read, on_seek, on_close, on_size,
                              nullptr, nullptr, options);
    TIFFOpenOptionsFree(options);
#else
    // Before 4.5 there are only handlers for the whole process, so the detail is dropped.
    [[maybe_unused]] static const bool silenced =
        (TIFFSetErrorHandler(nullptr), TIFFSetWarningHandler(nullptr), true);
    tiff_ = TIFFClientOpen("TIFF", mode, this, on_read, on_read, on_seek, on_close, on_size,
                           nullptr, nullptr);
#endif
    if (!tiff_) fail();
  }
  Tiff(const Tiff&) = delete;
  Tiff& operator=(const Tiff&) = delete;
  ~Tiff() { TIFFClose(tiff_); }

  operator TIFF*() const { return tiff_; }
  [[nodiscard]] const File& file() const { return file_; }
  [[nodiscard]] bool is_big() const { return header_.find(char{TIFF_VERSION_BIG}) < 4; }

  /// The tiles or strips of the current page.
  [[nodiscard]] Index blocks() const {
    return TIFFIsTiled(tiff_) ? TIFFNumberOfTiles(tiff_) : TIFFNumberOfStrips(tiff_);
  }

  template <class T>
  [[nodiscard]] T get(ttag_t tag, T otherwise) const {
    TIFFGetField(tiff_, tag, &otherwise);
    return otherwise;
  }

  [[noreturn]] void fail() const {
    refuse(file_.path(), "is cut off, damaged or not a TIFF image{}{}", message_[0] ? ": " : "",
           message_.data());
  }

 private:
  using Message = std::array<char, 200>;

  static int on_message(TIFF* /*tiff*/, void* message, const char* /*module*/, const char* format,
                        va_list arguments) {
    if (message) {
      std::vsnprintf(static_cast<Message*>(message)->data(), sizeof(Message), format, arguments);
    }
    return 1;
  }

  static tmsize_t on_read(thandle_t handle, void* out, tmsize_t bytes) {
    Tiff& self = *static_cast<Tiff*>(handle);
    const tmsize_t count = ::pread(self.file_.descriptor(), out, bytes, off_t(self.position_));
    if (count < 0) return count;
    if (self.position_ < self.header_.size()) {
      self.header_.copy(static_cast<char*>(out), count, self.position_);
    }
    self.position_ += count;
    return count;
  }

  static toff_t on_seek(thandle_t handle, toff_t offset, int whence) {
    toff_t& position = static_cast<Tiff*>(handle)->position_;
    position = offset + (whence == SEEK_CUR ? position : whence == SEEK_END ? on_size(handle) : 0);
    return position;
  }

  static toff_t on_size(thandle_t handle) { return static_cast<Tiff*>(handle)->file_.size(); }

  const File& file_;
  std::string header_;
  toff_t position_ = 0;
  Message message_{};
  TIFF* tiff_;
};

/// One image of a file. Its pixels are in blocks: tiles, or strips as wide as the image.
struct Page {
  toff_t directory = 0;
  Size3 size{};
  PixelType type{};
  Index channels = 1;
  bool palette = false;
  Index block_columns = 0;
  Index block_rows = 0;
  std::optional<Index> plain;  ///< Where the pixels start, if they are one uncompressed run.

  [[nodiscard]] Index bytes() const { return size[0] * size[1] * channels * bytes_of(type); }
};

PixelType read_type(const Tiff& tiff) {
  const int bits = tiff.get<std::uint16_t>(TIFFTAG_BITSPERSAMPLE, 1);
  const int format = tiff.get<std::uint16_t>(TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT);
  const char kind = format == SAMPLEFORMAT_IEEEFP ? 'f' : format == SAMPLEFORMAT_INT ? 'i' : 'u';
  const auto type = find_pixel_type(kind, bits / 8);
  if (!type || bits % 8 != 0 || format > SAMPLEFORMAT_VOID) {
    refuse(tiff.file().path(),
           "has {}-bit samples of a kind that is not read; integers of 8, 16 or 32 bits and floats "
           "of 32 or 64 are",
           bits);
  }
  return *type;
}

void read_colour_model(const Tiff& tiff, Page& page) {
  const Path& path = tiff.file().path();
  const int model = tiff.get<std::uint16_t>(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
  page.channels = tiff.get<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL, 1);
  page.palette = model == PHOTOMETRIC_PALETTE;
  if (model > PHOTOMETRIC_PALETTE || page.channels > 4 ||
      (page.palette && page.type != PixelType::uint8)) {
    refuse_colour(path);
  }
  if (page.channels > 1 &&
      tiff.get<std::uint16_t>(TIFFTAG_PLANARCONFIG, 0) == PLANARCONFIG_SEPARATE) {
    refuse(path, "has {} colour planes; save it as grey pages", page.channels);
  }
}

/// Checks that every block lies inside the file, and finds whether they make one plain run.
void read_blocks(const Tiff& tiff, Page& page) {
  const File& file = tiff.file();
  const bool tiled = TIFFIsTiled(tiff) != 0;
  page.block_columns = tiled ? tiff.get<std::uint32_t>(TIFFTAG_TILEWIDTH, 0) : page.size[0];
  page.block_rows = tiled
                        ? tiff.get<std::uint32_t>(TIFFTAG_TILELENGTH, 0)
                        : std::min<Index>(tiff.get(TIFFTAG_ROWSPERSTRIP, UINT32_MAX), page.size[1]);
  checked_size(file.path(), Size3{page.block_columns, page.block_rows, 1});

  const auto scheme = tiff.get<std::uint16_t>(TIFFTAG_COMPRESSION, COMPRESSION_NONE);
  if (!TIFFIsCODECConfigured(scheme)) {
    refuse(file.path(), "uses TIFF compression scheme {}, which this libtiff lacks", scheme);
  }
  bool plain = scheme == COMPRESSION_NONE && !tiled && page.channels == 1 && !page.palette &&
               tiff.get<std::uint16_t>(TIFFTAG_FILLORDER, 0) != FILLORDER_LSB2MSB;
  const auto first = Index(TIFFGetStrileOffset(tiff, 0));
  const Index strip_bytes = page.bytes() / page.size[1] * page.block_rows;
  const Index blocks = tiff.blocks();
  for (Index block = 0; block < blocks; ++block) {
    const auto offset = Index(TIFFGetStrileOffset(tiff, block));
    const auto bytes = Index(TIFFGetStrileByteCount(tiff, block));
    if (offset == 0 || bytes == 0) tiff.fail();
    file.require(offset, bytes);
    plain = plain && offset - first == block * strip_bytes &&
            bytes >= std::min(strip_bytes, page.bytes() - block * strip_bytes);
  }
  // Zstandard packs tightest, at about 32,768 to 1.
  file.require(0, scheme == COMPRESSION_NONE ? page.bytes() : page.bytes() >> 16);
  if (plain) page.plain = first;
}

Page read_page(const Tiff& tiff) {
  const Size3 size{tiff.get<std::uint32_t>(TIFFTAG_IMAGEWIDTH, 0),
                   tiff.get<std::uint32_t>(TIFFTAG_IMAGELENGTH, 0), 1};
  Page page{TIFFCurrentDirOffset(tiff), checked_size(tiff.file().path(), size), read_type(tiff)};
  read_colour_model(tiff, page);
  read_blocks(tiff, page);
  return page;
}

/// The "name=value" lines that ImageJ, and this library, put in the first page's description.
Fields read_imagej_fields(const Tiff& tiff) {
  Fields fields(tiff.file().path());
  std::string_view text = tiff.get<const char*>(TIFFTAG_IMAGEDESCRIPTION, "");
  if (!text.starts_with("ImageJ=")) return fields;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    fields.add_line(line, '=');
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
  return fields;
}

std::optional<Vec3> read_spacing(const Tiff& tiff, const Fields& imagej) {
  const double x = tiff.get(TIFFTAG_XRESOLUTION, 0.F);
  const double y = tiff.get(TIFFTAG_YRESOLUTION, float(x));
  const int tag_unit = tiff.get<std::uint16_t>(TIFFTAG_RESOLUTIONUNIT, RESUNIT_NONE);
  const std::optional<double> imagej_unit = millimetres_in(imagej.word("unit"));
  std::optional<double> mm = imagej_unit;
  if (tag_unit == RESUNIT_INCH) mm = 25.4;
  if (tag_unit == RESUNIT_CENTIMETER) mm = 10;
  if (!mm || !std::isnormal(x) || !std::isnormal(y) || x < 0 || y < 0) return {};
  if (!imagej_unit) {
    // What programs write for screens and printers when they know nothing of the detector.
    for (const double dpi : {1, 72, 96, 300}) {
      if (std::abs(x * 25.4 / *mm - dpi) < 1e-3 * dpi) return {};
    }
  }
  const double z = imagej_unit && imagej.has("spacing")
                       ? *imagej_unit * std::abs(imagej.numbers("spacing", 1)[0])
                       : 0;
  return Vec3{*mm / x, *mm / y, z > 0 ? z : 1};
}

void read_placement(const Tiff& tiff, const Fields& imagej, ImageInfo& info) {
  info.spacing = read_spacing(tiff, imagej);
  if (!imagej.has("conebeam_origin")) return;
  info.origin = to_vector(imagej.numbers("conebeam_origin", 3));
  const std::vector<double> axes = imagej.numbers("conebeam_axes", 9);
  for (Index axis = 0; axis < 3; ++axis) {
    info.axes[axis] = to_vector(std::span(axes).subspan(3 * axis, 3));
  }
}

void apply_palette(const Tiff& tiff, std::span<std::byte> pixels) {
  std::uint16_t *red = nullptr, *green = nullptr, *blue = nullptr;
  if (!TIFFGetField(tiff, TIFFTAG_COLORMAP, &red, &green, &blue)) tiff.fail();
  // Entries should be 16 bits, but some writers leave them at 8.
  const int shift = *std::max_element(red, red + 256) > 255 ? 8 : 0;
  for (std::byte& pixel : pixels) {
    const int i = int(pixel);
    if (red[i] != green[i] || red[i] != blue[i]) refuse_colour(tiff.file().path());
    pixel = std::byte(red[i] >> shift);
  }
}

/// Decodes only the blocks that hold `rows`, and those only as far down as is needed.
void decode_blocks(const Tiff& tiff, const Page& page, const Encoding& encoding, Range rows,
                   Pixels out) {
  const auto decode_block = TIFFIsTiled(tiff) ? TIFFReadEncodedTile : TIFFReadEncodedStrip;
  const Index columns = page.size[0];
  const Index across = (columns + page.block_columns - 1) / page.block_columns;
  const Index pixel_bytes = page.channels * bytes_of(page.type);
  const Index row_bytes = page.block_columns * pixel_bytes;
  // Image codecs, unlike stream codecs, cannot stop part-way through a block.
  const auto scheme = tiff.get<std::uint16_t>(TIFFTAG_COMPRESSION, COMPRESSION_NONE);
  const bool can_stop = scheme == COMPRESSION_LZW || scheme == COMPRESSION_NONE;
  std::vector<std::byte> block(page.block_rows * row_bytes);

  for (Index down = rows.begin / page.block_rows; down * page.block_rows < rows.end; ++down) {
    const Index top = down * page.block_rows;
    const Range part{std::max(rows.begin, top), std::min(rows.end, top + page.block_rows)};
    const Index needed = (part.end - top) * row_bytes;
    for (Index i = 0; i < across; ++i) {
      const Index asked = can_stop ? needed : std::ssize(block);
      if (decode_block(tiff, down * across + i, block.data(), asked) < needed) tiff.fail();
      const Index left = i * page.block_columns;
      const Index count = std::min(page.block_columns, columns - left);
      for (Index row = part.begin; row < part.end; ++row) {
        const auto line = std::span(block).subspan((row - top) * row_bytes, count * pixel_bytes);
        keep_grey(line, page.channels, page.type, tiff.file().path());
        if (page.palette) apply_palette(tiff, line.first(count));
        decode(line.data(), encoding, subspan(out, (row - rows.begin) * columns + left, count));
      }
    }
  }
}

class TiffFile final : public ImageFile {
 public:
  explicit TiffFile(const Path& path) : path_(path) {
    const File file(path);
    const Tiff tiff(file);
    big_endian_ = TIFFIsBigEndian(tiff) != 0;
    const Fields imagej = read_imagej_fields(tiff);
    if (imagej.integer("channels", 1) > 1) imagej.reject("channels", "only grey images are read");
    read_placement(tiff, imagej, info);
    if (tiff.get<std::uint16_t>(TIFFTAG_ORIENTATION, 1) != ORIENTATION_TOPLEFT) {
      notes.push_back(path.string() + " has an Orientation tag; rows are taken as they are stored");
    }
    read_pages(tiff);
    add_imagej_pages(file, imagej.integer("images", 1));

    const Page& first = pages_.front();
    info.size = {first.size[0], first.size[1], std::ssize(pages_)};
    encoding_ = {.type = first.type,
                 .slope = imagej.number("conebeam_slope", 1),
                 .intercept = imagej.number("conebeam_intercept", 0)};
    info.type = encoding_.decoded_type();
    info.reads_bands = first.plain || first.block_rows < first.size[1];
  }

  void read(Index image, Range rows, Pixels out) const override {
    const File file(path_);
    const Page& page = pages_[image];
    if (page.plain) {
      const Index offset = *page.plain + rows.begin * page.size[0] * bytes_of(page.type);
      return read_pixels(file, offset,
                         {page.type, big_endian_, encoding_.slope, encoding_.intercept}, out);
    }
    decode_blocks(Tiff(file, page.directory), page, encoding_, rows, out);
  }

  [[nodiscard]] Index pixels_at_once() const override {
    Index most = ImageFile::pixels_at_once();
    for (const Page& page : pages_) most = std::max(most, page.block_columns * page.block_rows);
    return most;
  }

 private:
  void read_pages(const Tiff& tiff) {
    for (Index blocks = 0;;) {
      const bool thumbnail =
          tiff.get<std::uint32_t>(TIFFTAG_SUBFILETYPE, 0) & FILETYPE_REDUCEDIMAGE;
      const bool last = TIFFLastDirectory(tiff) != 0;
      if (!thumbnail || (last && pages_.empty())) add(read_page(tiff));
      // Each block has a place in a table. Pages that shared one would take quadratic time.
      blocks += tiff.blocks();
      if (2 * blocks > tiff.file().size()) refuse(path_, "its pages share their pixels");
      if (last) return require_whole_directory(tiff);
      if (!TIFFReadDirectory(tiff)) tiff.fail();
    }
  }

  /// libtiff takes a directory whose link is cut off for the last, which would lose pages.
  void require_whole_directory(const Tiff& tiff) const {
    const bool big = tiff.is_big();
    const Index count_bytes = big ? 8 : 2;
    const auto start = Index(TIFFCurrentDirOffset(tiff));
    Index entries = 0;
    const auto count = std::as_writable_bytes(std::span(&entries, 1)).first(count_bytes);
    tiff.file().read(start, count);
    if (big_endian_) std::ranges::reverse(count);
    tiff.file().require(start, count_bytes + (big ? 20 * entries + 8 : 12 * entries + 4));
  }

  void add(const Page& page) {
    const Page& first = pages_.empty() ? page : pages_.front();
    if (page.size != first.size || page.type != first.type) {
      refuse(path_, "page {} is {} x {} {}, but page 0 is {} x {} {}", pages_.size(), page.size[0],
             page.size[1], to_string(page.type), first.size[0], first.size[1],
             to_string(first.type));
    }
    if (std::ssize(pages_) == max_views) refuse(path_, "has more than {} pages", max_views);
    pages_.push_back(page);
  }

  /// Past 4 GB, ImageJ writes one directory, and the other images straight after the first.
  void add_imagej_pages(const File& file, Index images) {
    Page page = pages_.front();
    if (images < 2 || pages_.size() > 1 || !page.plain) return;
    // A page that another program took out of a stack can keep the stack's description.
    if (file.size() - *page.plain < 2 * page.bytes()) return;
    checked_size(path_, Size3{page.size[0], page.size[1], images});
    file.require(*page.plain, images * page.bytes());
    while (std::ssize(pages_) < images) {
      *page.plain += page.bytes();
      pages_.push_back(page);
    }
  }

  Path path_;
  bool big_endian_ = false;
  Encoding encoding_;  ///< Of what libtiff delivers, which is in the host's byte order.
  std::vector<Page> pages_;
};

}  // namespace

std::unique_ptr<ImageFile> open_tiff(const Path& path, const ImageOptions& /*options*/) {
  return std::make_unique<TiffFile>(path);
}

}  // namespace conebeam::images
