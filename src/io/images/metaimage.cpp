// MetaImage: lines of "Name = value", of which ElementDataFile is the last.

#include <algorithm>

#include "io/images/array_file.hpp"
#include "io/images/array_writer.hpp"
#include "io/images/fields.hpp"
#include "io/images/folder_lock.hpp"

namespace conebeam::images {
namespace {

PixelType element_type(const Fields& fields) {
  using enum PixelType;
  static constexpr std::pair<std::string_view, PixelType> types[] = {
      {"met_uchar", uint8},   {"met_char", int8},     {"met_ushort", uint16}, {"met_short", int16},
      {"met_uint", uint32},   {"met_int", int32},     {"met_ulong", uint32},  {"met_long", int32},
      {"met_float", float32}, {"met_double", float64}};
  for (const auto& [name, type] : types) {
    if (fields.word("ElementType") == name) return type;
  }
  fields.reject("ElementType", "that type is not read");
}

bool flag(const Fields& fields, std::string_view name, bool otherwise = false) {
  if (!fields.has(name)) return otherwise;
  const std::string value = fields.word(name);
  if (value == "true" || value == "t" || value == "1") return true;
  if (value == "false" || value == "f" || value == "0") return false;
  fields.reject(name, "it should be True or False");
}

ImageInfo metaimage_info(const Path& path, const Fields& fields, const ImageOptions& options) {
  const std::vector<Index> extents = fields.integers("DimSize");
  const Index rank = std::ssize(extents);
  if (fields.integer("NDims", rank) != rank) fields.reject("DimSize", "NDims disagrees");
  ImageInfo info = info_with_size(path, extents, options);
  const std::string units = fields.word("DistanceUnits");
  const auto mm = units.empty() || units == "?" ? 1 : fields.millimetres("DistanceUnits", units);
  if (!mm) return info;
  // Where a field has synonyms, the first listed here wins, as in MetaIO. ElementSize is a voxel's
  // own extent, such as a slice's thickness.
  if (const auto name = fields.which({"ElementSpacing", "ElementSize"}); fields.has(name)) {
    info.spacing = *mm * to_vector(fields.numbers(name, rank), Vec3{1, 1, 1} / *mm);
  }
  if (const auto name =
          fields.which({"ElementOrigin", "ImagePosition", "Origin", "Offset", "Position"});
      fields.has(name)) {
    info.origin = *mm * to_vector(fields.numbers(name, rank));
  }
  if (const auto name =
          fields.which({"ElementDirection", "TransformMatrix", "Rotation", "Orientation"});
      fields.has(name)) {
    const std::vector<double> matrix = fields.numbers(name, rank * rank);
    for (Index axis = 0; axis < std::min<Index>(rank, 3); ++axis) {
      info.axes[axis] = to_vector(std::span(matrix).subspan(axis * rank, rank));
    }
  }
  return info;
}

/// Whether MetaImage readers take this ElementDataFile for a list or a pattern of several files.
bool names_many_files(std::string_view name) {
  return name.starts_with("LIST") || name.find('%') != name.npos;
}

constexpr std::string_view slope_field = "ElementToIntensityFunctionSlope";
constexpr std::string_view intercept_field = "ElementToIntensityFunctionOffset";

std::string header(const Destination& to, std::string_view data_file) {
  const Grid& grid = to.grid;
  constexpr std::array names{"UCHAR", "CHAR", "USHORT", "SHORT", "UINT", "INT", "FLOAT", "DOUBLE"};
  std::string element;
  if (to.channels > 1) element = fmt::format("ElementNumberOfChannels = {}\n", to.channels);
  if (to.encoding.type == PixelType::uint16 && !to.options.whole_numbers) {
    element = fmt::format("{} = {}\n{} = {}\n", slope_field, to.encoding.slope, intercept_field,
                          to.encoding.intercept);
  }
  element += fmt::format("ElementType = MET_{}", names.at(std::size_t(to.encoding.type)));
  // Phases lie along a fourth axis, at right angles to the others and one unit apart.
  const bool four = to.has_several_phases();
  const auto with_fourth = [&](Vec3 v, int last) {
    return four ? fmt::format("{} {}", to_text(v), last) : to_text(v);
  };
  return fmt::format(
      "ObjectType = Image\n"
      "NDims = {}\n"
      "BinaryData = True\n"
      "BinaryDataByteOrderMSB = False\n"
      "CompressedData = False\n"
      "TransformMatrix = {} {} {}{}\n"
      "Offset = {}\n"
      "ElementSpacing = {}\n"
      "DimSize = {} {} {}{}\n"
      "{}\n"
      "ElementDataFile = {}\n",
      four ? 4 : 3, with_fourth(grid.axes[0], 0), with_fourth(grid.axes[1], 0),
      with_fourth(grid.axes[2], 0), four ? " 0 0 0 1" : "", with_fourth(grid.origin(), 0),
      with_fourth(grid.voxel, 1), grid.size[0], grid.size[1], grid.size[2],
      four ? fmt::format(" {}", *to.phases) : "", element, data_file);
}

Fields read_metaimage_fields(const Path& path, HeaderLines& lines) {
  Fields fields(path);
  while (!fields.has("ElementDataFile")) {
    const auto line = lines.next();
    if (!line) refuse(path, "is cut off or is not a MetaImage: it has no ElementDataFile line");
    fields.add_line(*line, line->find(':') < line->find('=') ? ':' : '=');
  }
  return fields;
}

bool is_data_file_of(const Path& header_path, const Path& data) try {
  const File file(header_path);
  HeaderLines lines(file);
  const Fields fields = read_metaimage_fields(header_path, lines);
  std::error_code ignored;
  return equivalent(header_path.parent_path() / fields.text("ElementDataFile"), data, ignored);
} catch (const InputError&) {
  return false;
}

/// Refuses to overwrite an existing data file unless it belongs to the header that is being
/// replaced.
void check_data_file(const Path& header_path, const Path& data) {
  std::error_code ignored;
  if (!exists(data, ignored) || is_data_file_of(header_path, data)) return;
  refuse(header_path,
         "its voxels would replace {}, which is not an earlier output; move that away, or name "
         "another output",
         data.string());
}

class DetachedWriter final : public ArrayWriter {
 public:
  DetachedWriter(Path path, const Destination& data)
      : ArrayWriter(data, ""), header_path_(std::move(path)) {
    const StagedFile trial(header_path_);
    const FolderLock lock(resolve_output(header_path_).parent_path());
    check_data_file(header_path_, data.path);
  }

