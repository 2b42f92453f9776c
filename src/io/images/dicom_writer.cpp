// A folder with one CT Image Storage file for each slice. PS3.3 A.3 of the standard lists what
// such a file must hold.

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "io/images/array_writer.hpp"
#include "io/images/dicom.hpp"

namespace conebeam::images::dicom {
namespace {

constexpr const char* ct_image_storage = "1.2.840.10008.5.1.4.1.1.2";
constexpr const char* description = "conebeam: not for diagnosis";
constexpr Tag study_uid = 0x0020'000d;

/// A decimal string has at most 16 characters.
std::string decimal(double value) {
  std::string text;
  for (int digits = 15; text.empty() || text.size() > 16; --digits) {
    text = fmt::format("{:.{}g}", value + 0.0, digits);
  }
  return text;
}

std::string decimals(Vec3 v) { return decimal(v.x) + '\\' + decimal(v.y) + '\\' + decimal(v.z); }

std::string unsigned_short(Index value) { return {char(value & 0xff), char(value >> 8)}; }

/// The tag, representation and length of the last element. Its pixels go straight to the file,
/// because GDCM would copy them three times.
std::string pixel_data_prefix(Index bytes) {
  return unsigned_short(pixel_data >> 16) + unsigned_short(pixel_data & 0xffff) + "OW" +
         unsigned_short(0) + unsigned_short(bytes & 0xffff) + unsigned_short(bytes >> 16);
}

/// UIDs from random UUIDs, as in PS3.5 B.2. Their randomness is the ticket's, so all the processes
/// that write one series agree on them.
class Uids {
 public:
  explicit Uids(const Ticket& ticket) {
    for (const char& digit : ticket.id) {
      unsigned value = 0;
      std::from_chars(&digit, &digit + 1, value, 16);
      uuid_ = uuid_ << 4 | value;
    }
    const auto version_and_variant = [](unsigned bits) { return __uint128_t{bits} << 60; };
    uuid_ = (uuid_ & ~version_and_variant(0xf000c)) | version_and_variant(0x40008);
  }

  [[nodiscard]] std::string study() const { return numbered(0); }
  [[nodiscard]] std::string series() const { return numbered(1); }
  [[nodiscard]] std::string frame_of_reference() const { return numbered(2); }
  [[nodiscard]] std::string slice(Index z) const { return numbered(3 + z); }

 private:
  [[nodiscard]] std::string numbered(Index n) const { return fmt::format("2.25.{}", uuid_ ^ n); }

