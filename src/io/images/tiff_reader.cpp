// TIFF. libtiff parses the directories and decompresses; plain pixels are read without it.

#include <algorithm>

#include "io/images/format.hpp"
#include "io/images/tiff_description.hpp"
#include "io/images/tiff_handle.hpp"
#include "io/images/tiff_orientation.hpp"

namespace conebeam::images {
namespace {

/// One image of a file. Its pixels are in blocks: tiles, or strips as wide as the image.
struct Page {
  toff_t directory = 0;
  Size3 size{};
  PixelType type{};
  Index channels = 1;
  bool palette = false;
  bool white_is_zero = false;
  int orientation = 0;  ///< The value of its tag, or 0 if it has none.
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
  page.white_is_zero = model == PHOTOMETRIC_MINISWHITE;
  if (model > PHOTOMETRIC_PALETTE || page.channels > 4 ||
      (page.palette && page.type != PixelType::uint8)) {
    refuse_colour(path);
  }
  if (page.channels > 1 &&
      tiff.get<std::uint16_t>(TIFFTAG_PLANARCONFIG, 0) == PLANARCONFIG_SEPARATE) {
    refuse(path, "has {} colour planes; save it as grey pages", page.channels);
  }
  std::uint16_t extras = 0;
  const std::uint16_t* kinds = nullptr;
  TIFFGetField(tiff, TIFFTAG_EXTRASAMPLES, &extras, &kinds);
  if (page.channels == 2 && (extras == 0 || kinds[0] == EXTRASAMPLE_UNSPECIFIED)) {
    refuse(path, "has two values in each pixel; save each channel apart");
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
  // The best ratio of any codec is Zstandard's, about 32,768 to 1, which bounds the file's length.
  file.require(0, scheme == COMPRESSION_NONE ? page.bytes() : page.bytes() >> 16);
  if (plain) page.plain = first;
}

Page read_page(const Tiff& tiff) {
  if (const auto depth = tiff.get<std::uint32_t>(TIFFTAG_IMAGEDEPTH, 1); depth > 1) {
    refuse(tiff.file().path(),
           "has {} slices in one page, which is not read; save it with a page for each slice "
           "(in tifffile, without volumetric)",
           depth);
  }
  const Size3 size{tiff.get<std::uint32_t>(TIFFTAG_IMAGEWIDTH, 0),
                   tiff.get<std::uint32_t>(TIFFTAG_IMAGELENGTH, 0), 1};
  Page page{TIFFCurrentDirOffset(tiff), checked_size(tiff.file().path(), size), read_type(tiff)};
  page.orientation = tiff.get<std::uint16_t>(TIFFTAG_ORIENTATION, 0);
  read_colour_model(tiff, page);
  read_blocks(tiff, page);
  return page;
}

TiffTags read_tags(const Tiff& tiff) {
  const float across = tiff.get(TIFFTAG_XRESOLUTION, 0.F);
  TiffTags tags{.resolution = {across, tiff.get(TIFFTAG_YRESOLUTION, across)}};
  const int unit = tiff.get<std::uint16_t>(TIFFTAG_RESOLUTIONUNIT, RESUNIT_NONE);
  if (unit == RESUNIT_INCH) tags.resolution_unit = 25.4;
  if (unit == RESUNIT_CENTIMETER) tags.resolution_unit = 10;
  return tags;
}

/// Returns the image description. If the user gave one, tifffile writes its own in a second tag,
/// which libtiff drops. The second is returned only if it says that images without a directory
/// follow.
std::string read_description(const Tiff& tiff) {
  std::string text = tiff.get<const char*>(TIFFTAG_IMAGEDESCRIPTION, "");
  if (text.empty() || text.starts_with("ImageJ=") || !TIFFLastDirectory(tiff)) return text;
  const std::string head =
      tiff.file().head(Index(std::min<toff_t>(TIFFGetStrileOffset(tiff, 0), text.size() + 65536)));
  const std::size_t at = head.rfind(R"({"shape": [)");
  if (at == head.npos) return text;
  const std::string own = head.substr(at, head.find('\0', at) - at);
  return own.find(R"("truncated": true)") == own.npos ? text : own;
}

/// For unsigned integers, the complement of every bit is the greatest value less the stored one.
void invert_bits(std::span<std::byte> pixels) {
  for (std::byte& part : pixels) part = ~part;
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
        if (page.white_is_zero) invert_bits(line);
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
    const std::string text = read_description(tiff);
    TiffTags tags = read_tags(tiff);
    read_pages(tiff);
    tags.size = {pages_[0].size[0], pages_[0].size[1], std::ssize(pages_)};
    tags.samples = pages_[0].channels;
    tags.type = pages_[0].type;
    const TiffDescription description = read_tiff_description(path, text, tags);
    settle_inversion(description);
    add_unlisted_pages(file, description);
    place(description);

    const Page& first = pages_.front();
    info.size = {first.size[0], first.size[1], std::ssize(pages_)};
    encoding_ = description.encoding;
    info.type = description.type;
    info.reads_bands = first.plain || first.block_rows < first.size[1];
    // A block is held both packed and unpacked.
    const Index block = first.block_columns * first.block_rows * first.channels;
    if (!first.plain) info.working_bytes = 2 * block * bytes_of(first.type);
  }

