#include "io/images/tiff_description.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <pugixml.hpp>

namespace conebeam::images {
namespace {

constexpr std::string_view save_one_stack =
    "only one stack of grey images is read, so save each apart, with the axes ZYX";

/// Sets the pitch across and down from the resolution, given the length of each one's unit.
void apply_resolution(const TiffTags& tags, std::array<double, 2> mm, TiffDescription& found) {
  const auto [x, y] = tags.resolution;
  if (!std::isnormal(x) || !std::isnormal(y) || x < 0 || y < 0) return;
  found.pitch = {mm[0] / x, mm[1] / y, {}};
}

/// Whether a resolution is one of the screen and printer defaults, which say nothing of the
/// detector.
bool is_default_resolution(double dpi) {
  return std::ranges::any_of(std::array{1, 72, 96, 300},
                             [&](double usual) { return std::abs(dpi - usual) < 1e-3 * usual; });
}

/// The length in mm of the unit that a field names, or nothing if it counts pixels.
std::optional<double> read_length_unit(const Fields& fields, std::string_view name) {
  return fields.millimetres(name, fields.word(name));
}

/// The rules are those of ImageJ's FileOpener and FileSaver.
void read_imagej_pitch(const Fields& fields, const TiffTags& tags, TiffDescription& found) {
  const auto unit = read_length_unit(fields, "unit");
  if (!unit) return;
  const double down = read_length_unit(fields, "yunit").value_or(*unit);
  const double deep = read_length_unit(fields, "zunit").value_or(*unit);
  // The description's unit overrules the tag's, except that microns may go with pixels to the cm.
  const bool per_cm = tags.resolution_unit == 10.0 && *unit == 1e-3;
  apply_resolution(tags, {per_cm ? 10 : *unit, per_cm ? 10 : down}, found);
  // ImageJ leaves out the spacing of a stack of slices if it is 1.
  const bool slices = found.images > 1 && fields.integer("frames", 1) == 1;
  const double spacing = std::abs(fields.number("spacing", slices ? 1 : 0));
  if (spacing > 0) found.pitch[2] = deep * spacing;
}

/// ImageJ calibrates integers of 8 and 16 bits. Its function 0 is value = c0 + c1 * stored.
void read_imagej_calibration(const Fields& fields, TiffDescription& found) {
  constexpr Index no_function = 20;
  constexpr std::string_view cure = "in ImageJ, apply it with Image > Type > 32-bit, and save that";
  Encoding& encoding = found.encoding;
  const Index function = fields.integer("cf", no_function);
  if (function == no_function || bytes_of(encoding.type) > 2) return;
  if (function != 0 || encoding.type == PixelType::int8) {
    fields.reject("cf", fmt::format("this calibration of the values is not read; {}", cure));
  }
  encoding.slope = fields.numbers("c1", 1)[0];
  encoding.intercept = fields.numbers("c0", 1)[0];
  const double top = encoding.type == PixelType::uint8 ? 255 : 65535;
  if (fields.word("zeroclip") == "true" &&
      encoding.intercept + std::min(0.0, top * encoding.slope) < 0) {
    fields.reject("zeroclip", fmt::format("a calibration that clips is not read; {}", cure));
  }
  // ImageJ holds signed 16-bit values with 32768 added, and saves them so.
  const bool only_signed = encoding.slope == 1 && encoding.intercept == -32768;
  if (encoding.type == PixelType::int16) encoding.intercept += 32768 * encoding.slope;
  found.type =
      only_signed && bytes_of(encoding.type) == 2 ? PixelType::int16 : encoding.decoded_type();
}

/// Reads the "name=value" lines that ImageJ and this library write.
void read_imagej(const Path& path, std::string_view text, const TiffTags& tags,
                 TiffDescription& found) {
  Fields fields(path);
  for (const std::string_view line : split(text, "\n")) fields.add_line(line, '=');
  found.imagej = true;
  found.images = fields.integer("images", 1);
  if (fields.integer("channels", 1) > 1) fields.reject("channels", save_one_stack);
  if (fields.integer("frames", 1) > 1 && fields.integer("slices", 1) > 1) {
    fields.reject("frames", fmt::format("each has several slices; {}", save_one_stack));
  }
  read_imagej_pitch(fields, tags, found);
  if (fields.has("conebeam_slope")) {
    found.encoding.slope = fields.number("conebeam_slope", 1);
    found.encoding.intercept = fields.number("conebeam_intercept", 0);
    found.type = found.encoding.decoded_type();
  } else {
    read_imagej_calibration(fields, found);
  }
  if (!fields.has("conebeam_origin")) return;
  found.origin = to_vector(fields.numbers("conebeam_origin", 3));
  const std::vector<double> axes = fields.numbers("conebeam_axes", 9);
  const auto axis = [&](Index k) { return to_vector(std::span(axes).subspan(3 * k, 3)); };
  found.axes = std::array{axis(0), axis(1), axis(2)};
}

/// Reads the JSON in which tifffile keeps an array's shape, slowest axis first.
void read_tifffile_shape(const Path& path, std::string_view text, const TiffTags& tags,
                         TiffDescription& found) {
  const auto json = nlohmann::json::parse(text, nullptr, false);
  if (!json.is_object() || !json.contains("shape") || !json["shape"].is_array()) return;
  std::vector<double> shape;
  double images = 1;
  for (const auto& extent : json["shape"]) {
    if (!extent.is_number_unsigned()) return;
    images *= shape.emplace_back(extent.get<double>());
  }
  images /= double(tags.size[0] * tags.size[1] * tags.samples);
  found.truncated = json.contains("truncated") && json["truncated"] == true;
  // Pages that another program cropped or took out of a stack can keep its description.
  const bool fits = images >= 1 && images <= 0x1p53 && images == std::trunc(images) &&
                    (found.truncated || images <= double(tags.size[2]));
  if (!fits && found.truncated) {
    refuse(path, "the shape in its description does not fit its image; save it without truncate");
  }
  if (!fits || images == 1) return;
  if (found.truncated) found.images = Index(images);
  const auto stacked = std::ranges::find_if(shape, [](double extent) { return extent > 1; });
  if (*stacked < images) {
    refuse(path, "holds an array of shape {}; {}", json["shape"].dump(), save_one_stack);
  }
  if (!json.contains("axes") || !json["axes"].is_string()) return;
  const std::string axes = lower(json["axes"].get<std::string>());
  if (axes.size() == shape.size() && axes[stacked - shape.begin()] == 'c') {
    refuse(path, "its pages are channels; {}", save_one_stack);
  }
}

/// Returns the children of an element that have the wanted name, in any namespace.
std::vector<pugi::xml_node> ome_children(pugi::xml_node parent, std::string_view wanted) {
  std::vector<pugi::xml_node> found;
  for (const pugi::xml_node child : parent) {
    const std::string_view name = child.name();
    if (name.substr(name.find(':') + 1) == wanted) found.push_back(child);
  }
  return found;
}

Fields ome_attributes(const Path& path, pugi::xml_node element) {
  Fields fields(path);
  for (const pugi::xml_attribute attribute : element.attributes()) {
    fields.add(attribute.name(), attribute.value());
  }
  return fields;
}

/// Refuses pages that are not the planes of one stack in their order.
void check_ome_planes(const Path& path, pugi::xml_node pixels, Index stacks, const TiffTags& tags) {
  const Fields fields = ome_attributes(path, pixels);
  if (fields.integer("SizeC", 1) > tags.samples) {
    fields.reject("SizeC", fmt::format("its pages are channels; {}", save_one_stack));
  }
  const Index slices = fields.integer("SizeZ", 1);
  const Index times = fields.integer("SizeT", 1);
  if (slices > 1 && times > 1) {
    fields.reject("SizeT", fmt::format("each time has several slices; {}", save_one_stack));
  }
  const Index planes = std::max(slices, times);
  if (stacks > 1 && planes > 1 && tags.size[2] > planes) {
    refuse(path, "holds {} OME images; {}", stacks, save_one_stack);
  }
  if (planes != tags.size[2] || planes == 1) return;
  for (const pugi::xml_node element : ome_children(pixels, "TiffData")) {
    const Fields data = ome_attributes(path, element);
    if (data.integer("IFD", 0) != data.integer(slices > 1 ? "FirstZ" : "FirstT", 0)) {
      refuse(path, "its pages are not in the order of its OME planes; save them in that order");
    }
  }
}

/// OME's sizes overrule the resolution, and are in microns unless they name a unit.
void read_ome(const Path& path, std::string_view text, const TiffTags& tags,
              TiffDescription& found) {
  pugi::xml_document document;
  if (const auto parsed = document.load_buffer(text.data(), text.size()); !parsed) {
    refuse(path, "its OME description is damaged ({}); save it again", parsed.description());
  }
  const auto stacks = ome_children(document.document_element(), "Image");
  if (stacks.empty()) return;
  const auto pixels = ome_children(stacks[0], "Pixels");
  if (pixels.empty()) return;
  check_ome_planes(path, pixels[0], std::ssize(stacks), tags);
  const Fields fields = ome_attributes(path, pixels[0]);
  for (int axis = 0; axis < 3; ++axis) {
    const std::string name = fmt::format("PhysicalSize{}", "XYZ"[axis]);
    const double size = fields.number(name, 0);
    if (size <= 0) continue;
    const auto mm = fields.has(name + "Unit") ? read_length_unit(fields, name + "Unit") : 1e-3;
    if (mm) found.pitch[axis] = size * *mm;
  }
}

}  // namespace

TiffDescription read_tiff_description(const Path& path, std::string_view text,
                                      const TiffTags& tags) {
  TiffDescription found{.encoding = {.type = tags.type}, .type = tags.type};
  if (const auto mm = tags.resolution_unit;
      mm && !is_default_resolution(tags.resolution[0] * 25.4 / *mm)) {
    apply_resolution(tags, {*mm, *mm}, found);
  }
  text = trim(text);
  if (text.starts_with("ImageJ=")) {
    read_imagej(path, text, tags, found);
  } else if (text.starts_with('{')) {
    read_tifffile_shape(path, text, tags, found);
  } else if (text.starts_with('<') && text.find("openmicroscopy.org") != text.npos) {
    read_ome(path, text, tags, found);
  }
  return found;
}

}  // namespace conebeam::images
