// FITS images and cubes, as neutron and astronomy cameras write them (FITS Standard 4.0). Row 0 is
// the first that is stored, as in astropy, MuhRec, Mantid Imaging and NeuNorm.
//
// Pixels that are not in compressed tiles are an array like any other, and are read as one. CFITSIO
// would inflate a gzipped file whole, with no limit, and on one thread at a time.

#include "io/images/fits.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "io/images/array_file.hpp"
#include "io/images/gzip.hpp"
#include "io/text.hpp"
#include "support/module.hpp"

namespace conebeam::images {
namespace fits {
namespace {

const Library& library_for(const Path& path) {
  static const void* const library = module_symbol("fits", "conebeam_fits_library");
  if (library == nullptr) refuse(path, "FITS needs CFITSIO, and conebeam was built without it");
  return *static_cast<const Library*>(library);
}

/// The type of the decoded values. FITS stores unsigned bytes and wider signed integers, and gives
/// the other integer types an offset BZERO (the standard's table 11). Integers with any other whole
/// offset are still counts, and are read as int32.
PixelType value_type(const Header& header) {
  if (header.bitpix == -64) return PixelType::float64;
  if (header.bitpix == -32 || header.scale != 1 || header.zero != std::round(header.zero)) {
    return PixelType::float32;
  }
  const auto is = [&](int bitpix, double zero) {
    return header.bitpix == bitpix && header.zero == zero;
  };
  if (is(8, 0)) return PixelType::uint8;
  if (is(8, -0x1p7)) return PixelType::int8;
  if (is(16, 0)) return PixelType::int16;
  if (is(16, 0x1p15)) return PixelType::uint16;
  return is(32, 0x1p31) ? PixelType::uint32 : PixelType::int32;
}

/// The value given to an undefined pixel. A scan treats both 0 and NaN as bad pixels, and repairs
/// them.
float undefined_value(PixelType type) {
  const bool counts = type == PixelType::uint8 || type == PixelType::uint16;
  return counts ? 0 : std::numeric_limits<float>::quiet_NaN();
}

/// Compilers vectorise a swap of whole words, but not one of single bytes.
template <class Stored>
Stored from_big_endian(const std::byte* bytes) {
  const auto load = [bytes](auto word) {
    std::memcpy(&word, bytes, sizeof(word));
    return word;
  };
  if constexpr (sizeof(Stored) == 1) {
    return load(Stored{});
  } else if constexpr (sizeof(Stored) == 2) {
    return std::bit_cast<Stored>(__builtin_bswap16(load(std::uint16_t{})));
  } else if constexpr (sizeof(Stored) == 4) {
    return std::bit_cast<Stored>(__builtin_bswap32(load(std::uint32_t{})));
  } else {
    return std::bit_cast<Stored>(__builtin_bswap64(load(std::uint64_t{})));
  }
}

/// value = BZERO + BSCALE × stored, from big-endian bytes.
template <class Stored, class Value>
void to_values(const std::byte* bytes, const Header& header, std::span<Value> out) {
  // A double would lose the low bits of a 64-bit integer before BZERO is added.
  using Real = std::conditional_t<std::is_same_v<Stored, std::int64_t>, long double, double>;
  using Sum = std::conditional_t<std::integral<Value>, int, Real>;
  const auto scale = std::integral<Value> ? 1 : Sum(header.scale);  // Counts are never scaled.
  const auto zero = Sum(header.zero);
  const auto stored = [bytes](std::size_t i) {
    return from_big_endian<Stored>(bytes + i * sizeof(Stored));
  };
  for (std::size_t i = 0; i < out.size(); ++i) out[i] = Value(zero + scale * Sum(stored(i)));
  if constexpr (std::integral<Stored>) {
    if (!header.blank) return;
    const auto undefined = Value(undefined_value(value_type(header)));
    for (std::size_t i = 0; i < out.size(); ++i) {
      if (stored(i) == *header.blank) out[i] = undefined;
    }
  }
}

void to_values(const std::byte* bytes, const Header& header, Pixels out) {
  if (const auto* counts = std::get_if<std::span<std::uint16_t>>(&out)) {
    return header.bitpix == 8 ? to_values<std::uint8_t>(bytes, header, *counts)
                              : to_values<std::int16_t>(bytes, header, *counts);
  }
  const auto values = std::get<std::span<float>>(out);
  if (header.bitpix == 8) return to_values<std::uint8_t>(bytes, header, values);
  if (header.bitpix == 16) return to_values<std::int16_t>(bytes, header, values);
  if (header.bitpix == 32) return to_values<std::int32_t>(bytes, header, values);
  if (header.bitpix == 64) return to_values<std::int64_t>(bytes, header, values);
  if (header.bitpix == -32) return to_values<float>(bytes, header, values);
  to_values<double>(bytes, header, values);
}

/// An image in tiles that are compressed one by one, as fpack writes them.
class TiledImage final : public ImageFile {
 public:
  TiledImage(const File& file, const Size3& size, Header header)
      : path_(file.path()), header_(std::move(header)) {
    file.require(header_.data.begin, header_.data.size());
    const Size3 tile = checked_size(path_, header_.tile);
    info = {.size = size, .type = value_type(header_), .reads_bands = tile[1] < size[1]};
    // CFITSIO keeps a whole row of unpacked tiles, as values of up to 8 bytes and their flags.
    pixels_held_ = (size[0] + tile[0]) * tile[1] * tile[2];
    info.working_bytes = 16 * pixels_held_ + size[0] * size[1] * Index(sizeof(float));
  }

