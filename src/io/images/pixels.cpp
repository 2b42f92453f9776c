#include "io/images/pixels.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "conebeam/processor.hpp"
#include "io/text.hpp"

namespace conebeam {
namespace {

struct TypeTraits {
  PixelType type;
  const char* name;
  char kind;
  Index bytes;
};

/// The entries are in the order of PixelType's enumerators.
constexpr std::array<TypeTraits, 8> types{{{PixelType::uint8, "uint8", 'u', 1},
                                           {PixelType::int8, "int8", 'i', 1},
                                           {PixelType::uint16, "uint16", 'u', 2},
                                           {PixelType::int16, "int16", 'i', 2},
                                           {PixelType::uint32, "uint32", 'u', 4},
                                           {PixelType::int32, "int32", 'i', 4},
                                           {PixelType::float32, "float32", 'f', 4},
                                           {PixelType::float64, "float64", 'f', 8}}};

template <class Stored, bool swap, class Out>
void convert(const std::byte* stored, std::span<Out> out) {
  for (std::size_t i = 0; i < out.size(); ++i) {
    std::array<std::byte, sizeof(Stored)> bytes;
    std::memcpy(bytes.data(), stored + i * sizeof(Stored), sizeof(Stored));
    if constexpr (swap) std::ranges::reverse(bytes);
    out[i] = static_cast<Out>(std::bit_cast<Stored>(bytes));
  }
}

template <class Stored, class Out>
void convert(const std::byte* stored, bool swap, std::span<Out> out) {
  swap ? convert<Stored, true>(stored, out) : convert<Stored, false>(stored, out);
}

void convert(const std::byte* stored, const images::Encoding& encoding,
             std::span<std::uint16_t> out) {
  if (encoding.type == PixelType::uint8) return convert<std::uint8_t, false>(stored, out);
  convert<std::uint16_t>(stored, encoding.big_endian, out);
}

void convert(const std::byte* stored, const images::Encoding& encoding, std::span<float> out) {
  using Converter = void (*)(const std::byte*, bool, std::span<float>);
  static constexpr std::array<Converter, types.size()> converters{
      convert<std::uint8_t>,  convert<std::int8_t>,  convert<std::uint16_t>, convert<std::int16_t>,
      convert<std::uint32_t>, convert<std::int32_t>, convert<float>,         convert<double>};
  converters.at(std::size_t(encoding.type))(stored, encoding.big_endian, out);
  if (!encoding.scaled()) return;
  for (float& value : out) value = float(value * encoding.slope + encoding.intercept);
}

}  // namespace

std::string to_string(PixelType type) { return types.at(std::size_t(type)).name; }

std::string to_string(Unit unit) { return std::array{"1/mm", "HU", ""}.at(std::size_t(unit)); }

PixelType parse_pixel_type(const std::string& name) {
  std::string names;
  for (const TypeTraits& traits : types) {
    if (lower(name) == traits.name) return traits.type;
    names += fmt::format("{}{}", names.empty() ? "" : ", ", traits.name);
  }
  throw InputError(fmt::format("\"{}\" is not a pixel type; the types are {}", name, names));
}

namespace images {

Index bytes_of(PixelType type) { return types.at(std::size_t(type)).bytes; }

std::optional<PixelType> find_pixel_type(char kind, Index bytes) {
  for (const TypeTraits& traits : types) {
    if (traits.kind == kind && traits.bytes == bytes) return traits.type;
  }
  return {};
}

std::string numpy_code(PixelType type) {
  return fmt::format("{}{}{}", bytes_of(type) == 1 ? '|' : '<', types.at(std::size_t(type)).kind,
                     bytes_of(type));
}

Pixels subspan(Pixels pixels, Index offset, Index count) {
  return std::visit([&](auto span) { return Pixels(span.subspan(offset, count)); }, pixels);
}

void decode(const std::byte* stored, const Encoding& encoding, Pixels out) {
  std::visit([&](auto span) { convert(stored, encoding, span); }, out);
}

void decode(const NextBytes& next, const Encoding& encoding, Pixels out) {
  const PixelType wanted =
      std::holds_alternative<std::span<float>>(out) ? PixelType::float32 : PixelType::uint16;
  if (encoding.type == wanted && !encoding.big_endian && !encoding.scaled()) {
    return std::visit([&](auto span) { next(std::as_writable_bytes(span)); }, out);
  }
  const auto as_encoded = [&](const std::byte* stored, Pixels to) { decode(stored, encoding, to); };
  decode(next, bytes_of(encoding.type), as_encoded, out);
}

void decode(const NextBytes& next, Index bytes, const Conversion& conversion, Pixels out) {
  // Pieces this small are still in the cache when they are converted.
  std::array<std::byte, 1 << 16> buffer;
  const Index piece = std::ssize(buffer) / bytes;
  const Index total = std::visit([](auto span) { return Index(span.size()); }, out);
  for (Index done = 0; done < total; done += piece) {
    const Index count = std::min(piece, total - done);
    next(std::span(buffer).first(count * bytes));
    conversion(buffer.data(), subspan(out, done, count));
  }
}

void encode(std::span<const float> values, const Encoding& encoding, std::byte* stored) {
  if (encoding.type == PixelType::float32) {
    std::memcpy(stored, values.data(), values.size_bytes());
    return;
  }
  if (encoding.type != PixelType::uint16 || !encoding.scaled()) {
    return with_type(encoding.type, [&]<class T>(T) {
      for (std::size_t i = 0; i < values.size(); ++i) {
        if constexpr (std::integral<T>) {
          const T level = std::isnan(values[i]) ? 0 : rounded_to<T>(values[i]);
          std::memcpy(stored + i * sizeof(level), &level, sizeof(level));
        }
      }
    });
  }
  const double scale = 1 / encoding.slope;
  const double shift = 0.5 - encoding.intercept * scale;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto level = std::uint16_t(std::min(std::max(0.0, values[i] * scale + shift), 65535.0));
    std::memcpy(stored + i * sizeof(level), &level, sizeof(level));
  }
}

void keep_grey(std::span<std::byte> pixels, Index channels, PixelType type, const Path& path) {
  if (channels == 1) return;
  const auto pack = [&](auto bytes) {
    for (Index i = 0, count = std::ssize(pixels) / (channels * bytes); i < count; ++i) {
      const std::byte* pixel = &pixels[i * channels * bytes];
      // Comparing (red, green) with (green, blue) tests that all three are equal.
      if (channels >= 3 && std::memcmp(pixel, pixel + bytes, 2 * bytes) != 0) refuse_colour(path);
      std::memmove(&pixels[i * bytes], pixel, bytes);
    }
  };
  // Most such images have 8 bits, and a compile-time size avoids two function calls for each pixel.
  bytes_of(type) == 1 ? pack(std::integral_constant<Index, 1>()) : pack(bytes_of(type));
}

void refuse_colour(const Path& path) { refuse(path, "is a colour image; only grey ones are read"); }

}  // namespace images
}  // namespace conebeam
