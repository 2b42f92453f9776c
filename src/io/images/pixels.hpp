#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <span>
#include <variant>

#include "conebeam/images.hpp"
#include "io/images/file.hpp"

namespace conebeam::images {

static_assert(std::endian::native == std::endian::little);

Index bytes_of(PixelType type);

/// The type that NumPy calls, for instance, 'u' and 2.
std::optional<PixelType> find_pixel_type(char kind, Index bytes);

/// Such as "<u2", or "|u1" for a type that has no byte order.
std::string numpy_code(PixelType type);

/// How values are stored in a file.
struct Encoding {
  PixelType type = PixelType::float32;
  bool big_endian = false;
  double slope = 1;
  double intercept = 0;

  [[nodiscard]] bool scaled() const { return slope != 1 || intercept != 0; }
  [[nodiscard]] PixelType decoded_type() const { return scaled() ? PixelType::float32 : type; }
};

/// The buffer that receives decoded pixels.
using Pixels = std::variant<std::span<float>, std::span<std::uint16_t>>;

Pixels subspan(Pixels pixels, Index offset, Index count);

/// Converts as many stored values as `out` holds.
void decode(const std::byte* stored, const Encoding& encoding, Pixels out);

/// Fills its argument with the next stored bytes.
using NextBytes = std::function<void(std::span<std::byte>)>;

/// Converts as many stored values as `out` holds, where an Encoding cannot say how.
using Conversion = std::function<void(const std::byte* stored, Pixels out)>;

/// Fills `out` from stored bytes. Values that need no conversion are read directly into `out`.
void decode(const NextBytes& next, const Encoding& encoding, Pixels out);

/// Fills `out` through a custom conversion, from stored values of `bytes` bytes each.
void decode(const NextBytes& next, Index bytes, const Conversion& conversion, Pixels out);

/// Calls `use` with a value of a type that is written: float32, or integers of 8 or 16 bits.
template <class Use>
void with_type(PixelType type, const Use& use) {
  if (type == PixelType::uint8) return use(std::uint8_t{});
  if (type == PixelType::int8) return use(std::int8_t{});
  if (type == PixelType::uint16) return use(std::uint16_t{});
  if (type == PixelType::int16) return use(std::int16_t{});
  use(0.0F);
}

/// Converts floats to one of the types of with_type(). Integers are rounded and clipped, and NaN
/// becomes 0.
void encode(std::span<const float> values, const Encoding& encoding, std::byte* stored);

/// Packs the first channel of interleaved pixels at the front of `pixels`. With three channels or
/// more, it refuses the file unless red, green and blue are equal.
void keep_grey(std::span<std::byte> pixels, Index channels, PixelType type, const Path& path);

[[noreturn]] void refuse_colour(const Path& path);

}  // namespace conebeam::images
