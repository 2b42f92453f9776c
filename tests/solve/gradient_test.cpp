// What learning needs: the transpose of FDK, and the projector's gradient by its matrices.

#include <gmock/gmock.h>

#include "conebeam/fdk_operator.hpp"
#include "device/reference/reference_queue.hpp"
#include "solve/scenes.hpp"

namespace conebeam::test {
namespace {

class Gradients : public Projecting {};

INSTANTIATE_TEST_SUITE_P(Each, Gradients,
                         testing::Values("reference", "cpu", "standin:0", "cuda:0"), kind_of);

struct GradientCase {
  std::string name;
  Geometry geometry;
  Grid grid{.size = {21, 18, 13}, .voxel = {1.4, 1.5, 1.3}, .center = {0.7, -1, 0.4}};
  FdkOptions options{};

  [[nodiscard]] Index pixels() const {
    return geometry.view_count() * geometry.detector().pixels();
  }
};

Geometry small_circle(const std::function<void(CircularOrbit&)>& change = [](auto&) {}) {
  CircularOrbit orbit{.angles = even_angles(36, 360, 7),
                      .detector = {35, 22},
                      .pixel = {1.5, 1.4},
                      .source_axis = 70,
                      .source_detector = 110};
  change(orbit);
  return Geometry::circular(orbit);
}

Geometry on_its_side(const Geometry& geometry) {
  std::vector<View> views = geometry.views();
  for (View& view : views) std::swap(view.column_step, view.row_step);
  return {{geometry.detector().rows, geometry.detector().columns}, std::move(views)};
}

std::vector<GradientCase> fdk_cases() {
  const Geometry rolled = small_circle([](auto& orbit) { orbit.axis_tilt = 17; });
  std::vector<GradientCase> cases{
      {"circle", small_circle()},
      {"short", small_circle([](auto& orbit) { orbit.angles = even_angles(30, -230, 20); })},
      {"offset", small_circle([](auto& orbit) { orbit.axis_column = 6.3; })},
      {"parallel", small_circle([](auto& orbit) { orbit.parallel = true; })},
      {"tilted", tilted(small_circle(), 6, -5)},
      {"turned", on_its_side(small_circle())},
      {"rolled", rolled},
      {"turned and rolled", on_its_side(rolled)},
      {"one slice", small_circle([](auto& orbit) { orbit.detector.rows = 1; }), {{20, 23, 1}}},
      {"fine voxels", small_circle(), {.size = {20, 21, 9}, .voxel = {0.3, 0.3, 0.2}}},
      {.name = "window",
       .geometry = small_circle(),
       .options = {.filter = Filter::hann, .cutoff = 0.7, .keep_outside = true}},
      {.name = "wide pixels",
       .geometry = small_circle([](auto& orbit) {
         orbit.detector = {3, 2};
         orbit.pixel = {150, 200};
       }),
       .options = {.prefiltered = true}},
      {"oblique grid", small_circle()}};
  for (Vec3& axis : cases.back().grid.axes) axis = rotated(axis, unit({1, 2, 3}), 50);
  return cases;
}

std::vector<float> transposed_fdk(const GradientCase& scene, const std::string& device,
                                  std::span<const float> volumes, Index batch = 1) {
  FdkOptions options = scene.options;
  options.device = device;
  std::vector<float> views(batch * scene.pixels(), std::nanf(""));
  FdkOperator(scene.geometry, scene.grid, options).adjoint(volumes, views, batch);
  return views;
}

TEST_P(Gradients, TheTransposeOfFdkPassesTheDotProductTest) {
  for (const GradientCase& scene : fdk_cases()) {
    SCOPED_TRACE(scene.name);
    const std::vector x = noise(scene.grid.voxels(), 1, -1);
    const std::vector y = noise(scene.pixels(), 2, -1);
    FdkOptions options = scene.options;
    options.device = "reference";
    options.corrections.truncation = false;
    const std::vector forward = fdk(y, scene.geometry, scene.grid, options).voxels;
    // An error of ε in each value would move the product by about ε times this.
    const double scale = std::sqrt(inner(forward, forward) * inner(x, x) / double(x.size()));
    ASSERT_GT(scale, 0);
    EXPECT_NEAR(inner(transposed_fdk(scene, GetParam(), x), y), inner(x, forward), 3e-5 * scale);
  }
}

TEST_P(Gradients, FdkAsAnOperatorIsFdkOfEachMember) {
  const std::vector cases = fdk_cases();
  const GradientCase& scene = *std::ranges::find(cases, "turned and rolled", &GradientCase::name);
  const FdkOperator F(scene.geometry, scene.grid,
                      {.precision = Precision::exact, .device = GetParam()});
  const std::vector y = noise(2 * scene.pixels(), 2);
  std::vector<float> x(2 * scene.grid.voxels());
  F.forward(y, x, 2);
  const Volume second = fdk(std::span(y).last(scene.pixels()), scene.geometry, scene.grid,
                            {.corrections = {.truncation = false}, .device = "reference"});
  EXPECT_LT(relative_error(std::span(x).last(x.size() / 2), second.voxels), 2e-3);
  const std::vector both = transposed_fdk(scene, GetParam(), x, 2);
  EXPECT_EQ(std::vector(both.begin() + scene.pixels(), both.end()),
            transposed_fdk(scene, GetParam(), std::span(x).last(x.size() / 2)));
}

std::vector<ProjectionMatrix> matrices_of(const Geometry& geometry, double scale) {
  std::vector<ProjectionMatrix> matrices;
  for (const View& view : geometry.views()) {
    const auto [column, row, depth] = view.matrix();
    matrices.push_back({scale * column, scale * row, scale * depth});
  }
  return matrices;
}

double& entry_of(ProjectionMatrix& matrix, int k) {
  LinearForm& form = k < 4 ? matrix.column : k < 8 ? matrix.row : matrix.depth;
  return *std::array{&form.gradient.x, &form.gradient.y, &form.gradient.z, &form.offset}[k % 4];
}

std::vector<float> entries_of(std::vector<ProjectionMatrix> matrices) {
  std::vector<float> entries;
  for (ProjectionMatrix& matrix : matrices) {
    for (int k = 0; k < 12; ++k) entries.push_back(float(entry_of(matrix, k)));
  }
  return entries;
}

std::vector<GradientCase> projector_cases() {
  const auto few = [](bool parallel, Index rows = 22) {
    return small_circle([=](auto& orbit) {
      orbit.angles = {7, 100, 161, 250};
      orbit.parallel = parallel;
      orbit.detector.rows = rows;
      orbit.pixel = {1.1, 1};
    });
  };
  const CircularOrbit steep{{10, 130, 250}, {30, 25}, {1, 1}, 70, 110};
  std::vector<GradientCase> cases{{"cone", tilted(few(false), 6, -5)},
                                  {"parallel", few(true)},
                                  {"along z", laminography(steep, 70)},
                                  {"level rays", few(true, 7), {{20, 23, 5}, {1.2, 1.2, 1}}},
                                  {"source inside", few(false), {{30, 30, 9}, {6, 6, 5}}},
                                  {"oblique grid", few(false)}};
  for (Vec3& axis : cases.back().grid.axes) axis = rotated(axis, unit({1, 2, 3}), 20);
  return cases;
}

TEST_P(Gradients, ThoseOfTheMatricesMatchFiniteDifferences) {
  for (const GradientCase& scene : projector_cases()) {
    SCOPED_TRACE(scene.name);
    const std::vector x = noise(scene.grid.voxels(), 1);
    const std::vector weights = noise(scene.pixels(), 2, -1);
    const std::vector matrices = matrices_of(scene.geometry, -0.3);
    const Geometry posed = posed_by(scene.geometry, scene.grid, matrices);
    std::vector gradient =
        Projector(posed, scene.grid, {.device = GetParam()}).matrix_gradient(x, weights);

    // The views are independent, so one entry of all the matrices changes at once. The sums stay
    // in double, which lets the step be so short that hardly a sample crosses into another cell.
    const auto losses = [&](int k, double step) {
      std::vector changed = matrices;
      for (ProjectionMatrix& matrix : changed) entry_of(matrix, k) += step;
      const Geometry moved = posed_by(scene.geometry, scene.grid, changed);
      std::vector<double> sums(matrices.size());
      for (Index ray = 0; ray < scene.pixels(); ++ray) {
        reference::walk_ray(
            {scene.grid, moved.detector(), moved.views()}, ray, [&](Index voxel, double length) {
              sums[ray / moved.detector().pixels()] += length * weights[ray] * x[voxel];
            });
      }
      return sums;
    };
    for (int k = 0; k < 12; ++k) {
      const double step =
          (k < 8 ? 2e-8 : 1e-9) * (k % 4 == 3 ? 15 : 1) * (scene.geometry.parallel() ? 0.05 : 1);
      const bool stays_zero = scene.geometry.parallel() && k >= 8 && k < 11;
      const std::vector above = losses(k, stays_zero ? 0 : step);
      const std::vector below = losses(k, stays_zero ? 0 : -step);
      double largest = 0;
      for (std::size_t view = 0; view < matrices.size(); ++view) {
        largest = std::max(largest, std::abs(above[view] - below[view]) / (2 * step));
      }
      // In float, a few samples round into the next cell, whose slope is another.
      const double tolerance = GetParam() == "reference" ? 3e-4 : 2e-2;
      for (std::size_t view = 0; view < matrices.size(); ++view) {
        EXPECT_NEAR(entry_of(gradient[view], k), (above[view] - below[view]) / (2 * step),
                    tolerance * largest)
            << "entry " << k << " of view " << view;
      }
    }
  }
}

TEST_P(Gradients, ASmallBudgetChangesNothing) {
  GradientCase scene{"",
                     small_circle([](auto& orbit) { orbit.angles = even_angles(24); }),
                     {.size = {64, 64, 96}, .voxel = {1, 1, 0.9}}};
  const std::vector x = noise(scene.grid.voxels(), 1);
  const std::vector weights = noise(scene.pixels(), 2, -1);
  const auto gradient = [&](Index budget) {
    const Projector A(scene.geometry, scene.grid, {.device = GetParam(), .device_memory = budget});
    return entries_of(A.matrix_gradient(x, weights));
  };
  EXPECT_LT(relative_error(gradient(1 << 20), gradient(0)), 1e-2);

  const std::vector whole = transposed_fdk(scene, GetParam(), x);
  EXPECT_EQ(transposed_fdk(scene, GetParam(), x), whole);
  scene.options.memory = scene.options.device_memory = 1 << 20;
  EXPECT_LT(relative_error(transposed_fdk(scene, GetParam(), x), whole), 1e-4);
}

TEST(GradientRefusals, NameTheirCause) {
  const auto refuses = [](const char* words) {
    return testing::ThrowsMessage<InputError>(testing::HasSubstr(words));
  };
  const GradientCase scene = fdk_cases().front();
  const auto make = [&](const Corrections& corrections) {
    return FdkOperator(scene.geometry, scene.grid, {.corrections = corrections, .device = "cpu"});
  };
  EXPECT_THAT([&] { make({.rings = true}); }, refuses("rings"));
  EXPECT_THAT([&] { make({.truncation = true}); }, refuses("truncation"));
  std::vector<float> views(scene.pixels());
  std::vector<float> volume(scene.grid.voxels());
  EXPECT_THAT([&] { make({}).adjoint(volume, views, 2); }, refuses("batch of 2"));
  views[views.size() / 2 + 400] = std::nanf("");
  EXPECT_THAT([&] { make({}).forward(views, volume); }, refuses("not finite"));

  const Projector fine(scene.geometry, {scene.grid.size, {0.4, 0.4, 0.4}}, {.device = "cpu"});
  EXPECT_THAT([&] { return fine.matrix_gradient(volume, views); }, refuses("finer than"));
  EXPECT_THAT([&] { return posed_by(scene.geometry, scene.grid, {}); }, refuses("0 matrices"));
}

}  // namespace
}  // namespace conebeam::test
