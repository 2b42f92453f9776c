// NRRD: a magic line, lines of "field: value", an empty line, and the data.

#include <algorithm>

#include "io/images/array_file.hpp"
#include "io/images/array_writer.hpp"
#include "io/images/fields.hpp"
#include "io/images/nrrd_axes.hpp"

namespace conebeam::images {
namespace {

Encoding nrrd_encoding(const Fields& fields) {
  using enum PixelType;
  static constexpr std::pair<PixelType, std::string_view> spellings[] = {
      {uint8, "|uchar|unsigned char|uint8|uint8_t|"},
      {int8, "|signed char|int8|int8_t|"},
      {uint16, "|ushort|unsigned short|unsigned short int|uint16|uint16_t|"},
      {int16, "|short|short int|signed short|signed short int|int16|int16_t|"},
      {uint32, "|uint|unsigned int|uint32|uint32_t|"},
      {int32, "|int|signed int|int32|int32_t|"},
      {float32, "|float|"},
      {float64, "|double|"}};
  for (const auto& [type, names] : spellings) {
    if (names.find('|' + fields.word("type") + '|') == names.npos) continue;
    const std::string order = fields.word("endian");
    if (bytes_of(type) > 1 && order != "little" && order != "big") {
      fields.reject("endian", "it should be little or big");
    }
    return {type, order == "big", fields.number("conebeam_slope", 1),
            fields.number("conebeam_intercept", 0)};
  }
  fields.reject("type", "that type is not read");
}

ArrayLayout read_layout(const Path& path, const Fields& fields, Index header_bytes) {
  const std::string encoding = fields.word("encoding");
  ArrayLayout layout{path, nrrd_encoding(fields), header_bytes,
                     encoding == "gzip" || encoding == "gz"};
  if (!layout.compressed && encoding != "raw") {
    fields.reject("encoding", "only raw and gzip are read");
  }
  if (const auto name = fields.which({"data file", "datafile"}); fields.has(name)) {
    const std::string& value = fields.text(name);
    if (value.starts_with("LIST") || value.find('%') != value.npos) {
      fields.reject(name, "lists of files are not read; open the files themselves");
    }
    layout.path = path.parent_path() / value;
    layout.offset = 0;
  }
  if (const auto name = fields.which({"line skip", "lineskip"}); fields.integer(name, 0) != 0) {
    fields.reject(name, "only a byte skip is read");
  }
  const auto name = fields.which({"byte skip", "byteskip"});
  const Index skip = fields.integer(name, 0);
  if (skip == ArrayLayout::at_end && !layout.compressed) {
    layout.offset = skip;
  } else if (skip < 0) {
    fields.reject(name, "it should not be negative");
  } else {
    (layout.compressed ? layout.skip : layout.offset) += skip;
  }
  return layout;
}

}  // namespace

std::unique_ptr<ImageFile> open_nrrd(const Path& path, const ImageOptions& options) {
  const File file(path);
  HeaderLines lines(file);
  if (!lines.next().value_or("").starts_with("NRRD")) refuse(path, "is not an NRRD file");
  Fields fields(path);
  for (auto line = lines.next(); line && !line->empty(); line = lines.next()) {
    // A "key:=value" line is a custom pair, whose key could equal the name of a standard field.
    const std::size_t pair = line->find(":=");
    if (pair == line->npos) {
      fields.add_line(*line, ':');
    } else if (line->starts_with("conebeam_")) {
      fields.add(line->substr(0, pair), line->substr(pair + 2));
    }
  }
  const NrrdSpace space = read_nrrd_space(path, fields, options);
  auto array = open_array(path, space.info, read_layout(path, fields, lines.offset()));
  array->lacks_slice_spacing = space.lacks_slice_spacing;
  return array;
}

std::unique_ptr<SliceWriter> create_nrrd(const Destination& to) {
  const Grid& grid = to.grid;
  const bool integers = to.encoding.type == PixelType::uint16 && !to.options.whole_numbers;
  const bool vectors = to.channels > 1;
  const bool phases = to.has_several_phases();
  const auto step = [&](int axis) { return to_text(grid.voxel[axis] * grid.axes[axis], ","); };
  std::string header = fmt::format(
      "NRRD0004\n"
      "type: {}\n"
      "dimension: {}\n"
      "space: left-posterior-superior\n"
      "sizes: {}{} {} {}{}\n"
      "space directions: {}({}) ({}) ({}){}\n"
      "kinds: {}domain domain domain{}\n"
      "endian: little\n"
      "encoding: raw\n"
      "space units: \"mm\" \"mm\" \"mm\"\n"
      "space origin: ({})\n",
      to.encoding.type == PixelType::float32 ? "float" : to_string(to.encoding.type),
      vectors || phases ? 4 : 3, vectors ? "3 " : "", grid.size[0], grid.size[1], grid.size[2],
      phases ? fmt::format(" {}", *to.phases) : "", vectors ? "none " : "", step(0), step(1),
      step(2), phases ? " none" : "", vectors ? "vector " : "", phases ? " list" : "",
      to_text(grid.origin(), ","));
  if (integers) {
    header += fmt::format("conebeam_slope:={}\nconebeam_intercept:={}\n", to.encoding.slope,
                          to.encoding.intercept);
  }
  return std::make_unique<ArrayWriter>(to, header + '\n');
}

}  // namespace conebeam::images
