// Reads the pixels of one DICOM file: uncompressed, run-length encoded, or compressed for GDCM to
// decode.

#include <algorithm>
#include <cstring>

#include "io/images/dicom.hpp"

namespace conebeam::images::dicom {
namespace {

/// Decodes RLE (PS3.5 annex G): a table of offsets, and then one PackBits segment for each byte of
/// the values, the most significant first.
bool unpack_runs(std::string_view data, std::size_t width, std::span<std::byte> out) {
  std::array<std::uint32_t, 16> table{};
  if (data.copy(reinterpret_cast<char*>(table.data()), sizeof table) < sizeof table) return false;
  if (table[0] != width) return false;
  for (std::size_t plane = 0; plane < width; ++plane) {
    const std::size_t end = plane + 1 < width ? table[plane + 2] : data.size();
    if (end > data.size()) return false;
    std::size_t from = table[plane + 1];
    for (std::size_t to = width - 1 - plane; to < out.size();) {
      if (from >= end) return false;
      const int code = static_cast<unsigned char>(data[from++]);
      if (code == 128) continue;
      const bool literal = code < 128;
      const std::size_t count = literal ? code + 1 : 257 - code;
      const std::size_t taken = literal ? count : 1;
      if (from + taken > end || to + (count - 1) * width >= out.size()) return false;
      for (std::size_t k = 0; k < count; ++k, to += width)
        out[to] = std::byte(data[from + k % taken]);
      from += taken;
    }
    if (end - from > 1) return false;  // More than padding is left.
  }
  return true;
}

/// The columns, rows, components and bits that a JPEG, JPEG-LS or JPEG 2000 stream states.
std::array<Index, 4> stream_shape(std::string_view data) {
  const auto number = [&](std::size_t at, std::size_t bytes) {
    Index value = 0;
    for (const unsigned char byte : data.substr(std::min(at, data.size()), bytes))
      value = value << 8 | byte;
    return value;
  };
  if (!data.starts_with("\xff\xd8")) {
    const std::size_t at = std::min(data.find("\xff\x4f\xff\x51"), data.size());  // SOC and SIZ.
    return {number(at + 8, 4) - number(at + 16, 4), number(at + 12, 4) - number(at + 20, 4),
            number(at + 40, 2), (number(at + 42, 1) & 0x7f) + 1};
  }
  for (std::size_t at = 2; number(at, 1) == 0xff;) {
    const Index marker = number(at + 1, 1);
    if ((marker >= 0xc0 && marker <= 0xc3) || marker == 0xf7) {  // The start of the frame.
      return {number(at + 7, 2), number(at + 5, 2), number(at + 9, 1), number(at + 4, 1)};
    }
    at += marker == 0xff ? 1 : 2 + number(at + 2, 2);
  }
  return {};
}

/// GDCM trusts the DICOM header to describe the stream, and overruns its buffers if it does not.
bool decompress(const Path& path, const std::string& syntax, const Frame& frame,
                std::string_view data, std::span<std::byte> out) {
  if (syntax == "1.2.840.10008.1.2.5") return unpack_runs(data, bytes_of(frame.type), out);
  const auto [columns, rows, components, bits] = stream_shape(data);
  if (Detector{columns, rows} != frame.size || components != 1 ||
      (bits + 7) / 8 != bytes_of(frame.type)) {
    refuse(path, "its compressed stream has {} x {} pixels of {} x {} bits, unlike its header",
           columns, rows, components, bits);
  }
  return codec_for(path).decompress(syntax, frame, data, out);
}

/// Clears or sign-extends the bits above BitsStored, which may hold anything, such as an old
/// overlay.
void keep_stored_bits(std::span<std::byte> pixels, const Frame& frame) {
  const std::size_t width = bytes_of(frame.type);
  const std::uint32_t top = 1U << (frame.stored_bits - 1);
  const std::uint32_t sign = frame.is_signed() ? top : 0;
  for (std::size_t at = 0; at < pixels.size(); at += width) {
    std::uint32_t value = 0;
    std::memcpy(&value, &pixels[at], width);
    value = ((value & (2 * top - 1)) ^ sign) - sign;
    std::memcpy(&pixels[at], &value, width);
  }
}

}  // namespace

std::vector<std::byte> read_frame(const Path& path, const Frame& frame) {
  const File file(path);
  const Contents contents = parse(file);
  const Index width = bytes_of(frame.type);
  std::vector<std::byte> pixels(frame.size.pixels() * width);
  if (contents.compressed) {
    std::string data;
    for (const Range fragment : contents.pixels) {
      data.resize(data.size() + fragment.size());
      file.read(fragment.begin, std::as_writable_bytes(std::span(data)).last(fragment.size()));
    }
    if (!decompress(path, contents.syntax, frame, data, pixels))
      refuse(path, "its pixels cannot be decoded");
  } else {
    // One byte may pad them to an even length.
    const Index length = contents.pixels.empty() ? 0 : contents.pixels[0].size();
    if (length < std::ssize(pixels) || length > std::ssize(pixels) + 1) {
      refuse(path, "has {} bytes of pixels, but its size calls for {}", length, pixels.size());
    }
    file.read(contents.pixels[0].begin, pixels);
    for (auto at = pixels.begin(); contents.big_endian && at != pixels.end(); at += width) {
      std::reverse(at, at + width);
    }
  }
  if (frame.stored_bits < 8 * width) keep_stored_bits(pixels, frame);
  return pixels;
}

}  // namespace conebeam::images::dicom