  [[nodiscard]] Index pixels_at_once() const override {
    return std::max(pixels_held_, ImageFile::pixels_at_once());
  }

  void read(Index image, Range rows, Pixels out) const override {
    std::vector<float> values(rows.size() * info.size[0]);
    library_for(path_).read_tiles(path_, header_, image, rows, values);
    const auto is_nan = [](float value) { return std::isnan(value); };
    std::ranges::replace_if(values, is_nan, undefined_value(info.type));
    std::visit([&](auto pixels) { std::ranges::copy(values, pixels.begin()); }, out);
  }

 private:
  Path path_;
  Header header_;
  Index pixels_held_ = 0;
};

constexpr std::string_view signature = "SIMPLE";
constexpr Index block_bytes = 2880;

/// Inflates only a few blocks to read the header, and tries again with more if that fails.
Header read_gzipped_header(const File& file) {
  const auto read_from_first = [&](Index bytes) {
    std::vector<std::byte> start(bytes);
    start.resize(Inflater(0).read_some(file, start));
    if (!std::string_view(reinterpret_cast<char*>(start.data()), start.size())
             .starts_with(signature)) {
      refuse(file.path(), "does not hold a FITS image: it does not start with {}", signature);
    }
    return library_for(file.path()).read_header(file.path(), start);
  };
  try {
    return read_from_first(8 * block_bytes);
  } catch (const InputError&) {
    return read_from_first(max_header_bytes);
  }
}

std::unique_ptr<ImageFile> open_untiled(const Path& path, const Size3& size, const Header& header,
                                        bool gzipped) {
  const Index bytes = std::abs(header.bitpix) / 8;
  const auto stored = find_pixel_type(bytes == 8 ? 'f' : 'i', bytes);  // Only its size counts.
  if (!stored) refuse(path, "its BITPIX is {}, which FITS does not define", header.bitpix);
  auto image = open_array(
      path, {.size = size},
      {.path = path,
       .encoding = {*stored},
       .offset = gzipped ? 0 : header.data.begin,
       .compressed = gzipped,
       .skip = gzipped ? header.data.begin : 0,
       .trailer = max_list_bytes,
       .convert = [header](const std::byte* from, Pixels to) { to_values(from, header, to); }});
  image->info.type = value_type(header);
  return image;
}

}  // namespace
}  // namespace fits

std::unique_ptr<ImageFile> open_fits(const Path& path, const ImageOptions& /*options*/) {
  using namespace fits;
  const File file(path);
  const std::string start = file.head(signature.size());
  const bool gzipped = start.starts_with("\x1f\x8b");
  if (!gzipped && start != signature) {
    refuse(path, "is not a FITS image: it does not start with {}", signature);
  }
  const Header header =
      gzipped ? read_gzipped_header(file) : library_for(path).read_header(path, {});
  const Size3 size = checked_size(path, header.extents);
  if (header.scale == 0) refuse(path, "its BSCALE is 0");
  if (gzipped && !header.tile.empty()) {
    refuse(path, "is gzipped as well as tile-compressed; undo the first with gunzip");
  }
  auto image = header.tile.empty() ? open_untiled(path, size, header, gzipped)
                                   : std::make_unique<TiledImage>(file, size, header);
  image->notes.clear();
  if (!gzipped && file.size() >= header.data.end + block_bytes) {
    image->notes.push_back(
        fmt::format("{} has more after its first image, which alone is read", path.string()));
  }
  return image;
}

}  // namespace conebeam::images
