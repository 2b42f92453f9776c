#pragma once

#include <numeric>
#include <random>

#include "conebeam/projector.hpp"
#include "devices/every_device.hpp"

namespace conebeam::test {

/// Every device that has projectors of its own.
class Projecting : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam().starts_with("standin")) return;
    if (std::ranges::count(list_devices().devices, GetParam(), &DeviceInfo::name) == 0) {
      GTEST_SKIP() << "this machine has no " << GetParam();
    }
  }
};

inline std::string kind_of(const testing::TestParamInfo<std::string>& info) {
  return info.param.substr(0, info.param.find(':'));
}

inline std::vector<float> noise(Index count, unsigned seed, float low = 0) {
  std::mt19937 random(seed);
  std::uniform_real_distribution<float> any(low, 1);
  std::vector<float> values(count);
  for (float& value : values) value = any(random);
  return values;
}

inline double inner(std::span<const float> a, std::span<const float> b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0, std::plus(),
                            [](double x, double y) { return x * y; });
}

/// ‖a − b‖ / ‖b‖
inline double relative_error(std::span<const float> a, std::span<const float> b) {
  return difference(a, b).rms / std::sqrt(inner(b, b) / double(b.size()));
}

/// Each voxel is the mean of eight points within it.
inline std::vector<float> sampled(const Phantom& phantom, const Grid& grid) {
  std::vector<float> voxels(grid.voxels());
  for (Index k = 0; k < grid.voxels(); ++k) {
    const auto [z, within] = std::div(k, grid.slice_voxels());
    const auto [y, x] = std::div(within, grid.size[0]);
    for (int part = 0; part < 8; ++part) {
      const auto at = [&](Index whole, int bit) {
        return double(whole) + (part & bit ? 0.25 : -0.25);
      };
      voxels[k] += float(phantom.attenuation_at(grid.position({at(x, 1), at(y, 2), at(z, 4)})) / 8);
    }
  }
  return voxels;
}

/// The views rise evenly by `travel` mm in all.
inline Geometry helix(const CircularOrbit& circle, double travel) {
  std::vector<View> views = Geometry::circular(circle).views();
  for (std::size_t k = 0; k < views.size(); ++k) {
    const Vec3 rise{0, 0, travel * (double(k) / double(views.size() - 1) - 0.5)};
    if (!views[k].parallel) views[k].source = views[k].source + rise;
    views[k].first_pixel = views[k].first_pixel + rise;
  }
  return {circle.detector, std::move(views)};
}

/// The beam climbs through the sample at an angle.
inline Geometry laminography(const CircularOrbit& circle, double angle) {
  std::vector<View> views = Geometry::circular(circle).views();
  for (View& view : views) {
    const Vec3 about = unit(view.column_step);
    for (Vec3* v : {&view.source, &view.first_pixel, &view.row_step})
      *v = rotated(*v, about, angle);
  }
  return {circle.detector, std::move(views)};
}

}  // namespace conebeam::test
