#include "motion/moving_model.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <functional>
#include <numeric>

#include "align/priors.hpp"

namespace conebeam::motion {
namespace {

/// The gradient of a volume at a voxel, in the world's frame. Its outermost voxels repeat.
Vec3 gradient_at(std::span<const float> volume, const Grid& grid, Size3 at) {
  const Size3 strides{1, grid.size[0], grid.slice_voxels()};
  const Index index = at[0] + at[1] * strides[1] + at[2] * strides[2];
  Vec3 gradient;
  for (int a = 0; a < 3; ++a) {
    const float before = volume[at[a] > 0 ? index - strides[a] : index];
    const float after = volume[at[a] + 1 < grid.size[a] ? index + strides[a] : index];
    gradient = gradient + (after - before) / (2 * grid.voxel[a]) * grid.axes[a];
  }
  return gradient;
}

}  // namespace

MovingModel::MovingModel(const alignment::ViewStack& views, Pivot pivot, const ShiftSearch& search)
    : views_(views),
      pivot_(pivot),
      fdk_options_(alignment::fdk_options_of(search)),
      room_(views.geometry, alignment::is_truncated(views)),
      moved_(views.geometry),
      projector_(moved_, room_.grid, alignment::projector_options_of(search)),
      volume_(room_.grid.voxels()),
      spare_volume_(volume_.size()),
      padded_(moved_.view_count() * room_.padded.pixels()),
      residuals_(views.pixels.size()) {
  const std::vector<float> across = alignment::edge_window(room_.measured.columns, 1);
  for (const float down : alignment::edge_window(room_.measured.rows, 1 + room_.unsure_rows)) {
    for (const float weight : across) window_.push_back(down * weight);
  }
}

Index MovingModel::bytes_for(const Geometry& geometry) {
  const alignment::ReprojectionPadding room(geometry, true);
  const Index views = geometry.view_count();
  return room.bytes(views) +
         Index{sizeof(float)} * (room.grid.voxels() + 6 * views * room.measured.pixels());
}

void MovingModel::clear() { std::ranges::fill(volume_, 0.0F); }

void MovingModel::find_residuals() {
  projector_.forward(volume_, residuals_);
  std::ranges::transform(views_.pixels, residuals_, residuals_.begin(), std::minus());
}

double MovingModel::refine(const Twists& twists) {
  moved_ = with_poses(views_.geometry, pivot_.poses_of(twists, Twist::Zero()));
  projector_ = projector_.with_geometry(moved_);
  find_residuals();
  const Index pixels = room_.measured.pixels();
  tbb::parallel_for(Index{0}, moved_.view_count(), [&](Index view) {
    room_.pad(std::span(residuals_).subspan(view * pixels, pixels),
              &padded_[view * room_.padded.pixels()]);
  });
  Fdk({room_.padded_geometry(moved_), array_source(padded_, room_.padded)}, room_.grid,
      fdk_options_)
      .run(spare_volume_);
  std::ranges::transform(volume_, spare_volume_, volume_.begin(), std::plus());
  alignment::keep_positive_discs(volume_, room_.grid.size[0]);

  find_residuals();
  keep_edges(residuals_);
  return std::inner_product(residuals_.begin(), residuals_.end(), residuals_.begin(), 0.0);
}

void MovingModel::keep_edges(std::span<float> images) const {
  const Detector size = room_.measured;
  tbb::parallel_for(Index{0}, moved_.view_count(), [&](Index view) {
    const std::span<float> image = images.subspan(view * size.pixels(), size.pixels());
    std::vector<float> once(image.size());
    std::vector<float> twice(image.size());
    alignment::resample(image, size, once, size, {});
    alignment::resample(once, size, twice, size, {});
    for (std::size_t k = 0; k < image.size(); ++k) image[k] = window_[k] * (image[k] - twice[k]);
  });
}

void MovingModel::linearise() {
  const Grid& grid = room_.grid;
  for (int part = 0; part < 6; ++part) {
    tbb::parallel_for(Index{0}, grid.size[2], [&](Index z) {
      float* out = &spare_volume_[z * grid.slice_voxels()];
      for (Index y = 0; y < grid.size[1]; ++y) {
        for (Index x = 0; x < grid.size[0]; ++x) {
          const Vec3 gradient = gradient_at(volume_, grid, {x, y, z});
          const Vec3 arm = grid.position({double(x), double(y), double(z)}) - pivot_.center;
          *out++ =
              -float(part < 3 ? gradient[part] : cross(arm, gradient)[part - 3] / pivot_.lever);
        }
      }
    });
    derivatives_[part].resize(residuals_.size());
    projector_.forward(spare_volume_, derivatives_[part]);
    keep_edges(derivatives_[part]);
  }
}

std::vector<NormalEquations> MovingModel::evidence() const {
  const Index pixels = room_.measured.pixels();
  std::vector<NormalEquations> all(moved_.view_count());
  tbb::parallel_for(Index{0}, moved_.view_count(), [&](Index view) {
    const auto image_in = [&](const std::vector<float>& images) {
      return Eigen::Map<const Eigen::VectorXf>(&images[view * pixels], pixels);
    };
    auto& [curvature, descent, along_rays] = all[view];
    for (int j = 0; j < 6; ++j) {
      descent[j] = image_in(derivatives_[j]).dot(image_in(residuals_));
      for (int k = 0; k <= j; ++k) {
        curvature(j, k) = curvature(k, j) =
            image_in(derivatives_[j]).dot(image_in(derivatives_[k]));
      }
    }
    const View& pose = moved_.views()[view];
    along_rays << to_eigen(unit(pose.parallel ? pose.source : pose.source - pivot_.center)), 0, 0,
        0;
  });
  return all;
}

}  // namespace conebeam::motion
