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

// Reads images and volumes, and writes volumes and previews. docs/formats.md describes the formats.

namespace conebeam {

enum class PixelType { uint8, int8, uint16, int16, uint32, int32, float32, float64 };

/// The enumerator's name, such as "uint16".
std::string to_string(PixelType type);

/// Returns the type with this name, in any letter case. For an unknown name, throws an InputError
/// that lists the valid ones.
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
  /// The centre of the first pixel in ITK's frame, if the file states it.
  std::optional<Vec3> origin;
  std::array<Vec3, 3> axes{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
  bool reads_bands = true;  ///< Reading some rows costs less than reading the whole image.
  Unit unit = Unit::none;   ///< Only DICOM states one, which is HU.
  Index working_bytes = 0;  ///< The temporary memory that one read needs to decode an image.
  /// The length of the fourth axis, if ImageOptions::phases allows one. Slice z of phase k is then
  /// image number k · size[2] / phases + z.
  Index phases = 1;
  PatientFrame frame{};  ///< Only DICOM states the frame and the tube's settings.
  TubeSettings tube{};

  /// Returns the grid of one phase. If the file states no spacing or origin, voxels are 1 mm and
  /// the first is at the origin.
  [[nodiscard]] Grid grid() const;
};

/// The layout of a file that has no header. The number of images follows from the file's length.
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
  /// Keeps only the main numbered series of files, and treats a gap in it as a missing image. If
  /// this is false, every image that matches is taken, which suits flats and darks.
  bool series = true;
  /// Also accepts a .npy, NIfTI, MetaImage or NRRD file with a fourth axis, as `--phases` writes.
  bool phases = false;
};

/// Images of one size, from one file or many. Reading is thread-safe. If a file is damaged or
/// unlike the first, reading throws an InputError that names it.
class ImageStack {
 public:
  virtual ~ImageStack() = default;

  [[nodiscard]] virtual const ImageInfo& info() const = 0;

  /// The images' files, in order.
  [[nodiscard]] virtual const std::vector<std::filesystem::path>& files() const = 0;

  /// Returns files(), followed by the data files that their headers name. An output must not
  /// replace any of these.
  [[nodiscard]] virtual std::vector<std::filesystem::path> all_files() const { return files(); }

  /// What a user should be told, such as which files were passed over.
  [[nodiscard]] virtual const std::vector<std::string>& notes() const = 0;

  /// Reads some rows of one image into `out`, which must have exactly their size.
  virtual void read(Index image, Range rows, std::span<float> out) const = 0;

  /// Reads rows as 16-bit integers. The stack must hold uint8 or uint16.
  virtual void read(Index image, Range rows, std::span<std::uint16_t> out) const = 0;
};

/// Opens a file, a folder, or a pattern with * and ? in its last component. Files are sorted by the
/// numbers in their names, and DICOM slices by their positions.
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

/// The tags that describe a DICOM output series.
struct SeriesOptions {
  /// Up to 45 bytes of UTF-8. The words "not for diagnosis" are always added to it.
  std::optional<std::string> description;
  std::optional<Index> number;  ///< Default: 1.
  PatientFrame frame;           ///< Without a UID, the series gets a new frame of reference.
  TubeSettings tube;
  std::optional<std::time_t> time;  ///< When the series was made. Default: now.
};

struct VolumeOptions {
  PixelType type = PixelType::float32;  ///< float32 or uint16.
  /// The values that 0 and 65535 stand for. Default: the volume's least and greatest.
  std::optional<Interval> range;
  bool compress = false;  ///< For OME-Zarr.
  /// The bytes that VolumeFile::prepare() may use, provided that they suffice for one thread. 0
  /// means 256 MiB.
  Index memory = 0;
  /// VolumeFile::prepare() calls this often, on any thread, and throws Cancelled if it returns
  /// true.
  std::function<bool()> cancelled;
  /// The VolumeFile::ticket() of another process. With it, this process writes into the volume that
  /// the other one started. Both must give the same path, grid and options.
  std::string ticket;
  /// The unit of the slices that will be written. DICOM accepts only Hounsfield units.
  Unit unit = Unit::per_mm;
  /// For DICOM: a file to copy the patient and study from. Otherwise those fields are empty.
  std::optional<std::filesystem::path> patient_from;
  /// Rounds and clips the values to a `type` of 8 or 16 bits, without scaling them to a range.
  bool whole_numbers = false;
  SeriesOptions series{};
};

