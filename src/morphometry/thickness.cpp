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
  RunMaxima(Index width, Index height, Index longest)
      : width_(width),
        height_(height),
        levels_(span_levels(std::min(longest, width))),
        stride_(width + padding),
        table_(height * levels_ * stride_),
        entries_(width + 1) {
    // An empty run goes to the padding, so that raise() needs no branch.
    entries_[0] = {int(width), 0};
    for (Index length = 1; length <= width; ++length) {
      const Index level = span_levels(length) - 1;
      entries_[length] = {int(level * stride_), int(length - (Index{1} << level))};
    }
  }

  /// Raises one run in each row from `first_row` on.
  void raise(Index first_row, std::span<const int> begins, std::span<const int> lengths,
             float value) {
    float* row = &table_[first_row * levels_ * stride_];
    for (std::size_t k = 0; k < begins.size(); ++k, row += levels_ * stride_) {
      const auto [level, second] = entries_[lengths[k]];
      float* const entry = row + level + begins[k];
      entry[0] = std::max(value, entry[0]);
      entry[second] = std::max(value, entry[second]);
    }
  }

  std::vector<float> finish() && {
    std::vector<float> slice(width_ * height_);
    for (Index y = 0; y < height_; ++y) {
      float* const row = &table_[y * levels_ * stride_];
      for (Index level = levels_ - 1; level > 0; --level) {
        const Index half = Index{1} << (level - 1);
        const float* const upper = row + level * stride_;
        for (float* const lower :
             {row + (level - 1) * stride_, row + (level - 1) * stride_ + half}) {
          for (Index x = 0; x < width_ - half; ++x) lower[x] = std::max(lower[x], upper[x]);
        }
      }
      std::copy_n(row, width_, &slice[y * width_]);
    }
    return slice;
  }

 private:
  /// It also keeps the rows of a disc from falling into the same few sets of the cache.
  static constexpr Index padding = 16;

  /// Where a run of some length has its first entry, from its own start, and its second, from the
  /// first.
  struct Entries {
    int level, second;
  };

  Index width_, height_, levels_, stride_;
  std::vector<float> table_;  ///< [y][level][x]
  std::vector<Entries> entries_;
};

/// The first whole index above a place, within 0 to `count`.
int index_past(float place, float count) { return int(std::min(std::max(place + 1, 0.0F), count)); }

/// The radius of the largest ball that holds each voxel of slice z.
std::vector<float> largest_radii(const MedialBalls& balls, Size3 size, Vec3 voxel, Index z) {
  const auto height = float(double(z) * voxel.z);
  const auto per_column = float(1 / voxel.x);
  const auto row_step = float(voxel.y);
  const auto columns = float(size[0]);
  const auto rows = float(size[1]);
  RunMaxima radii(size[0], size[1], Index(2 * balls.greatest_reach() * per_column) + 2);
  constexpr int lanes = 4;  // A whole number of vectors leaves the loop over rows no remainder.
  std::vector<int> begins(size[1] + lanes);
  std::vector<int> lengths(size[1] + lanes);
  balls.for_each_near(height, [&](const std::vector<MedialBall>& group) {
    for (const MedialBall ball : group) {
      const float disc = ball.reach * ball.reach - (height - ball.z) * (height - ball.z);
      if (disc <= 0) continue;
      const int first = index_past((ball.y - std::sqrt(disc)) / row_step, rows);
      const int count = index_past((ball.y + std::sqrt(disc)) / row_step, rows) - first;
      if (count == 0) continue;
      for (int k = 0; k < ((count + lanes - 1) & -lanes); ++k) {
        const float away = float(first + k) * row_step - ball.y;
        const float chord = std::sqrt(std::max(disc - away * away, 0.0F));
        const int begin = index_past((ball.x - chord) * per_column, columns);
        const int length = index_past((ball.x + chord) * per_column, columns) - begin;
        begins[k] = length > 0 ? begin : 0;
        lengths[k] = length;
      }
      radii.raise(first, std::span(begins).first(count), lengths, ball.radius);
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
