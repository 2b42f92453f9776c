#include "morphometry/thickness.hpp"

#include <tbb/parallel_for.h>

#include <bit>

#include "support/cancel.hpp"

namespace conebeam::morphometry {
namespace {

Index span_levels(Index width) { return std::bit_width(std::uint64_t(width)); }

/// A slice in which a run of any length is raised to some value in two steps. It is a sparse table
/// (Bender and Farach-Colton, 2000) used backwards: entry x of level j stands for the 2^j voxels
/// from x on, two such entries cover any run, and at the end the levels are pushed down to the
/// voxels.
class RunMaxima {
 public:
  RunMaxima(Index width, Index height) : width_(width), voxels_(width * height) {}

  void raise(Index y, Index begin, Index end, float value) {
    const Index level = span_levels(end - begin) - 1;
    while (std::ssize(levels_) <= level) levels_.emplace_back(voxels_);
    float* const row = &levels_[level][y * width_];
    for (const Index x : {begin, end - (Index{1} << level)}) row[x] = std::max(row[x], value);
  }

  std::vector<float> finish() && {
    for (Index level = std::ssize(levels_) - 1; level > 0; --level) {
      const Index half = Index{1} << (level - 1);
      const float* const upper = levels_[level].data();
      // No entry reaches past the end of its row, so the rows can be taken as one.
      for (float* const lower : {levels_[level - 1].data(), levels_[level - 1].data() + half}) {
        for (Index k = 0; k < voxels_ - half; ++k) lower[k] = std::max(lower[k], upper[k]);
      }
    }
    return levels_.empty() ? std::vector<float>(voxels_) : std::move(levels_.front());
  }

 private:
  Index width_;
  Index voxels_;
  std::vector<std::vector<float>> levels_;
};

/// The radius of the largest ball that holds each voxel of slice z.
std::vector<float> largest_radii(const MedialBalls& balls, Size3 size, Vec3 voxel, Index z) {
  // The indices within `reach` of a place. A conversion rounds towards 0, so 1 is added first.
  const auto around = [](float place, float reach, Index count) {
    const auto past = [&](float index) { return Index(std::clamp(index + 1, 0.0F, float(count))); };
    return Range{past(place - reach), past(place + reach)};
  };
  const auto height = float(double(z) * voxel.z);
  const auto per_column = float(1 / voxel.x);
  const auto per_row = float(1 / voxel.y);
  RunMaxima radii(size[0], size[1]);
  balls.for_each_near(height, [&](const std::vector<MedialBall>& group) {
    for (const MedialBall& ball : group) {
      const float disc = ball.reach * ball.reach - (height - ball.z) * (height - ball.z);
      if (disc <= 0) continue;
      const Range rows = around(ball.y * per_row, std::sqrt(disc) * per_row, size[1]);
      for (Index y = rows.begin; y < rows.end; ++y) {
        const float away = float(y) * float(voxel.y) - ball.y;
        const float chord = std::sqrt(std::max(disc - away * away, 0.0F));
        const Range run = around(ball.x * per_column, chord * per_column, size[0]);
        if (!run.empty()) radii.raise(y, run.begin, run.end, ball.radius);
      }
    }
  });
  return std::move(radii).finish();
}

struct ThicknessSums {
  double count = 0, sum = 0, squares = 0, greatest = 0;
};

}  // namespace

Index thickness_slices(Size3 size) { return span_levels(size[0]) + 6; }

void find_thickness(const FloatVolume& distances, const MedialBalls& balls, Vec3 voxel,
                    const std::optional<VolumeTarget>& map, Morphometry& result) {
  const Size3 size = distances.size();
  std::vector<ThicknessSums> slices(size[2]);
  tbb::parallel_for(Index{0}, size[2], [&](Index z) {
    check_cancelled();
    const std::vector<float> radii = largest_radii(balls, size, voxel, z);
    std::vector<float> slice = distances.slice(z);
    ThicknessSums sums;
    for (std::size_t k = 0; k < slice.size(); ++k) {
      if (slice[k] == 0) continue;
      const double thickness = slice[k] = 2 * std::max(slice[k], radii[k]);
      sums = {sums.count + 1, sums.sum + thickness, sums.squares + thickness * thickness,
              std::max(sums.greatest, thickness)};
    }
    slices[z] = sums;
    if (map) map->write(z, slice);
  });

  ThicknessSums all;
  for (const auto& [count, sum, squares, greatest] : slices) {
    all = {all.count + count, all.sum + sum, all.squares + squares,
           std::max(all.greatest, greatest)};
  }
  result.thickness = all.sum / all.count;
  result.thickness_deviation =
      std::sqrt(std::max(all.squares / all.count - std::pow(result.thickness, 2), 0.0));
  result.greatest_thickness = all.greatest;
}

}  // namespace conebeam::morphometry