 private:
  void complete() override {
    ArrayWriter::complete();
    const std::string text = header(to(), to().path.filename().native());
    header_file_.emplace(header_path_).file().write(0, std::as_bytes(std::span(text)));
    header_file_->close();
  }

  void publish() override {
    const FolderLock lock(resolve_output(header_path_).parent_path());
    check_data_file(header_path_, to().path);
    // Two files cannot be renamed at once, and the old header must never describe the new data.
    header_file_->remove_earlier();
    ArrayWriter::publish();
    header_file_->commit();
  }

  Path header_path_;
  std::optional<StagedFile> header_file_;
};

}  // namespace

std::unique_ptr<ImageFile> open_metaimage(const Path& path, const ImageOptions& options) {
  const File file(path);
  HeaderLines lines(file);
  const Fields fields = read_metaimage_fields(path, lines);
  if (fields.integer("ElementNumberOfChannels", 1) != 1) {
    fields.reject("ElementNumberOfChannels", "only grey images are read; save each channel apart");
  }
  if (!flag(fields, "BinaryData", true)) fields.reject("BinaryData", "text data is not read");

  const auto order = fields.which({"BinaryDataByteOrderMSB", "ElementByteOrderMSB"});
  ArrayLayout layout{.path = path,
                     .encoding = {element_type(fields), flag(fields, order),
                                  fields.number(slope_field, 1), fields.number(intercept_field, 0)},
                     .offset = lines.offset(),
                     .compressed = flag(fields, "CompressedData")};
  if (fields.word("ElementDataFile") != "local") {
    const std::string& name = fields.text("ElementDataFile");
    if (names_many_files(name)) {
      fields.reject("ElementDataFile", "lists of files are not read; open the files themselves");
    }
    layout.path = path.parent_path() / name;
    layout.offset = 0;
  }
  if (const Index skip = fields.integer("HeaderSize", 0); skip != 0) {
    if (skip < (layout.compressed ? 0 : ArrayLayout::at_end)) {
      fields.reject("HeaderSize", "it should not be negative");
    }
    layout.offset = skip;
  }
  auto array = open_array(path, metaimage_info(path, fields, options), std::move(layout));
  array->lacks_slice_spacing = array->info.spacing && fields.integers("DimSize").size() == 2;
  return array;
}

std::unique_ptr<SliceWriter> create_mha(const Destination& to) {
  return std::make_unique<ArrayWriter>(to, header(to, "LOCAL"));
}

std::unique_ptr<SliceWriter> create_mhd(const Destination& to) {
  const Path& path = to.path;
  Destination data = to;
  const std::string name = data.path.replace_extension(".raw").filename();
  if (to.ticket.guest) return std::make_unique<ArrayWriter>(data, "");
  if (names_many_files(name) || name.find_first_of("\r\n") != name.npos ||
      name.find_first_of(" \t=:") == 0) {
    refuse(path, "a MetaImage header cannot hold this name; choose a plainer one, or use .mha");
  }
  if (const Path real = resolve_output(path);
      resolve_output(real.parent_path() / name) != resolve_output(data.path)) {
    refuse(path, "is a link to {}, which would not find its voxels in {}; name that header itself",
           real.string(), data.path.string());
  }
  return std::make_unique<DetachedWriter>(path, data);
}

}  // namespace conebeam::images
