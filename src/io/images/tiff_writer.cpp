// Writes TIFF without libtiff, which appends pages one at a time. Here all directories come first
// and the pixels follow contiguously, so the offset of each slice is known from the start.

#include "io/images/tiff_writer.hpp"

#include <tiff.h>

#include <algorithm>

#include "io/images/array_writer.hpp"
#include "io/images/fields.hpp"
#include "io/images/format.hpp"

namespace conebeam {
namespace images {
namespace {

struct Layout {
  Size3 size{};
  PixelType type = PixelType::float32;
  std::optional<Vec3> voxel;
  std::string description;

  [[nodiscard]] Index page_bytes() const { return size[0] * size[1] * bytes_of(type); }
};

std::string little_endian(std::uint64_t value, Index bytes) {
  return {reinterpret_cast<const char*>(&value), std::size_t(bytes)};
}

std::string rational(double value) {
  const double denominator = std::clamp(std::exp2(std::floor(31 - std::log2(value))), 1.0, 0x1p31);
  const double numerator = std::clamp(std::round(value * denominator), 1.0, 0x1p32 - 1);
  return little_endian(std::uint64_t(numerator), 4) + little_endian(std::uint64_t(denominator), 4);
}

/// An image file directory, and after it the values that are too long to stand in its entries.
class Directory {
 public:
  explicit Directory(bool big) : word_(big ? 8 : 4) {}

  /// Tags must be added in rising order.
  void add(int tag, TIFFDataType type, Index count, std::string value) {
    entries_.push_back({tag, type, count, std::move(value)});
  }
  void add_short(int tag, Index value) { add(tag, TIFF_SHORT, 1, little_endian(value, 2)); }
  void add_long(int tag, Index value) { add(tag, TIFF_LONG, 1, little_endian(value, 4)); }
  void add_offset(int tag, Index value) {
    add(tag, word_ == 8 ? TIFF_LONG8 : TIFF_LONG, 1, little_endian(value, word_));
  }

  /// Appends the directory to the file's bytes so far. Unless it is the last, it links to what
  /// follows.
  void append_to(std::string& file, bool last) const {
    file += little_endian(entries_.size(), word_ == 8 ? 8 : 2);
    const Index end = std::ssize(file) + std::ssize(entries_) * (4 + 2 * word_) + word_;
    std::string values;
    for (const auto& [tag, type, count, value] : entries_) {
      file += little_endian(tag, 2) + little_endian(type, 2) + little_endian(count, word_);
      if (std::ssize(value) <= word_) {
        file += value + std::string(word_ - value.size(), '\0');
      } else {
        file += little_endian(end + values.size(), word_);
        values += value + std::string(value.size() % 2, '\0');
      }
    }
    file += little_endian(last ? 0 : end + values.size(), word_) + values;
  }

 private:
  struct Entry {
    int tag;
    TIFFDataType type;
    Index count;
    std::string value;
  };

