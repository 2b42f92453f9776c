// A folder with one CT Image Storage file for each slice. PS3.3 A.3 of the standard lists what
// such a file must hold.

#include <fmt/format.h>

#include <algorithm>

#include "io/images/array_writer.hpp"
#include "io/images/dicom_modules.hpp"

namespace conebeam::images::dicom {
namespace {

constexpr const char* ct_image_storage = "1.2.840.10008.5.1.4.1.1.2";

std::string decimals(Vec3 v) { return decimal(v.x) + '\\' + decimal(v.y) + '\\' + decimal(v.z); }

std::string unsigned_short(Index value) { return {char(value & 0xff), char(value >> 8)}; }

/// Encodes the tag, VR and length of Pixel Data, the last element. The pixels themselves go
/// straight to the file, because GDCM would copy them three times.
std::string pixel_data_prefix(Index bytes) {
  return unsigned_short(pixel_data >> 16) + unsigned_short(pixel_data & 0xffff) + "OW" +
         unsigned_short(0) + unsigned_short(bytes & 0xffff) + unsigned_short(bytes >> 16);
}

std::vector<Element> series_elements(const Destination& to) {
  const Grid& grid = to.grid;
  const auto& [uid, position] = to.options.series.frame;
  const std::string frame = uid.empty() ? Uids(to.ticket).frame_of_reference() : uid;
  const std::optional<double> kvp = to.options.series.tube.kvp;
  const Vec3 normal = unit(cross(grid.axes[0], grid.axes[1]));
  const double gap = grid.voxel.z * std::abs(dot(grid.axes[2], normal));
  return {
      {0x0008'0008, "CS", R"(DERIVED\SECONDARY\AXIAL)"},    // Image Type
      {0x0008'0016, "UI", ct_image_storage},                // SOP Class UID
      {0x0008'0060, "CS", "CT"},                            // Modality
      {0x0018'0050, "DS", decimal(gap)},                    // Slice Thickness
      {0x0018'0060, "DS", kvp ? decimal(*kvp) : ""},        // KVP
      {0x0018'0088, "DS", decimal(gap)},                    // Spacing Between Slices
      {0x0018'5100, "CS", position},                        // Patient Position
      {0x0020'0012, "IS"},                                  // Acquisition Number
      {frame_uid, "UI", frame},                             // Frame of Reference UID
      {0x0020'4000, "LT", disclaimer},                      // Image Comments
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

/// Adds the tube's current and time, which a CT image states in whole mA and ms.
void add_tube(std::vector<Element>& elements, const TubeSettings& tube) {
  for (const auto& [tag, value] :
       {std::pair<Tag, std::optional<double>>{0x0018'1150, tube.exposure_time},
        {0x0018'1151, tube.current}}) {
    if (value >= 0.5) elements.push_back({tag, "IS", std::to_string(std::lround(*value))});
  }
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

/// Recognises the slices of an earlier output. A slice copied to another name counts as the user's.
StagedFolder::IsOurs recognise_series(const Path& folder) {
  return [folder](const Path& name, bool is_folder) {
    const auto z = number_in_name(name.native(), "slice_", ".dcm");
    if (is_folder || !z) return false;
    const std::string head = File(folder / name).head(8192);
    return head.find(disclaimer) != head.npos && head.find(instance_number_bytes(*z)) != head.npos;
  };
}

class SeriesFolder final : public SliceWriter {
 public:
  explicit SeriesFolder(const Destination& to)
      : SliceWriter(to),
        codec_(codec_for(to.path)),
        uids_(to.ticket),
        shared_(patient_and_study(to.options.patient_from, uids_)),
        folder_(to.path, to.ticket, recognise_series) {
    add_series(shared_, to.options.series, uids_);
    std::ranges::copy(series_elements(to), std::back_inserter(shared_));
    add_tube(shared_, to.options.series.tube);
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
  std::vector<Element> shared_;  ///< The elements that are the same in every slice.
  StagedFolder folder_;
};

}  // namespace

std::unique_ptr<SliceWriter> create_series(const Destination& to) {
  check(to);
  return std::make_unique<SeriesFolder>(to);
}

}  // namespace conebeam::images::dicom
