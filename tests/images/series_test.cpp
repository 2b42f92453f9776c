#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include "images/support.hpp"

namespace conebeam::image_test {
namespace {

using Names = std::vector<std::string>;

Names numbered(const std::string& form, int first, int last, int step = 1) {
  Names names;
  for (int i = first; i <= last; i += step) names.push_back(fmt::format(fmt::runtime(form), i));
  return names;
}

class Series : public InFolder {
 protected:
  /// Makes raw images of one pixel, whose values count up from 0.
  void add(const Names& names) {
    for (std::size_t i = 0; i < names.size(); ++i) put(names[i], bytes<float>({float(i)}));
  }

  [[nodiscard]] Names chosen(const std::string& pattern = "") const {
    const auto stack = open_images(folder / pattern, options);
    return {stack->files().begin(), stack->files().end()};
  }

  [[nodiscard]] Names inside(Names names) const {
    for (std::string& name : names) name = folder / name;
    return names;
  }

  void clear() const {
    for (const std::string& name : listing()) fs::remove(folder / name);
  }

  ImageOptions options{.raw = RawLayout{1, 1, PixelType::float32}};
};

TEST_F(Series, NamesSortAsNumbers) {
  for (const Names& names : {numbered("p{}.raw", 1, 120),
                             numbered("{:04}.raw", 0, 40, 4),
                             numbered("scan2.{}.raw", 1, 12),
                             numbered("view-{}.raw", 0, 12),
                             numbered("view_-{}.raw", 1, 12),
                             numbered("a_{}.raw", -12, 12, 2),
                             numbered("80kV_1.5mm_{}_v2.raw", 0, 12),
                             {"p1.raw", "P2.RAW", "p3.Raw"},
                             {"a_9.raw", "a_9.25.raw", "a_9.5.raw", "a_9.75.raw", "a_10.raw"},
                             {"a0.00.raw", "a0.33.raw", "a0.67.raw", "a1.00.raw"},
                             {"a350deg_1.raw", "a355deg_2.raw", "a0deg_3.raw", "a5deg_4.raw"}}) {
    add(names);
    ASSERT_EQ(chosen(), inside(names));
    const auto stack = open_images(folder, options);
    EXPECT_EQ(stack->notes(), Names{}) << names[0];
    for (Index i = 0; i < std::ssize(names); ++i) {
      EXPECT_EQ(read_rows(*stack, i, {0, 1}), Floats{float(i)});
    }
    clear();
  }
}

TEST_F(Series, StraysArePassedOverWithANote) {
  const Names views = numbered("p_{}.raw", 0, 11);
  const Names strays = {"flat.tif", "p_180deg.raw", "original_p_0.png", "._p_3.raw", "volume.mha"};
  add(views);
  add(strays);
  add(numbered("dark_{:03}.raw", 1, 20));
  add({"README.md", "out.mhd", "out.raw"});
  EXPECT_EQ(chosen(), inside(views));
  std::string notes;
  for (const auto stack = open_images(folder, options); const auto& note : stack->notes()) {
    notes += note;
  }
  for (const std::string& name : strays) EXPECT_NE(notes.find(name), notes.npos) << notes;
  EXPECT_NE(notes.find("dark_*.raw (20 files)"), notes.npos) << notes;
}

TEST_F(Series, AStackIsChosenFromAmongItsFlats) {
  add({"darks.raw", "flats.raw", "projections.raw", "reference_row0.png", "volume.mha"});
  EXPECT_EQ(chosen(), inside({"projections.raw"}));
}

TEST_F(Series, NoPictureStandsInForAbsentViews) {
  add({"original_Projection0.png", "reference_z0mm.png"});
  EXPECT_TRUE(unreadable(folder, {"ambiguous"}));
}

TEST_F(Series, AGapIsAMissingImage) {
  const std::vector<std::pair<Names, std::size_t>> cases = {
      {numbered("p{}.raw", 1, 20), 9},
      {numbered("p{}.raw", 1, 4), 1},
      {numbered("t_{:04}.raw", 0, 80, 4), 3},
      {{"a0.0.raw", "a0.5.raw", "a1.0.raw", "a1.5.raw", "a2.0.raw"}, 2}};
  for (const auto& [names, gone] : cases) {
    add(names);
    fs::remove(folder / names[gone]);
    EXPECT_TRUE(unreadable(folder, {names[gone] + ": is missing"}, options));
    clear();
  }
}

TEST_F(Series, UnevenNumbersGetANote) {
  add({"a0.raw", "a7.raw", "a14.raw", "a22.raw", "a29.raw"});
  const auto stack = open_images(folder, options);
  EXPECT_EQ(stack->info().size[2], 5);
  ASSERT_EQ(stack->notes().size(), 1U);
  EXPECT_NE(stack->notes()[0].find("unevenly"), std::string::npos);
}

TEST_F(Series, TwoSeriesAreAmbiguousUntilAPatternChooses) {
  add(numbered("scan1_{}.raw", 0, 9));
  add(numbered("scan2_{}.raw", 0, 8));
  EXPECT_TRUE(unreadable(folder, {"ambiguous", "scan1_*.raw", "scan2_*.raw"}, options));
  EXPECT_EQ(chosen("scan2_?.RAW"), inside(numbered("scan2_{}.raw", 0, 8)));
  EXPECT_TRUE(unreadable(folder / "scan3*", {"scan3*", "no image"}, options));
}

TEST_F(Series, ARepeatedNumberIsRefused) {
  add({"p1.raw", "p2.raw", "p02.raw", "p3.raw"});
  EXPECT_TRUE(unreadable(folder, {"p2.raw", "p02.raw"}, options));
}

TEST_F(Series, ExcludedFilesLeaveNoGap) {
  add({"p1.raw", "p2.raw", "p3.raw", "p4.raw", "p900.raw"});
  options.exclude = {folder / "p3.raw", folder / "." / "p900.raw"};
  EXPECT_EQ(chosen(), inside({"p1.raw", "p2.raw", "p4.raw"}));
}

TEST_F(Series, FlatsAreAllTakenWhateverTheirNamesAndLengths) {
  put("flat_after.raw", bytes<float>({1}));
  put("flat_before.raw", bytes<float>({2, 3}));
  options.series = false;
  const auto stack = open_images(folder / "flat*", options);
  ASSERT_EQ(stack->info().size[2], 3);
  EXPECT_EQ(read_rows(*stack, 2, {0, 1}), Floats{3});
}

TEST_F(Series, AnOddImageIsNamedBesideTheFirst) {
  const auto image = [](int columns) {
    return fmt::format("DimSize = {} 1\nElementType = MET_UCHAR\nElementDataFile = LOCAL\n{}",
                       columns, std::string(columns, 'x'));
  };
  put("p1.mha", image(2));
  put("p2.mha", image(2));
  put("p3.mha", image(3));
  EXPECT_TRUE(unreadable(folder, {"p3.mha", "3 x 1", "p1.mha", "2 x 1"}));
}

TEST_F(Series, LargeImagesAreStillReadOnceTheJobHoldsTheMemory) {
  constexpr Index side = 4100;
  options.raw = {side, side, PixelType::uint8};
  for (const char* name : {"p1.raw", "p2.raw"}) fs::resize_file(put(name, "\7"), side * side);
  const auto stack = open_images(folder, options);

  rlimit plenty{};
  getrlimit(RLIMIT_AS, &plenty);
  rlimit scarce = plenty;
  std::ifstream("/proc/self/statm") >> scarce.rlim_cur;
  scarce.rlim_cur = scarce.rlim_cur * getpagesize() + (100 << 20);
  ASSERT_EQ(setrlimit(RLIMIT_AS, &scarce), 0);
  EXPECT_NO_THROW(EXPECT_EQ(read_rows(*stack, 1, {0, 1})[0], 7));
  EXPECT_TRUE(refused([&] { open_images(folder, options); }, {"p1.raw", "are free"}));
  setrlimit(RLIMIT_AS, &plenty);
}

}  // namespace
}  // namespace conebeam::image_test