  Index word_;
  std::vector<Entry> entries_;
};

std::string directories(const Layout& layout, bool big, Index pixels_start) {
  const auto [columns, rows, pages] = layout.size;
  const Index page_bytes = layout.page_bytes();
  std::string file = big ? std::string("II+\0\x08\0\0\0", 8) + little_endian(16, 8)
                         : std::string("II*\0", 4) + little_endian(8, 4);
  for (Index page = 0; page < pages; ++page) {
    Directory directory(big);
    directory.add_long(TIFFTAG_IMAGEWIDTH, columns);
    directory.add_long(TIFFTAG_IMAGELENGTH, rows);
    directory.add_short(TIFFTAG_BITSPERSAMPLE, 8 * bytes_of(layout.type));
    directory.add_short(TIFFTAG_COMPRESSION, COMPRESSION_NONE);
    directory.add_short(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    if (const std::string& text = layout.description; page == 0 && !text.empty()) {
      directory.add(TIFFTAG_IMAGEDESCRIPTION, TIFF_ASCII, std::ssize(text) + 1, text + '\0');
    }
    directory.add_offset(TIFFTAG_STRIPOFFSETS, pixels_start + page * page_bytes);
    directory.add_short(TIFFTAG_SAMPLESPERPIXEL, 1);
    directory.add_long(TIFFTAG_ROWSPERSTRIP, rows);
    directory.add_offset(TIFFTAG_STRIPBYTECOUNTS, page_bytes);
    if (layout.voxel) {
      directory.add(TIFFTAG_XRESOLUTION, TIFF_RATIONAL, 1, rational(10 / layout.voxel->x));
      directory.add(TIFFTAG_YRESOLUTION, TIFF_RATIONAL, 1, rational(10 / layout.voxel->y));
      directory.add_short(TIFFTAG_RESOLUTIONUNIT, RESUNIT_CENTIMETER);
    }
    directory.add_short(TIFFTAG_SAMPLEFORMAT,
                        layout.type == PixelType::float32   ? SAMPLEFORMAT_IEEEFP
                        : numpy_code(layout.type)[1] == 'i' ? SAMPLEFORMAT_INT
                                                            : SAMPLEFORMAT_UINT);
    directory.append_to(file, page == pages - 1);
  }
  return file;
}

std::string header(const Layout& layout) {
  const auto pixels_start = [&](bool big) {
    constexpr Index alignment = 256;
    return (std::ssize(directories(layout, big, 0)) / alignment + 1) * alignment;
  };
  // ImageJ cannot open BigTIFF, so BigTIFF is used only where 32-bit offsets are too small.
  const bool big = pixels_start(false) + layout.size[2] * layout.page_bytes() > UINT32_MAX;
  const Index start = pixels_start(big);
  std::string file = directories(layout, big, start);
  file.resize(start);
  return file;
}

/// Describes where some slices lie. TIFF itself has only a resolution, whose finest unit is the
/// centimetre. ImageJ's description adds the slice spacing and an origin, and lines that start with
/// "conebeam_" keep the rest.
Layout layout_for(const Destination& to, Range slices) {
  const Grid& grid = to.grid;
  const Vec3 origin = grid.position({0, 0, double(slices.begin)});
  // ImageJ's origin is the index of the world's origin along each of the image's axes.
  const auto index = [&](int axis) {
    return 0.0 - dot(origin, grid.axes[axis]) / grid.voxel[axis];
  };
  std::string text = "ImageJ=1.11a\n";
  if (slices.size() > 1) text += fmt::format("images={0}\nslices={0}\n", slices.size());
  text += fmt::format("unit=cm\nspacing={}\nxorigin={}\nyorigin={}\nzorigin={}", grid.voxel.z / 10,
                      index(0), index(1), index(2));
  text += fmt::format("{}{}\nconebeam_axes={} {} {}\n", tiff_volume_mark, to_text(origin),
                      to_text(grid.axes[0]), to_text(grid.axes[1]), to_text(grid.axes[2]));
  if (to.encoding.type == PixelType::uint16 && !to.options.whole_numbers) {
    // ImageJ's calibration function 0 is a straight line.
    text +=
        fmt::format("cf=0\nc0={0}\nc1={1}\nvunit={2}\nconebeam_slope={1}\nconebeam_intercept={0}\n",
                    to.encoding.intercept, to.encoding.slope, to_string(to.options.unit));
  }
  return {.size = {grid.size[0], grid.size[1], slices.size()},
          .type = to.encoding.type,
          .voxel = grid.voxel,
          .description = text};
}

void write_image(const Path& path, Detector size, PixelType type,
                 std::span<const std::byte> pixels) {
  const std::string start = header({checked_size(path, Size3{size.columns, size.rows, 1}), type});
  if (const Index count = std::ssize(pixels) / bytes_of(type); count != size.columns * size.rows) {
    refuse(path, "{} pixels were given for a {} x {} image", count, size.columns, size.rows);
  }
  StagedFile staged(path);
  staged.file().write(0, std::as_bytes(std::span(start)));
  staged.file().write(std::ssize(start), pixels);
  staged.commit();
}

}  // namespace

std::string tiff_slice_header(const Destination& to, Index z) {
  return header(layout_for(to, {z, z + 1}));
}

std::unique_ptr<SliceWriter> create_tiff(const Destination& to) {
  return std::make_unique<ArrayWriter>(to, header(layout_for(to, {0, to.grid.size[2]})));
}

}  // namespace images

void write_tiff(const std::filesystem::path& path, Detector size, std::span<const float> pixels) {
  images::write_image(path, size, PixelType::float32, std::as_bytes(pixels));
}

void write_tiff(const std::filesystem::path& path, Detector size,
                std::span<const std::uint16_t> pixels) {
  images::write_image(path, size, PixelType::uint16, std::as_bytes(pixels));
}

}  // namespace conebeam
