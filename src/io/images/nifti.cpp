// Reads and writes single-file NIfTI-1. The reference library is not used, because it prints to
// stderr and cannot write slices out of order. The header is only a few fields at fixed offsets.

#include <algorithm>
#include <cstring>
#include <limits>

#include "geometry/linear_algebra.hpp"
#include "io/images/array_file.hpp"
#include "io/images/array_writer.hpp"
#include "io/images/gzip.hpp"
#include "io/images/placement.hpp"

namespace conebeam::images {
namespace {

template <class T>
struct Field {
  std::size_t offset;
};

// The names are those of nifti1.h.
constexpr Field<std::int32_t> sizeof_hdr{0};
constexpr Field<std::int16_t> dim{40}, intent_code{68}, datatype{70}, bitpix{72}, qform_code{252},
    sform_code{254};
constexpr Field<float> pixdim{76}, vox_offset{108}, scl_slope{112}, scl_inter{116}, quatern{256},
    qoffset{268}, srow{280};
constexpr Field<std::uint8_t> xyzt_units{123};
constexpr std::size_t magic_offset = 344;
constexpr std::string_view magic{"n+1\0", 4};

constexpr int header_size = 348;
constexpr int nifti2_header_size = 540;
constexpr int data_offset = 352;
using TypeCode = std::pair<int, PixelType>;
constexpr TypeCode type_codes[] = {{2, PixelType::uint8},    {4, PixelType::int16},
                                   {8, PixelType::int32},    {16, PixelType::float32},
                                   {64, PixelType::float64}, {256, PixelType::int8},
                                   {512, PixelType::uint16}, {768, PixelType::uint32}};
constexpr int xform_scanner = 1;
enum LengthUnit { metre = 1, millimetre, micron };

struct Header {
  std::string bytes = std::string(data_offset, '\0');
  bool big_endian = false;

  template <class T>
  [[nodiscard]] T get(Field<T> field, int index = 0) const {
    std::array<char, sizeof(T)> value{};
    bytes.copy(value.data(), sizeof(T), field.offset + index * sizeof(T));
    if (big_endian) std::ranges::reverse(value);
    return std::bit_cast<T>(value);
  }

  [[nodiscard]] Vec3 vector(Field<float> field, int first = 0, int stride = 1) const {
    return {get(field, first), get(field, first + stride), get(field, first + 2 * stride)};
  }

  template <class T>
  void set(Field<T> field, double value, int index = 0) {
    const auto stored = T(value);
    std::memcpy(&bytes[field.offset + index * sizeof(T)], &stored, sizeof(T));
  }