/// How a uint16 volume stands for its values: value = slope × stored + intercept.
struct Quantisation {
  Interval range;  ///< What 0 and 65535 stand for.
  /// The least and greatest finite values that were written. Any outside `range` were clipped.
  Interval extremes;
  double slope = 1;
  double intercept = 0;
};

/// A volume that is being written to disk. Nothing appears under its name until commit(), and
/// destroying the object before then removes what was written.
///
/// Processes that share a file system can write one volume together. The first process starts the
/// volume and sends its ticket() to the others. Each of them writes its slices and sends back the
/// result of hand_over(), which the first process passes to accept().
class VolumeFile : public VolumeSink {
 public:
  /// Does all remaining work, such as compression, but does not yet replace an earlier output.
  /// Throws unless every slice was written.
  virtual void prepare() = 0;

  /// Calls prepare(), if that has not been done, and replaces any earlier output of the same name.
  virtual void commit() = 0;

  /// Removes what was written at once, even while other threads are writing. Their writes then
  /// fail.
  virtual void discard() = 0;

  /// Returns the scaling of a uint16 volume, once it has been prepared.
  [[nodiscard]] virtual std::optional<Quantisation> quantisation() const = 0;

  [[nodiscard]] virtual std::string ticket() const = 0;
  [[nodiscard]] virtual std::string hand_over() = 0;
  virtual void accept(std::string_view receipt) = 0;
};

/// Starts a volume, and throws if the disk has no room for it. The extension chooses the format. A
/// name with no known extension that ends in / gives a folder of TIFF slices.
std::unique_ptr<VolumeFile> create_volume(const std::filesystem::path& path, const Grid& grid,
                                          const VolumeOptions& options = {});

/// Writes a whole volume.
void write_volume(const std::filesystem::path& path, const Volume& volume,
                  const VolumeOptions& options = {});
void write_volume(const std::filesystem::path& path, std::span<const float> voxels,
                  const Grid& grid, const VolumeOptions& options = {});

/// Reads a whole volume, onto ImageInfo::grid().
Volume read_volume(const std::filesystem::path& path);

/// Starts a volume of vectors, in a .mha, .nrrd, .nii or .nii.gz file. write_field() then fills it
/// from a [component][z][y][x] array.
std::unique_ptr<VolumeFile> create_field(const std::filesystem::path& path, const Grid& grid);
void write_field(VolumeFile& file, const Grid& grid, std::span<const float> field);

/// Starts a PNG of a volume's maximum intensity projections along its three axes.
std::unique_ptr<VolumeFile> create_projection_preview(const std::filesystem::path& path,
                                                      const Grid& grid);

/// Returns a PNG that compares the middle planes of three volumes on one grid. `fixed` is drawn in
/// magenta. One row overlays it with `before` in green, and another row with `after`.
std::vector<std::byte> overlay_png(const Volume& fixed, const Volume& before, const Volume& after);

/// Starts a PNG of a volume's three middle planes, with labels. Write the volume's slices to the
/// result as to any VolumeFile. A volume that is one voxel thick gives one plane. `window` has the
/// values that are shown as black and as white, and by default is chosen from the planes.
std::unique_ptr<VolumeFile> create_preview(const std::filesystem::path& path, const Grid& grid,
                                           const std::string& ticket = {}, Unit unit = Unit::per_mm,
                                           std::optional<Interval> window = {});

/// Writes a PNG that shows slices of one grid side by side, in one grey scale and each under its
/// label. `slice` is called with the index of each label in turn, and returns a volume of one
/// slice.
void write_slice_sheet(const std::filesystem::path& path, std::span<const std::string> labels,
                       const std::function<Volume(Index)>& slice,
                       std::optional<Interval> window = {});

/// Writes one grey TIFF image, [row][column].
void write_tiff(const std::filesystem::path& path, Detector size, std::span<const float> pixels);
void write_tiff(const std::filesystem::path& path, Detector size,
                std::span<const std::uint16_t> pixels);

}  // namespace conebeam