  __uint128_t uuid_ = 0;
};

/// Empty fields and a new study, or exactly these fields of the file that the user named.
std::vector<Element> patient_and_study(const Destination& to) {
  std::vector<Element> required{
      {0x0008'0020, "DA"},  // Study Date
      {0x0008'0030, "TM"},  // Study Time
      {0x0008'0050, "SH"},  // Accession Number
      {0x0008'0090, "PN"},  // Referring Physician's Name
      {0x0010'0010, "PN"},  // Patient's Name
      {0x0010'0020, "LO"},  // Patient ID
      {0x0010'0030, "DA"},  // Patient's Birth Date
      {0x0010'0040, "CS"},  // Patient's Sex
      {0x0020'0010, "SH"},  // Study ID
      {study_uid, "UI", Uids(to.ticket).study()},
  };
  if (!to.options.patient_from) return required;

  const Path& named = *to.options.patient_from;
  const Path path = is_directory(named) ? open_images(named)->files().front() : named;
  Contents contents = parse(File(path));
  if (contents.deflated) refuse(path, "its deflated transfer syntax is not read");
  Header& source = contents.header;
  if (source[study_uid].empty()) {
    refuse(path, "is not a DICOM file with a Study Instance UID, which --patient-from needs");
  }
  std::vector<Element> optional{
      {0x0008'0005, "CS"},  // Specific Character Set, without which the bytes would be other text
      {0x0008'1030, "LO"},  // Study Description
      {0x0010'0021, "LO"},  // Issuer of Patient ID
  };
  std::erase_if(optional, [&](const Element& element) { return source[element.tag].empty(); });
  required.insert(required.end(), optional.begin(), optional.end());
  for (Element& element : required) element.value = source[element.tag];
  return required;
}

std::vector<Element> series_elements(const Destination& to) {
  const Grid& grid = to.grid;
  const Uids uids(to.ticket);
  const Vec3 normal = unit(cross(grid.axes[0], grid.axes[1]));
  const double gap = grid.voxel.z * std::abs(dot(grid.axes[2], normal));
  return {
      {0x0008'0008, "CS", R"(DERIVED\SECONDARY\AXIAL)"},    // Image Type
      {0x0008'0016, "UI", ct_image_storage},                // SOP Class UID
      {0x0008'0060, "CS", "CT"},                            // Modality
      {0x0008'0070, "LO"},                                  // Manufacturer
      {0x0008'103e, "LO", description},                     // Series Description
      {0x0018'0050, "DS", decimal(gap)},                    // Slice Thickness
      {0x0018'0060, "DS"},                                  // KVP
      {0x0018'0088, "DS", decimal(gap)},                    // Spacing Between Slices
      {0x0018'5100, "CS"},                                  // Patient Position
      {0x0020'000e, "UI", uids.series()},                   // Series Instance UID
      {0x0020'0011, "IS", "1"},                             // Series Number
      {0x0020'0012, "IS"},                                  // Acquisition Number
      {0x0020'0052, "UI", uids.frame_of_reference()},       // Frame of Reference UID
      {0x0020'0060, "CS"},                                  // Laterality
      {0x0020'1040, "LO"},                                  // Position Reference Indicator
      {0x0028'0002, "US", unsigned_short(1)},               // Samples per Pixel
      {0x0028'0004, "CS", "MONOCHROME2"},                   // Photometric Interpretation
      {0x0028'0010, "US", unsigned_short(grid.size[1])},    // Rows
      {0x0028'0011, "US", unsigned_short(grid.size[0])},    // Columns
      {0x0028'0100, "US", unsigned_short(16)},              // Bits Allocated
      {0x0028'0101, "US", unsigned_short(16)},              // Bits Stored
      {0x0028'0102, "US", unsigned_short(15)},              // High Bit
      {0x0028'0103, "US", unsigned_short(0)},               // Pixel Representation
      {0x0028'1050, "DS", "0"},                             // Window Center
      {0x0028'1051, "DS", "2000"},                          // Window Width
      {0x0028'1052, "DS", decimal(to.encoding.intercept)},  // Rescale Intercept
      {0x0028'1053, "DS", decimal(to.encoding.slope)},      // Rescale Slope
      {0x0028'1054, "LO", "HU"},                            // Rescale Type
      // Image Orientation (Patient), and Pixel Spacing, which gives that of the rows first.
      {0x0020'0037, "DS", decimals(grid.axes[0]) + '\\' + decimals(grid.axes[1])},
      {0x0028'0030, "DS", decimal(grid.voxel.y) + '\\' + decimal(grid.voxel.x)},
  };
}

void check(const Destination& to) {
  if (to.options.unit != Unit::hounsfield) {
    refuse(to.path, "a DICOM CT series holds Hounsfield units{}",
           to.options.unit == Unit::per_mm ? ": give water's attenuation in 1/mm, as in --hu 0.02"
                                           : ", and these values are none");
  }
  if (std::max(to.grid.size[0], to.grid.size[1]) > 65535) {
    refuse(to.path, "a DICOM slice has at most 65535 voxels a side");
  }
  // Each slice has a position of its own, so the stack may be sheared, but a slice may not. The
  // tolerance is for cosines that another program has rounded.
  if (std::abs(dot(to.grid.axes[0], to.grid.axes[1])) > 2e-4) {
    refuse(to.path,
           "a DICOM slice's rows and columns are perpendicular, and this grid's are not; "
           "use .mha or .nrrd");
  }
}

/// The bytes of a slice's Instance Number, whose text is padded to an even length.
std::string instance_number_bytes(Index z) {
  std::string text = std::to_string(z + 1);
  if (text.size() % 2 != 0) text += ' ';
  return unsigned_short(0x0020) + unsigned_short(0x0013) + "IS" + unsigned_short(std::ssize(text)) +
         text;
}

/// A copy of a slice under any other name is the user's.
StagedFolder::IsOurs recognise_series(const Path& folder) {
  return [folder](const Path& name, bool is_folder) {
    const auto z = number_in_name(name.native(), "slice_", ".dcm");
    if (is_folder || !z) return false;
    const std::string head = File(folder / name).head(8192);
    return head.find(description) != head.npos && head.find(instance_number_bytes(*z)) != head.npos;
  };
}

class SeriesFolder final : public SliceWriter {
 public:
  explicit SeriesFolder(const Destination& to)
      : SliceWriter(to),
        codec_(codec_for(to.path)),
        uids_(to.ticket),
        shared_(patient_and_study(to)),
        folder_(to.path, to.ticket, recognise_series) {
    std::ranges::copy(series_elements(to), std::back_inserter(shared_));
  }

  [[nodiscard]] Index disk_bytes() const override {
    return grid().size[2] * (to().slice_bytes() + 2 * disk_block);
  }

 private:
  void store(Index z, std::span<const float> slice) override {
    const Vec3 position = grid().position({0, 0, double(z)});
    std::vector<Element> elements = shared_;
    elements.push_back({0x0008'0018, "UI", uids_.slice(z)});         // SOP Instance UID
    elements.push_back({0x0020'0013, "IS", std::to_string(z + 1)});  // Instance Number
    elements.push_back({0x0020'0032, "DS", decimals(position)});     // Image Position (Patient)
    const std::string header = codec_.encode(elements) + pixel_data_prefix(to().slice_bytes());
    File file = folder_.open(fmt::format("slice_{:0{}}.dcm", z, grid().size[2] > 10000 ? 5 : 4));
    file.write(0, std::as_bytes(std::span(header)));
    write_pixels(file, std::ssize(header), to().encoding, slice);
    file.close();
  }

  void complete() override {}
  void publish() override { folder_.commit(); }

  const Codec& codec_;
  Uids uids_;
  std::vector<Element> shared_;  ///< What is the same in every slice.
  StagedFolder folder_;
};

}  // namespace

std::unique_ptr<SliceWriter> create_series(const Destination& to) {
  check(to);
  return std::make_unique<SeriesFolder>(to);
}

}  // namespace conebeam::images::dicom
