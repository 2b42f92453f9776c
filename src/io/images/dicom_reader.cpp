// Reads single-frame DICOM images as one volume. The slices are sorted by position alone, because
// file names and instance numbers often have another order.

#include <algorithm>

#include "io/images/dicom.hpp"
#include "io/images/dicom_folder.hpp"
#include "io/images/dicom_modules.hpp"
#include "io/images/fields.hpp"

namespace conebeam::images::dicom {
namespace {

/// The fields that are used, under the names that messages give them.
Fields fields_of(const Path& path, const Header& header) {
  struct Attribute {
    Tag tag;
    const char* name;
    bool binary = false;
  };
  constexpr Attribute attributes[] = {
      {0x0008'0060, "Modality"},
      {0x0018'0050, "SliceThickness"},
      {0x0020'000e, "SeriesInstanceUID"},
      {0x0020'0032, "ImagePositionPatient"},
      {0x0020'0037, "ImageOrientationPatient"},
      {0x0028'0004, "PhotometricInterpretation"},
      {0x0028'0008, "NumberOfFrames"},
      {0x0028'0010, "Rows", true},
      {0x0028'0011, "Columns", true},
      {0x0028'0030, "PixelSpacing"},
      {0x0028'0100, "BitsAllocated", true},
      {0x0028'0101, "BitsStored", true},
      {0x0028'0102, "HighBit", true},
      {0x0028'0103, "PixelRepresentation", true},
      {0x0028'1052, "RescaleIntercept"},
      {0x0028'1053, "RescaleSlope"},
      {0x0028'1054, "RescaleType"},
      {0x3004'000e, "DoseGridScaling"},
  };
  Fields fields(path);
  for (const auto& [tag, name, binary] : attributes) {
    const auto found = header.find(tag);
    if (found == header.end()) continue;
    std::string text = found->second;
    if (binary && text.size() == 2) {
      text = std::to_string(std::uint8_t(text[0]) + 256 * std::uint8_t(text[1]));
    }
    std::ranges::replace_if(text, [](char c) { return c == '\\' || c == '\0'; }, ' ');
    if (!trim(text).empty()) fields.add(name, trim(text));
  }
  return fields;
}

struct Slice {
  Path path;
  std::string series;
  ImageInfo info;
  Encoding encoding;
  Index stored_bits = 0;
};

Encoding encoding_of(const Fields& fields) {
  if (!fields.word("PhotometricInterpretation").starts_with("monochrome")) {
    fields.reject("PhotometricInterpretation", "only grey images are read");
  }
  const Index bits = fields.integer("BitsAllocated", 0);
  const char kind = fields.integer("PixelRepresentation", 0) == 0 ? 'u' : 'i';
  const auto type = find_pixel_type(kind, bits / 8);
  if (!type || bits % 8 != 0 || bits > 32)
    fields.reject("BitsAllocated", "only 8, 16 and 32 are read");
  const std::string_view name = fields.which({"RescaleSlope", "DoseGridScaling"});
  const double slope = fields.number(name, 1);
  if (slope == 0) fields.reject(name, "it would make all values the same");
  return {.type = *type, .slope = slope, .intercept = fields.number("RescaleIntercept", 0)};
}

/// A CT image in HU may omit RescaleType, but micro-CT programs also omit it for values in 1/mm. So
/// a CT image without it is taken to be in HU only if its slope is 1.
Unit unit_of(const Fields& fields, const Encoding& encoding) {
  const bool hounsfield = fields.has("RescaleType")
                              ? fields.word("RescaleType") == "hu"
                              : fields.word("Modality") == "ct" && encoding.slope == 1;
  return hounsfield ? Unit::hounsfield : Unit::none;
}

void read_placement(const Fields& fields, ImageInfo& info) {
  if (fields.has("PixelSpacing")) {
    const auto spacing = fields.numbers("PixelSpacing", 2);
    if (std::ranges::min(spacing) <= 0) fields.reject("PixelSpacing", "it should be positive");
    const double thickness = fields.number("SliceThickness", 1);
    info.spacing = {spacing[1], spacing[0], thickness > 0 ? thickness : 1};
  }
  if (!fields.has("ImagePositionPatient")) return;
  info.origin = to_vector(fields.numbers("ImagePositionPatient", 3));
  const auto cosines = fields.numbers("ImageOrientationPatient", 6);
  const Vec3 x = to_vector(std::span(cosines).first(3));
  const Vec3 y = to_vector(std::span(cosines).last(3));
  if (std::max({std::abs(norm(x) - 1), std::abs(norm(y) - 1), std::abs(dot(x, y))}) > 0.01) {
    fields.reject("ImageOrientationPatient", "it should be two perpendicular unit vectors");
  }
  // The standard requires perpendicular axes, so any remaining skew comes from rounding.
  const Vec3 normal = unit(cross(x, y));
  info.axes = {unit(x), cross(normal, unit(x)), normal};
}

/// Reads the frame of reference and the tube's settings, which a derived series repeats. An invalid
/// value is left out.
void read_frame_and_tube(const Header& header, ImageInfo& info) {
  info.frame = checked_frame(text_at(header, frame_uid), text_at(header, 0x0018'5100));
  const auto setting = [&](Tag tag) {
    const std::optional<double> value = parse_number(text_at(header, tag));
    return value > 0 && value <= 1e9 ? value : std::nullopt;
  };
  info.tube = {setting(0x0018'0060), setting(0x0018'1151), setting(0x0018'1150)};
}

Slice slice_of(const Path& path, const Header& header) {
  const Fields fields = fields_of(path, header);
  // Files with these elements keep their positions or their value scale in places that are not
  // read.
  constexpr Tag functional_groups = 0x5200'9229;
  constexpr Tag modality_table = 0x0028'3000;
  if (fields.integer("NumberOfFrames", 1) != 1 || header.contains(functional_groups)) {
    refuse(path, "is multi-frame or enhanced DICOM; only series of single slices are read");
  }
  if (header.contains(modality_table)) refuse(path, "its ModalityLUTSequence is not read");
  Slice slice{path, fields.word("SeriesInstanceUID"), {.format = "dicom"}, encoding_of(fields)};
  slice.info.size =
      checked_size(path, std::array{fields.integer("Columns", 0), fields.integer("Rows", 0)});
  slice.info.type = slice.encoding.type;
  const Index allocated = 8 * bytes_of(slice.info.type);
  slice.stored_bits = fields.integer("BitsStored", allocated);
  if (slice.stored_bits < 1 || slice.stored_bits > allocated ||
      fields.integer("HighBit", slice.stored_bits - 1) != slice.stored_bits - 1) {
    refuse(path, "its BitsStored and HighBit do not put the values in the lowest bits");
  }
  slice.info.reads_bands = false;
  slice.info.working_bytes = 3 * slice.info.size[0] * slice.info.size[1] * allocated / 8;
  slice.info.unit = unit_of(fields, slice.encoding);
  read_placement(fields, slice.info);
  read_frame_and_tube(header, slice.info);
  return slice;
}

void require_alike(const Path& path, const Slice& first, const Slice& other) {
  const auto require = [&](bool same, const char* what) {
    if (same) return;
    refuse(path, "{} and {} differ in {}", first.path.filename().string(),
           other.path.filename().string(), what);
  };
  const ImageInfo& a = first.info;
  const ImageInfo& b = other.info;
  require(first.series == other.series,
          "SeriesInstanceUID: there are several series, and each needs its own folder or pattern");
  if (!b.origin || !b.spacing) {
    refuse(other.path, "has no ImagePositionPatient or no PixelSpacing, so it cannot be stacked");
  }
  require(a.size == b.size && a.type == b.type, "their size or pixel type");
  require(norm(a.axes[0] - b.axes[0]) + norm(a.axes[1] - b.axes[1]) < 1e-3,
          "ImageOrientationPatient");
  const Vec3 pitch = a.spacing.value_or(Vec3{1, 1, 1});
  require(std::abs(b.spacing->x / pitch.x - 1) + std::abs(b.spacing->y / pitch.y - 1) < 1e-4,
          "PixelSpacing");
}

/// Sorts two or more slices along their normal, and returns the step from one to the next. Refuses
/// uneven steps. With a tilted gantry, the step follows the table and not the normal.
Vec3 sort_slices(const Path& path, std::vector<Slice>& slices) {
  const Vec3 normal = slices[0].info.axes[2];
  const auto position = [](const Slice& slice) { return slice.info.origin.value_or(Vec3{}); };
  const auto height = [&](const Slice& slice) { return dot(position(slice), normal); };
  std::ranges::stable_sort(slices, {}, height);
  std::vector<double> gaps(slices.size() - 1);
  for (std::size_t k = 0; k < gaps.size(); ++k) gaps[k] = height(slices[k + 1]) - height(slices[k]);
  const auto pair_at = [&](std::vector<double>::iterator gap) {
    const Slice* below = &slices[gap - gaps.begin()];
    return below[0].path.filename().string() + " and " + below[1].path.filename().string();
  };

  const auto [least, most] = std::minmax_element(gaps.begin(), gaps.end());
  if (*least <= 1e-3 * *most) refuse(path, "{} are at the same position", pair_at(least));
  const double spacing = (height(slices.back()) - height(slices[0])) / double(gaps.size());
  // Scanners round positions, often to 0.01 mm.
  const double tolerance = 0.05 * spacing;
  const Vec3 whole = position(slices.back()) - position(slices[0]);
  const Vec3 step = whole / double(gaps.size());
  for (std::size_t k = 1; k < slices.size(); ++k) {
    const Vec3 offset = position(slices[k]) - position(slices[0]);
    const double along = dot(offset, normal);
    if (std::abs(along - double(k) * spacing) > tolerance) {
      const double steps = *most / *least;
      const bool missing = steps > 1.5 && std::abs(steps - std::round(steps)) < 0.1;
      refuse(path, "{}: {} are {:.6g} mm apart, but {} are {:.6g} mm apart",
             missing ? "a slice is missing" : "its slices are unevenly spaced", pair_at(most),
             *most, pair_at(least), *least);
    }
    if (norm(offset - along / spacing * step) > tolerance + 1e-3 * along) {
      refuse(slices[k].path,
             "lies to the side of the line from the first slice to the last, so they are not one "
             "stack; name the slices of one with a pattern");
    }
  }
  // The rounding of positions and cosines must not be mistaken for shear.
  const bool sheared = norm(cross(whole, normal)) > std::min(tolerance, 0.05) + 1e-3 * norm(whole);
  return sheared ? step : spacing * normal;
}

class SliceStack final : public ImageFile {
 public:
  SliceStack(std::vector<Slice> slices, Vec3 step) : slices_(std::move(slices)) {
    info = slices_[0].info;
    info.size[2] = std::ssize(slices_);
    if (info.spacing && slices_.size() > 1) {
      info.spacing->z = norm(step);
      if (const double sine = norm(cross(unit(step), info.axes[2])); sine > 1e-6) {
        info.axes[2] = unit(step);
        notes.push_back(fmt::format(
            "the slices are sheared by {:.3g} degrees, as by a tilted gantry, and so is the grid",
            degrees(std::asin(std::min(sine, 1.0)))));
      }
    }
    if (std::ranges::any_of(slices_, &Encoding::scaled, &Slice::encoding)) {
      info.type = PixelType::float32;
    }
  }

  void read(Index image, Range rows, Pixels out) const override {
    const Slice& slice = slices_[image];
    const Index row_bytes = info.size[0] * bytes_of(slice.encoding.type);
    const auto stored = read_frame(
        slice.path, {{info.size[0], info.size[1]}, slice.encoding.type, slice.stored_bits});
    decode(&stored[rows.begin * row_bytes], slice.encoding, out);
  }

 private:
  std::vector<Slice> slices_;
};

}  // namespace

Series open_series(const Path& path, const std::vector<Path>& files) {
  std::vector<Slice> slices;
  for (const auto& [file, header] : choose_slices(path, files)) {
    slices.push_back(slice_of(file, header));
  }
  Vec3 step;
  if (slices.size() > 1) {
    std::ranges::sort(slices, {}, &Slice::path);  // So that messages are always the same.
    for (const Slice& slice : slices) require_alike(path, slices[0], slice);
    step = sort_slices(path, slices);
  }

  Series series{std::vector<Path>(slices.size())};
  std::ranges::transform(slices, series.files.begin(), &Slice::path);
  series.images = std::make_unique<SliceStack>(std::move(slices), step);
  if (const std::size_t others = files.size() - series.files.size(); others > 0) {
    series.images->notes.push_back(fmt::format(
        "passed over {} DICOM file(s) that are not slices, such as plans, doses and scouts",
        others));
  }
  return series;
}

}  // namespace conebeam::images::dicom
