// Varian TrueBeam and ProBeam frames: a header, the pixels, a histogram and named properties.

#include "io/images/xim.hpp"

#include <algorithm>
#include <cmath>

#include "io/images/array_file.hpp"
#include "io/images/record.hpp"
#include "io/text.hpp"

namespace conebeam::images {
namespace {

/// Skips a 32-bit count and that many items, and returns the offset at which the items start.
Index skip_block(const File& file, Index& offset, Index item_bytes = 1) {
  const Index start = offset + 4;
  const Index bytes = item_bytes * Record(file, offset, 4).at<std::uint32_t>(0);
  file.require(start, bytes);
  offset = start + bytes;
  return start;
}

void read_properties(const File& file, Index start, XimHeader& header) {
  const Record record(file, start, std::min(file.size() - start, max_header_bytes));
  Index offset = 0;
  const auto next_integer = [&] {
    return record.at<std::int32_t>(std::exchange(offset, offset + 4));
  };
  const auto next_block = [&] {
    const Index bytes = next_integer();
    return record.text(std::exchange(offset, offset + bytes), bytes);
  };
  for (Index left = next_integer(); left > 0; --left) {
    const std::string name(next_block());
    const int type = next_integer();
    if (type == 0) {
      header.properties[name] = next_integer();
    } else if (type == 1) {
      header.properties[name] = record.at<double>(std::exchange(offset, offset + 8));
    } else if (type == 2 || type == 4 || type == 5) {  // Text and arrays.
      next_block();
    } else {
      refuse(file.path(), "is damaged: a property has the unknown type {}", type);
    }
  }
}

}  // namespace

std::optional<double> XimHeader::find(std::string_view property) const {
  const auto found = properties.find(property);
  // The largest float stands for "undefined".
  if (found == properties.end() || !(std::abs(found->second) < 1e38)) return {};
  return found->second;
}

double XimHeader::require(std::string_view property) const {
  const auto value = find(property);
  if (!value) refuse(path, "its property {} is missing or undefined", property);
  return *value;
}

std::optional<std::array<double, 2>> XimHeader::pitch() const {
  const std::array mm{10 * find("PixelWidth").value_or(0), 10 * find("PixelHeight").value_or(0)};
  if (mm[0] > 0 && mm[1] > 0) return mm;
  return {};
}

XimHeader read_xim_header(const File& file) {
  Index offset = 32;
  const Record start(file, 0, offset);
  if (start.text(0, 8).find("VMS.XI") == std::string_view::npos) {
    refuse(file.path(), "is not a Varian .xim file: it does not start with VMS.XI");
  }
  XimHeader header{.path = file.path(), .pixels = {.is_signed = true, .length_stated = true}};
  PackedPixels& pixels = header.pixels;
  const Size3 size{start.at<std::int32_t>(12), start.at<std::int32_t>(16), 1};
  if (size[0] == 0 || size[1] == 0) return header;
  checked_size(file.path(), size);
  pixels.size = {size[0], size[1]};

  const bool packed = start.at<std::int32_t>(28) != 0;
  if (packed) pixels.table_offset = skip_block(file, offset);
  pixels.data_offset = skip_block(file, offset);
  pixels.data_bytes = offset - pixels.data_offset;
  const Index pixel_bytes = packed ? 1 : start.at<std::int32_t>(24);
  if (packed) {
    offset += 4;  // Skip the unpacked length.
  } else if (pixel_bytes == 2 || pixel_bytes == 4) {
    header.plain_type = pixel_bytes == 2 ? PixelType::uint16 : PixelType::int32;
  } else {
    refuse(file.path(), "has {} bytes per pixel; only 2 and 4 are read", pixel_bytes);
  }
  if (pixels.data_bytes < pixel_bytes * pixels.size.pixels()) {
    refuse(file.path(), "is damaged: {} bytes cannot hold {} x {} pixels", pixels.data_bytes,
           size[0], size[1]);
  }
  skip_block(file, offset, 4);  // The histogram.
  read_properties(file, offset, header);
  return header;
}

std::unique_ptr<ImageFile> open_xim(const Path& path, const ImageOptions& /*options*/) {
  const XimHeader header = read_xim_header(File(path));
  const PackedPixels& pixels = header.pixels;
  if (pixels.size.pixels() == 0) refuse(path, "is a frame with no pixels");
  ImageInfo info{.size = {pixels.size.columns, pixels.size.rows, 1}};
  if (const auto pitch = header.pitch()) info.spacing = Vec3{(*pitch)[0], (*pitch)[1], 1};
  if (!header.plain_type) return open_packed(path, info, pixels);
  auto plain = open_array(path, info, {path, {*header.plain_type}, pixels.data_offset});
  plain->notes.clear();  // The bytes after the pixels are accounted for.
  return plain;
}

}  // namespace conebeam::images
