#include "conebeam/open.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "conebeam/images.hpp"
#include "io/scanners/image_source.hpp"
#include "job/options/scan_toml.hpp"
#include "scanners/support.hpp"

namespace conebeam::scanners {
namespace {

using Pixels = std::vector<float>;

/// Eight views of 3 x 2 pixels. View k holds 100 k + 1 to 100 k + 6.
class Open : public WithFolder {
 protected:
  Open() {
    for (int k = 0; k < 8; ++k) write_image(fmt::format("p{}.tif", k), 100 * k + 1);
    store("arc = 360");
  }

  void write_image(const std::string& name, int first) {
    std::vector<std::uint16_t> pixels(6);
    for (auto& pixel : pixels) pixel = first++;
    write_tiff(folder / name, {3, 2}, pixels);
  }

  void store(const std::string& more) {
    write("scan.toml", "source-axis = 200\nSource_Detector = '400'\npixel = [0.5, 2]\n" + more);
  }

  testing::AssertionResult refused(const std::string& stored, const ScanOptions& given,
                                   std::string_view cause) {
    store(stored);
    return refuses([&] { open(folder, given); }, cause);
  }
};

TEST_F(Open, FindsTheSettingsBesideAnyFormOfScan) {
  for (const auto& path : {folder, folder / "p*.tif", folder / "scan.toml"}) {
    const OpenedScan scan = open(path);
    EXPECT_EQ(scan.projections->layout().sample, SampleType::uint16);
    EXPECT_EQ(read_view(*scan.projections, 7), (Pixels{701, 702, 703, 704, 705, 706}));
    EXPECT_LT(norm(scan.geometry.views().at(2).source - Vec3{0, 200, 0}), 1e-9);
    EXPECT_NEAR(scan.info.pixel.value()[1], 2, 1e-12);
    EXPECT_EQ(scan.info.files.size(), 9);
  }
}

TEST_F(Open, TurnsViewsFlatsAndDarksAlike) {
  write_image("p08.tif", 1000);  // Flats that continue the views' numbers.
  write_image("p09.tif", 2000);
  write_image("dark.tif", 10);
  store("arc = 360\nrotate = 90\nflat = 'p0?.tif'\ndark = 'dark.tif'");
  const OpenedScan scan = open(folder);
  EXPECT_EQ(scan.geometry.view_count(), 8);
  EXPECT_EQ(scan.geometry.detector(), (Detector{2, 3}));
  EXPECT_EQ(read_view(*scan.projections, 0), (Pixels{3, 6, 2, 5, 1, 4}));
  EXPECT_EQ(scan.exposure.value().flat, (Pixels{1502, 1505, 1501, 1504, 1500, 1503}));
  EXPECT_EQ(scan.exposure.value().dark, (Pixels{12, 15, 11, 14, 10, 13}));
}

TEST_F(Open, SinogramsSwapViewsAndRows) {
  const OpenedScan scan = open(folder / "p?.tif", {.sinogram = true});
  EXPECT_EQ(scan.geometry.view_count(), 2);
  const Pixels view = read_view(*scan.projections, 1);
  ASSERT_EQ(view.size(), 3 * 8);
  EXPECT_EQ(Pixels(view.begin(), view.begin() + 6), (Pixels{4, 5, 6, 104, 105, 106}));
}

TEST_F(Open, OptionsDisplaceTheirStoredRivals) {
  store("arc = 360\nflat = 'absent*.tif'");
  const OpenedScan scan = open(folder, {.parallel = true, .step = -30, .i0 = 900});
  EXPECT_TRUE(scan.geometry.parallel());
  EXPECT_LT(norm(unit(scan.geometry.views().at(3).source) - Vec3{0, -1, 0}), 1e-9);
  EXPECT_EQ(scan.exposure.value().flat, Pixels{900});
}

TEST_F(Open, ReconstructsAsTheSettingsAsk) {
  store("arc = 360\ni0 = 1000\nsize = '4,3,1'\nvoxel = 0.125\ndevice = 'reference'");
  EXPECT_THROW(fdk(open(folder)), InputError);  // It has too few views.
  const Volume volume = fdk(open(folder, {.force = true}));
  EXPECT_EQ(volume.grid.size, (Size3{4, 3, 1}));
  EXPECT_EQ(volume.grid.voxel, (Vec3{0.125, 0.125, 0.125}));
}

TEST_F(Open, NamesTheOptionOrFileAtFault) {
  EXPECT_TRUE(refused("", {}, "--arc"));
  EXPECT_TRUE(refused("arc = 360\nstep = 1", {}, "scan.toml: --arc and --step"));
  EXPECT_TRUE(refused("", {.arc = 360, .step = 1}, "--arc and --step"));
  EXPECT_TRUE(refused("ark = 360", {}, "scan.toml: 'ark'"));
  EXPECT_TRUE(refused("arc = nan", {}, "scan.toml: 'arc'"));
  EXPECT_TRUE(refused("arc = 360", {.axis_tilt = NAN}, "--axis-tilt"));
  EXPECT_TRUE(refused("arc = 360\npixel = 1", {}, "scan.toml: line 5"));
  EXPECT_TRUE(refused("arc = 360\nsource_axis = 1", {}, "twice"));
  EXPECT_TRUE(refused("[grid]\nsize = 4", {}, "sections"));
  EXPECT_TRUE(refused("a-later-key = 1\nversion = 2", {}, "newer conebeam"));
  EXPECT_TRUE(refused("arc = 360\naxis-column = 'middle'", {}, "axis-column"));
  EXPECT_TRUE(refused("arc = 360\nviews = 9", {}, "scan.toml has 9 views"));
  EXPECT_TRUE(refused("arc = 360", {.detector = Detector{2, 3}}, "--detector"));
  EXPECT_TRUE(refused("arc = 360", {.source_axis = 500}, "--source-axis"));
  EXPECT_TRUE(refused("", {.angles = write("a.txt", "0 90 180")}, "a.txt has 3 views"));
  EXPECT_TRUE(refused("angles = 'a.txt'", {.first_angle = 5}, "--first-angle"));
}

TEST_F(Open, DescribesAScanWhoseImagesAreAbsent) {
  store("step = 0.5\nviews = 400\nimages = 'views/*.tif'\nflat = 'flats/*.tif'");
  const ScanInfo info = describe(folder);
  EXPECT_NEAR(info.arc.value(), 200, 1e-6);
  EXPECT_NEAR(info.source_detector.value(), 400, 1e-6);
  EXPECT_FALSE(info.detector);
  EXPECT_EQ(info.warnings.size(), 1);
  EXPECT_THROW(open(folder), NoImages);

  store("arc = 360");
  std::filesystem::remove(folder / "p4.tif");
  EXPECT_TRUE(refuses([&] { describe(folder); }, "p4.tif"));
}

// Files with these keys are in users' hands, and must open in every release.
TEST_F(Open, ReadsEveryKeyOfVersion1) {
  const std::vector<std::string> files{
      R"(version = 1
images = "/scan/\u0022p\u0022*.raw"
rotate = 270
sinogram = false
raw-size = [640, 480]
raw-type = "uint16"
raw-offset = 512
raw-big-endian = true
source-axis = 308.7
source-detector = 457.7
pixel = [0.1, 0.2]
arc = -360
first-angle = 10
axis-column = 88.05
axis-tilt = -0.9
central-row = 87
views = 360
detector = [480, 640]
flat = "/flat.tif"
dark = "/dark.tif"
size = [1, 2, 3]
voxel = [0.5, 0.5, 2]
center = [-3, 0, 2]
filter = "shepp-logan"
cutoff = 0.8
device = "cuda:1"
precision = "exact"
kernel = "portable"
threads = 4
output = "/slices/"
preview = "/preview.png"
report = "/report.json"
quiet = true
)",
      "version = 1\nparallel = true\nstep = 0.5\ni0 = 50000\n",
      "version = 1\nangles = \"/a.txt\"\nverbose = true\n",
      "version = 1\ngeometry = \"/g\"\ngeometry-format = \"rtk\"\n"};
  for (std::string text : files) {
    const std::string written = to_toml(job::read_scan_toml(write("old.toml", text)).options);
    // A quotation mark is written with TOML's short escape.
    for (std::size_t at = 0; (at = text.find("u0022")) != text.npos;) text.replace(at, 5, "\"");
    EXPECT_EQ(written, text);
  }
}

}  // namespace
}  // namespace conebeam::scanners
