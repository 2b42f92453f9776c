#pragma once

#include <array>
#include <cstdint>
#include <ctime>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "conebeam/grid.hpp"
#include "conebeam/types.hpp"
#include "conebeam/volume.hpp"

namespace conebeam {

enum class PixelType { uint8, int8, uint16, int16, uint32, int32, float32, float64 };

/// The enumerator's name, such as "uint16".
std::string to_string(PixelType type);

/// The reverse, in any letter case. Throws InputError, listing the names.
PixelType parse_pixel_type(const std::string& name);

/// What a volume's values are measured in.
enum class Unit { per_mm, hounsfield, none };

/// "1/mm", "HU" or "".
std::string to_string(Unit unit);

/// The coordinate system of a DICOM series. Contours and doses attach to a series that shares it.
struct PatientFrame {
  std::string uid;       ///< The Frame of Reference UID. It is empty if there is none.
  std::string position;  ///< The Patient Position, such as "HFS". It is empty if it is unknown.
};

/// The settings of the X-ray tube, as far as they are known.
struct TubeSettings {
  std::optional<double> kvp;
  std::optional<double> current;        ///< In mA.
  std::optional<double> exposure_time;  ///< In ms.
};

struct ImageInfo {
  std::string format;  ///< Such as "tiff", "metaimage", "nifti", "ome-zarr" or "dicom".
  Size3 size{};        ///< Columns, rows and images.
  PixelType type = PixelType::float32;
  std::optional<Vec3> spacing;  ///< In mm, if the file states one.
  std::optional<Vec3> origin;   ///< The centre of the first pixel in ITK's frame, likewise.
  std::array<Vec3, 3> axes{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
  bool reads_bands = true;  ///< Reading some rows costs less than reading the whole image.
  Unit unit = Unit::none;   ///< Only DICOM states one, which is HU.
  Index working_bytes = 0;  ///< The memory that one read takes for itself, to unpack an image.
  /// The length of a fourth axis, if ImageOptions::phases allows one. Slice z of phase k is then
  /// the image k · size[2] / phases + z.
  Index phases = 1;
  PatientFrame frame{};  ///< Only DICOM states this, and the tube's settings.
  TubeSettings tube{};

  /// That of one phase. Where the file is silent, voxels are 1 mm and the first is at the origin.
  [[nodiscard]] Grid grid() const;
};

/// What a file with no header holds. The number of images follows from its length.
struct RawLayout {
  Index columns = 0;
  Index rows = 0;
  PixelType type = PixelType::uint16;
  bool big_endian = false;
  Index offset = 0;  ///< Bytes to skip at the start of each file.
};

struct ImageOptions {
  std::optional<RawLayout> raw;
  /// Files to leave out of a folder or pattern, such as flats that lie among the views.
  std::vector<std::filesystem::path> exclude;
  /// Keep only the main numbered series, and treat a gap in it as a missing image. Otherwise every
  /// image that matches is taken, as befits flats and darks.
  bool series = true;
  /// Also take a .npy, NIfTI, MetaImage or NRRD file with a fourth axis, as `--phases` writes them.
  bool phases = false;
};

/// Equal-sized images from one file or many. Reading is thread-safe, and throws InputError naming
/// a file that is damaged or unlike the first.
class ImageStack {
 public:
  virtual ~ImageStack() = default;

  [[nodiscard]] virtual const ImageInfo& info() const = 0;

  /// The images' files, in order.
  [[nodiscard]] virtual const std::vector<std::filesystem::path>& files() const = 0;

  /// Those, and then the data files that their headers name: all that an output must not replace.
  [[nodiscard]] virtual std::vector<std::filesystem::path> all_files() const { return files(); }

  /// What a user should be told, such as which files were passed over.
  [[nodiscard]] virtual const std::vector<std::string>& notes() const = 0;

  /// Reads some rows of one image into `out`, which holds exactly those.
  virtual void read(Index image, Range rows, std::span<float> out) const = 0;