  void read(Index image, Range rows, Pixels out) const override {
    const File file(path_);
    const Page& page = pages_[image];
    if (page.plain) {
      Index offset = *page.plain + rows.begin * page.size[0] * bytes_of(page.type);
      const auto next = [&](std::span<std::byte> stored) {
        file.read(offset, stored);
        offset += std::ssize(stored);
        if (page.white_is_zero) invert_bits(stored);
      };
      return decode(next, {page.type, big_endian_, encoding_.slope, encoding_.intercept}, out);
    }
    decode_blocks(Tiff(file, page.directory), page, encoding_, rows, out);
  }

  [[nodiscard]] Index pixels_at_once() const override {
    Index most = ImageFile::pixels_at_once();
    for (const Page& page : pages_) most = std::max(most, page.block_columns * page.block_rows);
    return most;
  }

  [[nodiscard]] int orientation() const { return std::max(pages_[0].orientation, 1); }

 private:
  void read_pages(const Tiff& tiff) {
    for (Index blocks = 0;;) {
      const bool thumbnail =
          tiff.get<std::uint32_t>(TIFFTAG_SUBFILETYPE, 0) & FILETYPE_REDUCEDIMAGE;
      const bool last = TIFFLastDirectory(tiff) != 0;
      if (!thumbnail || (last && pages_.empty())) add(read_page(tiff));
      const std::string_view text = tiff.get<const char*>(TIFFTAG_IMAGEDESCRIPTION, "");
      if ((!last || pages_.size() > 1) && text.find(R"("truncated": true)") != text.npos) {
        refuse(path_, "holds a truncated stack among other images; save it without truncate");
      }
      // Each block takes room in a table of offsets. Pages that shared a table would take quadratic
      // time.
      blocks += tiff.blocks();
      if (2 * blocks > tiff.file().size()) refuse(path_, "its pages share their pixels");
      if (last) return require_whole_directory(tiff);
      if (!TIFFReadDirectory(tiff)) tiff.fail();
    }
  }

  /// Refuses a truncated directory. libtiff would take it for the last one, and silently lose
  /// pages.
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
    // Some writers put tags in the first page alone.
    if (page.orientation != 0 && page.orientation != std::max(first.orientation, 1)) {
      refuse(path_, "pages 0 and {} differ in their Orientation tag; save them all one way up",
             pages_.size());
    }
    if (std::ssize(pages_) == max_views) refuse(path_, "has more than {} pages", max_views);
    pages_.push_back(page);
  }

  void place(const TiffDescription& description) {
    const auto& [x, y, z] = description.pitch;
    if (x && y) info.spacing = Vec3{*x, *y, z.value_or(1)};
    lacks_slice_spacing = info.spacing && !z;
    info.origin = description.origin;
    info.axes = description.axes.value_or(info.axes);
  }

  /// ImageJ writes white-is-zero for an inverting lookup table, which leaves the values alone.
  void settle_inversion(const TiffDescription& description) {
    if (description.imagej) {
      for (Page& page : pages_) page.white_is_zero = false;
    }
    if (std::ranges::none_of(pages_, &Page::white_is_zero)) return;
    constexpr std::string_view cure = "if the values are right as stored, save it as black-is-zero";
    if (numpy_code(pages_[0].type)[1] != 'u') {
      refuse(path_, "says that 0 is white, but {} has no value for black to invert it by; {}",
             to_string(pages_[0].type), cure);
    }
    notes.push_back(
        fmt::format("{} says that 0 is white, so it is inverted; {}", path_.string(), cure));
  }

  /// Adds the pages that have no directory. ImageJ beyond 4 GB, and tifffile with `truncate`, write
  /// one directory and put the other images straight after the first.
  void add_unlisted_pages(const File& file, const TiffDescription& description) {
    const Index images = description.images;
    Page page = pages_.front();
    if (images < 2 || pages_.size() > 1) return;
    // A page that another program took out of a stack can keep the stack's description.
    if (!page.plain || file.size() - *page.plain < 2 * page.bytes()) {
      if (!description.truncated) return;
      refuse(path_, "only the first of its {} images can be read; save it without truncate",
             images);
    }
    checked_size(path_, Size3{page.size[0], page.size[1], images});
    file.require(*page.plain, images * page.bytes());
    while (std::ssize(pages_) < images) {
      *page.plain += page.bytes();
      pages_.push_back(page);
    }
  }

  Path path_;
  bool big_endian_ = false;
  Encoding encoding_;  ///< The encoding of libtiff's output, which is in the host's byte order.
  std::vector<Page> pages_;
};

}  // namespace

std::unique_ptr<ImageFile> open_tiff(const Path& path, const ImageOptions& /*options*/) {
  auto file = std::make_unique<TiffFile>(path);
  const int orientation = file->orientation();
  if (orientation == ORIENTATION_TOPLEFT) return file;
  file->notes.push_back(
      fmt::format("{} is turned or mirrored as its Orientation tag of {} says, which ImageJ and "
                  "tifffile do not do",
                  path.string(), orientation));
  return upright(std::move(file), orientation);
}

}  // namespace conebeam::images