  void set_vector(Field<float> field, Vec3 value, int first = 0, int stride = 1) {
    for (int i = 0; i < 3; ++i) set(field, value[i], first + i * stride);
  }
};

/// Converts a vector from NIfTI's RAS frame to ITK's LPS frame, or back.
Vec3 flip(Vec3 v) { return {-v.x, -v.y, v.z}; }

/// NIfTI stores only the vector part of a unit quaternion, whose real part is not negative.
Quaternion quaternion_from(Vec3 vector) {
  // For a half turn the real part is zero, and the root would magnify the rounding in `vector`.
  const double squared = 1 - dot(vector, vector);
  return squared < 1e-7 ? Quaternion{0, unit(vector)} : Quaternion{std::sqrt(squared), vector};
}

Header read_header(const File& file, bool compressed) {
  Header header;
  const auto bytes = std::as_writable_bytes(std::span(header.bytes).first(header_size));
  compressed ? Inflater(0).read(file, bytes) : file.read(0, bytes);
  for (const bool big_endian : {false, true}) {
    header.big_endian = big_endian;
    const int size = header.get(sizeof_hdr);
    if (size == nifti2_header_size) refuse(file.path(), "is NIfTI-2; only NIfTI-1 is read");
    if (size == header_size && header.bytes.substr(magic_offset, 4) == magic) return header;
  }
  refuse(file.path(), "is not a single-file NIfTI-1 image");
}

Encoding nifti_encoding(const Path& path, const Header& header) {
  for (const auto& [code, type] : type_codes) {
    if (code != header.get(datatype)) continue;
    // Writers mark unscaled data with a slope of zero or NaN.
    const float slope = header.get(scl_slope);
    const float intercept = header.get(scl_inter);
    if (slope == 0 || !std::isfinite(slope)) return {type, header.big_endian};
    return {type, header.big_endian, slope, std::isfinite(intercept) ? intercept : 0};
  }
  refuse(path,
         "its NIfTI datatype, {}, is not read: only grey integers up to 32 bits and floats are",
         header.get(datatype));
}

double nifti_millimetres(const Path& path, const Header& header) {
  // Most writers leave the unit at 0, and mean mm.
  const int code = header.get(xyzt_units) & 7;
  if (code > micron) {
    refuse(path, "its xyzt_units give the length unit {}, which NIfTI lacks; set it to mm", code);
  }
  return code == metre ? 1000 : code == micron ? 1e-3 : 1;
}

/// Methods 1 and 2 of nifti1.h: the spacing is pixdim, and any qform rotates and shifts the grid.
ImageInfo placed_by_qform(ImageInfo info, const Header& header, double mm) {
  const Vec3 step = mm * header.vector(pixdim, 1);
  if (step.x != 0 || step.y != 0) {
    info.spacing = {std::abs(step.x), std::abs(step.y),
                    header.get(dim) < 3 || step.z == 0 ? 1 : std::abs(step.z)};
  }
  if (header.get(qform_code) <= 0) return info;
  if (header.get(pixdim) < 0) info.axes[2] = -info.axes[2];
  const Quaternion rotation = quaternion_from(header.vector(quatern));
  for (Vec3& axis : info.axes) axis = flip(rotated(axis, rotation));
  info.origin = flip(mm * header.vector(qoffset));
  return info;
}

/// Method 3: the sform's columns are the steps between voxels, whatever pixdim says.
ImageInfo placed_by_sform(ImageInfo info, const Header& header, double mm) {
  std::array<double, 3> lengths{1, 1, 1};
  for (int axis = 0; axis < 3; ++axis) {
    const Vec3 step = flip(mm * header.vector(srow, axis, 4));
    if (axis == 2 && info.size[2] == 1 && (header.get(dim) == 2 || norm(step) == 0)) {
      info.axes[2] = unit(cross(info.axes[0], info.axes[1]));
      break;
    }
    // Where pixdim agrees with the sform, it is used because it has less rounding error.
    const double stated = mm * header.get(pixdim, axis + 1);
    lengths[axis] = std::abs(stated / norm(step) - 1) < 2e-7 ? stated : norm(step);
    info.axes[axis] = unit(step);
  }
  info.spacing = {lengths[0], lengths[1], lengths[2]};
  info.origin = flip(mm * header.vector(srow, 3, 4));
  return info;
}

/// Whether the corners of two grids are over half a voxel apart.
bool forms_disagree(const Grid& a, const Grid& b) {
  const auto [x, y, z] = a.size;
  const std::array corners{Vec3{}, Vec3{double(x - 1), 0, 0}, Vec3{0, double(y - 1), 0},
                           Vec3{0, 0, double(z - 1)}};
  return std::ranges::any_of(corners, [&](Vec3 corner) {
    return norm(a.position(corner) - b.position(corner)) > norm(a.voxel) / std::sqrt(12.0);
  });
}

std::unique_ptr<ImageFile> open_nifti_array(const Path& path, const Header& header,
                                            ArrayLayout layout, const ImageOptions& options) {
  const int rank = header.get(dim);
  if (rank < 1 || rank > 7) refuse(path, "its header gives {} dimensions", rank);
  std::vector<Index> extents(rank);
  for (int i = 0; i < rank; ++i) extents[i] = header.get(dim, i + 1);
  const ImageInfo bare = info_with_size(path, extents, options);
  const double mm = nifti_millimetres(path, header);
  const ImageInfo by_qform = placed_by_qform(bare, header, mm);
  const bool has_sform = header.get(sform_code) > 0;
  auto array =
      open_array(path, has_sform ? placed_by_sform(bare, header, mm) : by_qform, std::move(layout));
  array->lacks_slice_spacing =
      array->info.spacing && (rank == 2 || (!has_sform && header.get(pixdim, 3) == 0));
  if (has_sform && by_qform.origin && forms_disagree(array->info.grid(), by_qform.grid())) {
    array->notes.push_back(path.string() +
                           " has an sform and a qform that disagree; the sform is taken, as by "
                           "nibabel, although ITK may take the qform");
  }
  return array;
}

std::string header_for(const Destination& to) {
  const Grid& grid = to.grid;
  constexpr Index max_side = std::numeric_limits<std::int16_t>::max();
  if (std::ranges::max(grid.size) > max_side) {
    refuse(to.path, "NIfTI holds at most {} voxels a side; use .mha or .nrrd", max_side);
  }
  Header header;
  header.set(sizeof_hdr, header_size);
  header.set(dim, 3);
  for (int i = 0; i < 7; ++i) header.set(dim, i < 3 ? double(grid.size[i]) : 1, i + 1);
  if (to.has_several_phases()) {
    header.set(dim, 4);
    header.set(dim, double(*to.phases), 4);
    header.set(pixdim, 1, 4);
  }
  if (to.channels > 1) {
    constexpr int intent_vector = 1007;
    header.set(dim, 5);
    header.set(dim, double(to.channels), 5);
    header.set(intent_code, intent_vector);
  }
  header.set(datatype, std::ranges::find(type_codes, to.encoding.type, &TypeCode::second)->first);
  header.set(bitpix, 8 * double(bytes_of(to.encoding.type)));
  header.set(vox_offset, data_offset);
  header.set(scl_slope, to.encoding.slope);
  header.set(scl_inter, to.encoding.intercept);
  header.set(xyzt_units, millimetre);
  header.bytes.replace(magic_offset, magic.size(), magic);

  // Readers differ in which transform they use, so both are written. A qform cannot shear, though,
  // and ITK would prefer it to a sheared sform, so a sheared grid gets no qform.
  const auto& [x, y, z] = grid.axes;
  const double handedness = dot(cross(x, y), z) < 0 ? -1 : 1;
  header.set(pixdim, handedness);
  header.set_vector(pixdim, grid.voxel, 1);
  if (constexpr double rounding = 2e-4; shear_of(grid.axes) < rounding) {
    header.set(qform_code, xform_scanner);
    header.set_vector(quatern, rotation_to({flip(x), flip(y), handedness * flip(z)}).vector);
    header.set_vector(qoffset, flip(grid.origin()));
  }
  header.set(sform_code, xform_scanner);
  for (int axis = 0; axis < 3; ++axis) {
    header.set_vector(srow, grid.voxel[axis] * flip(grid.axes[axis]), axis, 4);
  }
  header.set_vector(srow, flip(grid.origin()), 3, 4);
  return header.bytes;
}

}  // namespace

std::unique_ptr<ImageFile> open_nifti(const Path& path, const ImageOptions& options) {
  const File file(path);
  const bool compressed = file.head(2) == "\x1f\x8b";
  const Header header = read_header(file, compressed);
  const float offset = header.get(vox_offset);
  if (std::isnan(offset) || offset < 0 || offset > 0x1p40F) {
    refuse(path, "its header puts the voxels at byte {}", offset);
  }
  ArrayLayout layout{
      .path = path, .encoding = nifti_encoding(path, header), .compressed = compressed};
  (compressed ? layout.skip : layout.offset) = std::max<Index>(Index(offset), data_offset);
  return open_nifti_array(path, header, std::move(layout), options);
}

std::unique_ptr<SliceWriter> create_nifti(const Destination& to) {
  return std::make_unique<ArrayWriter>(to, header_for(to), false, /*planar=*/true);
}

std::unique_ptr<SliceWriter> create_nifti_gz(const Destination& to) {
  return std::make_unique<ArrayWriter>(to, header_for(to), /*gzipped=*/true, /*planar=*/true);
}

}  // namespace conebeam::images