  /// The same, for stacks of uint8 or uint16 only.
  virtual void read(Index image, Range rows, std::span<std::uint16_t> out) const = 0;
};

/// Opens a file, a folder, or a pattern with * and ? in its last part. Names sort as numbers,
/// and DICOM slices by their positions.
std::shared_ptr<const ImageStack> open_images(const std::filesystem::path& path,
                                              const ImageOptions& options = {});

/// Opens these files in this order.
std::shared_ptr<const ImageStack> open_image_files(std::vector<std::filesystem::path> files);

/// Whether the extension is that of a format that can be read with no RawLayout.
bool names_image_with_header(const std::filesystem::path& path);

/// Whether an output's name asks for a DICOM series.
bool names_dicom_series(const std::filesystem::path& path);

/// Whether an output's name asks for a format that takes VolumeOptions::compress.
bool names_compressed_format(const std::filesystem::path& path);

/// A span of voxel values.
struct Interval {
  double low = 0;
  double high = 0;
};

/// What a DICOM output says of itself.
struct SeriesOptions {
  /// Up to 45 bytes of UTF-8. The words "not for diagnosis" are always added to it.
  std::optional<std::string> description;
  std::optional<Index> number;  ///< Default: 1.
  PatientFrame frame;           ///< Without a UID, the series gets a new frame of reference.
  TubeSettings tube;
  std::optional<std::time_t> time;  ///< When the series was made. Default: now.
};

struct VolumeOptions {
  PixelType type = PixelType::float32;  ///< Or uint16.
  /// The values that 0 and 65535 stand for. Default: the volume's least and greatest.
  std::optional<Interval> range;
  bool compress = false;  ///< For OME-Zarr.
  Index memory = 0;       ///< The bytes that prepare() may take, if one thread fits. 0 is 256 MiB.
  /// Asked often during prepare(), on any thread. If it returns true, that throws Cancelled.
  std::function<bool()> cancelled;
  /// Another process's VolumeFile::ticket(), to write into the volume that it started with the same
  /// path, grid and options.
  std::string ticket;
  Unit unit = Unit::per_mm;  ///< Of the slices that will be given. DICOM takes only Hounsfield's.
  /// For DICOM: a file to copy the patient and study from. Otherwise those fields are empty.
  std::optional<std::filesystem::path> patient_from;
  /// Values are only rounded and clipped, with no range, to a `type` of 8 or 16 bits.
  bool whole_numbers = false;
  SeriesOptions series{};
};

/// How a uint16 volume stands for its values: value = slope × stored + intercept.
struct Quantisation {
  Interval range;     ///< What 0 and 65535 stand for.
  Interval extremes;  ///< Of the finite values that were given. Those outside `range` were clipped.
  double slope = 1;
  double intercept = 0;
};

/// A volume on its way to disk. Nothing appears under its name until commit(), and destroying it
/// before that removes what was written.
///
/// Processes that share a file system can write one volume. One starts it and sends its ticket() to
/// the others. They write their slices and send back what hand_over() gives, which it accept()s.
class VolumeFile : public VolumeSink {
 public:
  /// Does what is left, such as compressing, short of replacing an earlier output. Throws unless
  /// every slice was written.
  virtual void prepare() = 0;

  /// Prepares it, if that has not been done, and replaces any earlier output of the same name.
  virtual void commit() = 0;

  /// Removes what was written at once, even while other threads write. They then fail.
  virtual void discard() = 0;

  /// Of a uint16 volume that has been prepared.
  [[nodiscard]] virtual std::optional<Quantisation> quantisation() const = 0;

  [[nodiscard]] virtual std::string ticket() const = 0;
  [[nodiscard]] virtual std::string hand_over() = 0;
  virtual void accept(std::string_view receipt) = 0;
};

/// Starts a volume, and throws if its disk has no room for it. The extension picks the format, and
/// any other name that ends in / is a folder of TIFF slices.
std::unique_ptr<VolumeFile> create_volume(const std::filesystem::path& path, const Grid& grid,
                                          const VolumeOptions& options = {});

/// Writes a whole volume.
void write_volume(const std::filesystem::path& path, const Volume& volume,
                  const VolumeOptions& options = {});
void write_volume(const std::filesystem::path& path, std::span<const float> voxels,
                  const Grid& grid, const VolumeOptions& options = {});

/// Reads a whole volume, onto ImageInfo::grid().
Volume read_volume(const std::filesystem::path& path);

/// Starts a volume of vectors, for .mha, .nrrd, .nii or .nii.gz. Its slices are written by
/// write_field(), from [component][z][y][x].
std::unique_ptr<VolumeFile> create_field(const std::filesystem::path& path, const Grid& grid);
void write_field(VolumeFile& file, const Grid& grid, std::span<const float> field);

/// Starts a PNG of a volume's greatest values along each of its three axes.
std::unique_ptr<VolumeFile> create_projection_preview(const std::filesystem::path& path,
                                                      const Grid& grid);

/// The bytes of a PNG of the middle planes of three volumes on one grid. The first is magenta,
/// under the second in green in one row, and under the third in another.
std::vector<std::byte> overlay_png(const Volume& fixed, const Volume& before, const Volume& after);

/// Starts a PNG of the three labelled middle planes of a volume that streams through it. A volume
/// that is one voxel thick gives one plane. `window` has the values that are shown as black and as
/// white, and is chosen from the planes by default.
std::unique_ptr<VolumeFile> create_preview(const std::filesystem::path& path, const Grid& grid,
                                           const std::string& ticket = {}, Unit unit = Unit::per_mm,
                                           std::optional<Interval> window = {});

/// Writes a PNG that shows slices of one grid side by side, in one grey scale and each under its
/// label. `slice` is asked for them in turn, as volumes of one slice.
void write_slice_sheet(const std::filesystem::path& path, std::span<const std::string> labels,
                       const std::function<Volume(Index)>& slice,
                       std::optional<Interval> window = {});

/// Writes one grey TIFF image, [row][column].
void write_tiff(const std::filesystem::path& path, Detector size, std::span<const float> pixels);
void write_tiff(const std::filesystem::path& path, Detector size,
                std::span<const std::uint16_t> pixels);

}  // namespace conebeam
