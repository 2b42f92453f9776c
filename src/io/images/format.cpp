#include "io/images/format.hpp"

#include <algorithm>

#include "io/images/dicom.hpp"
#include "io/images/fields.hpp"
#include "io/images/phase_files.hpp"
#include "io/images/placement.hpp"
#include "io/images/quantiser.hpp"
#include "support/host.hpp"

namespace conebeam {
namespace images {

// Each is defined in the file of its format.
Opener open_metaimage, open_nifti, open_npy, open_nrrd, open_png, open_raw, open_tiff, open_zarr;
Opener open_bmp, open_fits, open_his, open_hnd, open_jpeg, open_pfm, open_xim;
Creator create_mha, create_mhd, create_nifti, create_nifti_gz, create_npy, create_nrrd, create_tiff,
    create_tiff_slices, create_zarr;

namespace {

constexpr Format formats[] = {
    {".mha", "metaimage", open_metaimage, create_mha},
    {".mhd", "metaimage", open_metaimage, create_mhd},
    {".nrrd", "nrrd", open_nrrd, create_nrrd},
    {".nhdr", "nrrd", open_nrrd, nullptr},
    {".nii", "nifti", open_nifti, create_nifti},
    {".nii.gz", "nifti", open_nifti, create_nifti_gz, false, true},
    {".tif", "tiff", open_tiff, create_tiff},
    {".tiff", "tiff", open_tiff, create_tiff},
    {".npy", "npy", open_npy, create_npy},
    {".zarr", "ome-zarr", open_zarr, create_zarr, true, true},
    {".png", "png", open_png, nullptr},
    {.extension = ".jpg", .name = "jpeg", .open = open_jpeg, .for_previews = true},
    {.extension = ".jpeg", .name = "jpeg", .open = open_jpeg, .for_previews = true},
    {.extension = ".bmp", .name = "bmp", .open = open_bmp, .for_previews = true},
    {".fits", "fits", open_fits, nullptr},
    {".fit", "fits", open_fits, nullptr},
    {".fts", "fits", open_fits, nullptr},
    {".fits.gz", "fits", open_fits, nullptr},
    {".fit.gz", "fits", open_fits, nullptr},
    {".fts.gz", "fits", open_fits, nullptr},
    {".fz", "fits", open_fits, nullptr},
    {".hnd", "hnd", open_hnd, nullptr},
    {".xim", "xim", open_xim, nullptr},
    {".his", "his", open_his, nullptr},
    {".pfm", "pfm", open_pfm, nullptr},
    {".raw", "raw", open_raw, nullptr},
};

constexpr Format tiff_slices{"/", "tiff", nullptr, create_tiff_slices, true};

/// DICOM is not in the table, because its files are recognised by their contents and not their
/// names.
constexpr Format dicom_series{".dicom", "dicom", nullptr, dicom::create_series, true};

std::string list_extensions(bool written_only) {
  std::string list;
  for (const Format& format : formats) {
    if (written_only && !format.create) continue;
    list += fmt::format("{}{}", list.empty() ? "" : ", ", format.extension);
  }
  return list;
}

void check_placement(const Path& path, const ImageInfo& info) {
  const Vec3 spacing = info.spacing.value_or(Vec3{1, 1, 1});
  if (!is_finite(spacing) || std::min({spacing.x, spacing.y, spacing.z}) <= 0) {
    refuse(path, "its spacing is {}, but should be positive", to_text(spacing));
  }
  if (!is_finite(info.origin.value_or(Vec3{}))) refuse(path, "its origin is not finite");
  const double volume = dot(cross(info.axes[0], info.axes[1]), info.axes[2]);
  if (!std::isfinite(volume) || std::abs(volume) < 1e-6) {
    refuse(path, "its direction matrix is singular or not finite");
  }
}

/// Returns a grid with the same voxel positions, but with the unit axes that every format expects.
Grid grid_to_write(Grid grid) {
  validate(grid);
  normalise_axes(grid.voxel, grid.axes);
  return grid;
}

void check_options(const Path& path, const Format& format, const VolumeOptions& options) {
  if (options.whole_numbers) {
    if (bytes_of(options.type) > 2 || options.range || &format == &dicom_series) {
      refuse(path, "whole numbers have 8 or 16 bits and no range, and are not written as DICOM");
    }
  } else if (options.type != PixelType::float32 && options.type != PixelType::uint16) {
    refuse(path, "a volume's dtype is float32 or uint16, not {}", to_string(options.type));
  }
  if (options.compress && !format.compresses) {
    refuse(path, "cannot be compressed; only .zarr and .nii.gz can");
  }
  if (options.patient_from && &format != &dicom_series) {
    refuse(path, "cannot hold a patient: --patient-from needs an output that ends in .dicom");
  }
  if ((options.series.description || options.series.number) && &format != &dicom_series) {
    refuse(path, "is no series: --series-description and --series-number need a .dicom output");
  }
  if (!options.range) return;
  if (options.type != PixelType::uint16) refuse(path, "a range needs the dtype uint16");
  // The limits keep the slope and intercept within NIfTI's floats.
  const auto [low, high] = *options.range;
  const bool storable = high - low >= 1e-30 && low >= -1e30 && high <= 1e30;
  if (!storable) {
    refuse(path, "its range, {} to {}, must rise by 1e-30 or more, and lie within ±1e30", low,
           high);
  }
}

std::unique_ptr<VolumeFile> create_file(const Path& path, const Grid& grid,
                                        std::optional<Index> phases, const VolumeOptions& options) {
  const Format* format = find_format(path.native());
  if (dicom::names_series(path)) format = &dicom_series;
  if (!format && path.native().ends_with('/')) format = &tiff_slices;
  if (!format || !format->create) {
    refuse(path, "a volume's name must end in {}, .dicom, or in / for a folder of TIFF slices",
           list_extensions(true));
  }
  check_options(path, *format, options);
  Destination to{path, grid_to_write(grid), options, {}, Ticket::from(options.ticket), 1, phases};
  constexpr std::array four_axes{create_npy, create_nifti, create_nifti_gz,
                                 create_mha, create_mhd,   create_nrrd};
  if (to.has_several_phases() && std::ranges::count(four_axes, format->create) == 0) {
    refuse(path, "cannot hold {} phases; name a .nii, .nii.gz, .mha, .mhd, .nrrd or .npy", *phases);
  }
  if (format == &dicom_series && options.type == PixelType::float32) {
    to.options.type = PixelType::uint16;
    to.options.range = dicom::whole_units;
  }
  if (options.whole_numbers) to.encoding.type = options.type;
  auto file = to.options.type == PixelType::uint16 && !options.whole_numbers
                  ? create_quantised(to, format->create)
                  : format->create(to);
  if (!to.ticket.guest) require_space(path, file->disk_bytes());
  return file;
}

}  // namespace

std::unique_ptr<VolumeFile> create_phases(const Path& path, const Grid& grid, Index phases,
                                          const VolumeOptions& options) {
  return create_file(path, grid, phases, options);
}

const Format* find_format(std::string_view name) {
  const std::string folded = lower(name);
  const std::string bare = folded.substr(0, folded.find_last_not_of('/') + 1);
  for (const Format& format : formats) {
    if ((format.folder ? bare : folded).ends_with(format.extension)) return &format;
  }
  return nullptr;
}

std::unique_ptr<ImageFile> open_file(const Path& path, const ImageOptions& options) {
  const Format* format = find_format(path.native());
  if (!format && options.raw) format = find_format(".raw");
  if (!format) {
    refuse(path, "its extension is none of {}; a file with no header needs its raw layout",
           list_extensions(false));
  }
  auto file = format->open(path, options);
  file->info.format = format->name;
  if (auto& spacing = file->info.spacing) normalise_axes(*spacing, file->info.axes);
  check_placement(path, file->info);
  return file;
}

void require_memory(const Path& path, Index pixels) {
  constexpr Index bytes_each = 16;  // A pixel is held as stored, as a float, and in a flat's sum.
  constexpr Index always_fits = Index{1} << 24;
  if (pixels <= always_fits) return;
  if (const Index free = free_host_memory(); pixels > free / bytes_each) {
    refuse(path, "unpacking {} pixels at once takes {} MiB, but only {} MiB are free", pixels,
           (pixels >> 20) * bytes_each, free >> 20);
  }
}

Size3 checked_size(const Path& path, std::span<const Index> extents) {
  while (extents.size() > 3 && extents.back() == 1) extents = extents.first(extents.size() - 1);
  if (extents.size() < 2 || extents.size() > 3) {
    refuse(path, "holds a {}-D array; only 2-D and 3-D ones are read{}", extents.size(),
           extents.size() > 3 ? ", so save each time, channel or component apart" : "");
  }
  const Size3 size{extents[0], extents[1], extents.size() == 3 ? extents[2] : 1};
  if (std::ranges::min(size) < 1 || std::max(size[0], size[1]) > max_image_side ||
      size[0] * size[1] > max_image_pixels || size[2] > max_views) {
    refuse(path,
           "its size is {} x {} x {}; the limits are 1 to {} pixels a side, {} pixels an image "
           "and {} images",
           size[0], size[1], size[2], max_image_side, max_image_pixels, max_views);
  }
  return size;
}

ImageInfo info_with_size(const Path& path, std::span<const Index> extents,
                         const ImageOptions& options) {
  if (!options.phases || extents.size() != 4) return {.size = checked_size(path, extents)};
  const auto [columns, rows, slices] = checked_size(path, extents.first(3));
  const Index phases = checked_size(path, Size3{columns, rows, extents[3]})[2];
  return {.size = checked_size(path, Size3{columns, rows, slices * phases}), .phases = phases};
}

}  // namespace images

bool names_dicom_series(const std::filesystem::path& path) {
  return images::dicom::names_series(path);
}

bool names_compressed_format(const std::filesystem::path& path) {
  const images::Format* format = images::find_format(path.native());
  return format != nullptr && format->compresses;
}

std::unique_ptr<VolumeFile> create_field(const std::filesystem::path& path, const Grid& grid) {
  using namespace images;
  const Format* format = find_format(path.native());
  constexpr std::array able{create_mha, create_nrrd, create_nifti, create_nifti_gz};
  if (!format || std::ranges::count(able, format->create) == 0) {
    refuse(path, "a field's name must end in .mha, .nrrd, .nii or .nii.gz");
  }
  auto file = format->create(
      {.path = path, .grid = grid_to_write(grid), .ticket = Ticket::from({}), .channels = 3});
  require_space(path, file->disk_bytes());
  return file;
}

std::unique_ptr<VolumeFile> create_volume(const std::filesystem::path& path, const Grid& grid,
                                          const VolumeOptions& options) {
  return images::create_file(path, grid, {}, options);
}

}  // namespace conebeam
