// Random volumes, geometries, options and transforms come back from every format as they went in.

#include <fmt/format.h>

#include "conebeam/geometry_files.hpp"
#include "conebeam/open.hpp"
#include "conebeam/registration.hpp"
#include "images/support.hpp"
#include "support/dice.hpp"

namespace conebeam::image_test {
namespace {

using RoundTrip = InFolder;
using test::Dice;

/// The furthest that a voxel has moved.
double shift_between(const Grid& a, const Grid& b) {
  double furthest = 0;
  for (int corner = 0; corner < 8; ++corner) {
    const auto end = [&](int axis) { return double((corner >> axis & 1) * (a.size[axis] - 1)); };
    const Vec3 index{end(0), end(1), end(2)};
    furthest = std::max(furthest, norm(a.position(index) - b.position(index)));
  }
  return furthest;
}

TEST_F(RoundTrip, Volumes) {
  Dice dice(1);
  for (const std::string name : {"v.mha", "v.mhd", "v.nrrd", "v.nii", "v.nii.gz", "v.tif", "v/",
                                 "v.npy", "v.zarr", "v.dicom"}) {
    for (int trial = 0; trial < 24; ++trial) {
      SCOPED_TRACE(fmt::format("{}, trial {}", name, trial));
      Volume volume{dice.grid(trial == 0 ? 150 : 12)};
      volume.voxels = dice.values(volume.grid.voxels(), -1000, 3000);
      VolumeOptions options{.compress = name == "v.zarr" && dice.one_in(2),
                            .unit = Unit::hounsfield};
      if (name != "v.npy" && dice.one_in(2)) options.type = PixelType::uint16;
      const bool dicom = name == "v.dicom";
      if (!dicom && dice.one_in(3)) {
        using enum PixelType;
        options.type = dice.one_of({uint8, int8, uint16, int16});
        options.whole_numbers = true;
        const double span = options.type <= int8 ? 256 : 65536;
        const double least = options.type == int8 || options.type == int16 ? -span / 2 : 0;
        for (float& value : volume.voxels)
          value = float(least + double(dice.whole(0, Index(span) - 1)));
      }
      // DICOM's slices are read in the order of their normal.
      auto& axes = volume.grid.axes;
      if (dicom) axes[2] = cross(axes[0], axes[1]);
      if (dice.one_in(3)) axes[2] = axes[2] + dice.between(0.1, 0.6) * axes[dice.whole(0, 1)];

      write_volume(folder / name, volume, options);
      const Volume back = read_volume(folder / name);
      ASSERT_EQ(back.grid.size, volume.grid.size);
      EXPECT_LE(test::difference(back.voxels, volume.voxels).largest,
                options.type == PixelType::uint16 && !options.whole_numbers ? 0.51 * 4000 / 65535
                : dicom                                                     ? 0.5
                                                                            : 0);
      EXPECT_LT(name == "v.npy" ? 0 : shift_between(back.grid, volume.grid), 1e-4);
    }
  }
}

TEST_F(RoundTrip, AVolumeThatIsCutOffIsRefusedOrWhole) {
  Dice dice(5);
  for (const std::string name : {"v.mha", "v.mhd", "v.nrrd", "v.nii", "v.nii.gz", "v.tif", "v/",
                                 "v.npy", "v.zarr", "plain.zarr", "v.dicom"}) {
    Volume volume{Grid{{9, 7, 5}}};
    volume.voxels = dice.values(volume.grid.voxels(), -1000, 3000);
    const fs::path home = folder / "cut";
    fs::remove_all(home);
    fs::create_directory(home);
    write_volume(home / name, volume, {.compress = name == "v.zarr", .unit = Unit::hounsfield});
    const Volume whole = read_volume(home / name);
    std::set<fs::path> files;
    for (const auto& entry : fs::recursive_directory_iterator(home)) {
      if (entry.is_regular_file()) files.insert(relative(entry.path(), folder));
    }
    for (int trial = 0; trial < 60; ++trial) {
      const fs::path file = *std::next(files.begin(), dice.whole(0, std::ssize(files) - 1));
      const std::string sound = get(file);
      const Index length = dice.whole(0, std::ssize(sound) - 1);
      SCOPED_TRACE(fmt::format("{} cut to {} bytes", file.string(), length));
      put(file, sound.substr(0, length));
      // Some of a Zarr store is not needed, and neither is the end of a last line.
      if (!unreadable(home / name, {home.string()})) {
        const Volume back = read_volume(home / name);
        EXPECT_EQ(back.voxels, whole.voxels);
        EXPECT_EQ(shift_between(back.grid, whole.grid), 0);
      }
      put(file, sound);
    }
  }
}

TEST_F(RoundTrip, Geometries) {
  Dice dice(2);
  for (int trial = 0; trial < 30; ++trial) {
    const Geometry geometry = dice.geometry();
    const RtkGeometry rtk = to_rtk(geometry);
    const auto expect_same_rays = [&](const ScanOptions& options, const RtkGeometry& frame) {
      const Geometry back = make_geometry(options);
      ASSERT_EQ(back.view_count(), geometry.view_count());
      for (Index k = 0; k < back.view_count(); ++k) {
        const Vec3 q = dice.vector(-20, 20);
        const Vec3 p =
            frame.origin + q.x * frame.axes[0] + q.y * frame.axes[1] + q.z * frame.axes[2];
        const ProjectionMatrix a = geometry.views()[k].matrix();
        const ProjectionMatrix b = back.views()[k].matrix();
        EXPECT_NEAR(a.column(p) / a.depth(p), b.column(q) / b.depth(q), 1e-6)
            << *options.geometry << trial;
        EXPECT_NEAR(a.row(p) / a.depth(p), b.row(q) / b.depth(q), 1e-6)
            << *options.geometry << trial;
      }
    };
    const Detector detector = geometry.detector();
    const RtkGeometry same{.axes = Grid().axes};
    expect_same_rays(
        {.geometry = put("matrices.txt", to_matrix_table(geometry)), .detector = detector}, same);
    expect_same_rays({.geometry = put("astra.txt", to_astra_table(geometry)), .detector = detector},
                     same);
    expect_same_rays(
        {.geometry = put("rtk.xml", rtk.xml), .pixel = rtk.spacing, .detector = detector}, rtk);
  }
}

TEST_F(RoundTrip, Options) {
  Dice dice(3);
  for (int trial = 0; trial < 30; ++trial) {
    std::string name = "é \"quoted\" \\";
    for (int k = 0; k < 8; ++k) name += char(dice.whole(1, 127));
    const ScanOptions options{.images = folder,
                              .source_axis = dice.between(1, 500),
                              .source_detector = dice.between(500, 1e4),
                              .pixel = {{dice.between(1e-5, 1), dice.between(1e-5, 1)}},
                              .arc = dice.between(-720, 720),
                              .rings = dice.one_in(2),
                              .size = dice.grid(4000).size,
                              .center = dice.vector(-1e3, 1e3),
                              .filter = dice.one_of({Filter::shepp_logan, Filter::hann}),
                              .memory = Bytes{dice.whole(1, Index{1} << 40)},
                              .output = folder / name};
    const ScanOptions back = describe(put("scan.toml", to_toml(options))).options;
    EXPECT_EQ(back.output, options.output);
    EXPECT_EQ(back.center, options.center);
    EXPECT_EQ(to_toml(back), to_toml(options));
  }
}

TEST_F(RoundTrip, Transforms) {
  Dice dice(4);
  for (int trial = 0; trial < 30; ++trial) {
    Transform transform{.lattice = dice.grid(12), .fixed = dice.grid(500)};
    for (LinearForm& row : transform.affine.rows) row = {dice.vector(-2, 2), dice.between(-99, 99)};
    if (trial % 3 != 0) transform.coefficients = dice.values(3 * transform.lattice.voxels(), -5, 5);

    const Transform back = read_transform(put("t.tfm", to_itk_text(transform)));
    EXPECT_EQ(back.coefficients, transform.coefficients);
    EXPECT_LT(shift_between(back.fixed.value_or(Grid()), transform.fixed.value_or(Grid())), 1e-9);
    const Vec3 point = transform.lattice.center + dice.vector(-1, 1);
    EXPECT_LT(norm(back(point) - transform(point)), 1e-9);
  }
}

}  // namespace
}  // namespace conebeam::image_test
