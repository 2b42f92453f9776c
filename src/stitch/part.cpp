#include "stitch/part.hpp"

#include <algorithm>
#include <mutex>
#include <numeric>

#include "conebeam/error.hpp"
#include "volume/operation.hpp"

namespace conebeam::stitching {
namespace {

constexpr float hounsfield_air = -1000;

Column united(Column a, Column b) { return {std::min(a.first, b.first), std::max(a.last, b.last)}; }

/// Finds the value beyond the field. It is 0 or -1000 unless the volume has been quantised. In that
/// case it shows in the corners, which are the first voxels to lie outside a field.
float find_fill(const VolumeSource& volume) {
  const auto [width, height, depth] = volume.grid().size;
  std::vector<float> slice(width * height);
  std::vector<float> corners;
  for (const Index z : {Index{0}, depth - 1}) {
    volume.read(z, slice);
    for (const Index at : {Index{0}, width - 1, width * (height - 1), width * height - 1}) {
      corners.push_back(slice[at]);
    }
  }
  volume.read(depth / 2, slice);
  const double mean = std::accumulate(slice.begin(), slice.end(), 0.0) / double(slice.size());
  const auto [least, greatest] = std::ranges::minmax(slice);
  for (const float value : corners) {
    if (std::ranges::count(corners, value) < 4) continue;
    // A stored integer that has been scaled back comes out near air, but not exactly on it.
    const float step = 1e-3F * (greatest - least);
    const bool near_air = std::min(std::abs(value), std::abs(value - hounsfield_air)) <= step;
    if (near_air || (value == std::trunc(value) && value < mean)) return value;
  }
  return least < hounsfield_air / 2 && greatest > hounsfield_air ? hounsfield_air : 0;
}

/// Raises some heights to the least concave function above them (Andrew, Inf. Process. Lett. 9,
/// 216, 1979). NaN stands for no height.
void raise_to_hull(std::vector<double>& heights) {
  const auto slope = [&](Index from, Index to) {
    return (heights[to] - heights[from]) / double(to - from);
  };
  std::vector<Index> hull;
  for (Index k = 0; k < std::ssize(heights); ++k) {
    if (std::isnan(heights[k])) continue;
    while (hull.size() > 1 && slope(hull.end()[-2], hull.back()) <= slope(hull.back(), k)) {
      hull.pop_back();
    }
    hull.push_back(k);
  }
  for (std::size_t corner = 1; corner < hull.size(); ++corner) {
    const Index from = hull[corner - 1];
    for (Index k = from + 1; k < hull[corner]; ++k) {
      heights[k] = heights[from] + slope(from, hull[corner]) * double(k - from);
    }
  }
}

/// Makes the field convex in the plane of one line of columns.
void make_convex(Column* line, Index count, Index stride) {
  std::vector<double> tops(count, outside);
  std::vector<double> negated_bottoms(count, outside);
  for (Index k = 0; k < count; ++k) {
    if (line[k * stride].empty()) continue;
    tops[k] = line[k * stride].last;
    negated_bottoms[k] = -line[k * stride].first;
  }
  raise_to_hull(tops);
  raise_to_hull(negated_bottoms);
  for (Index k = 0; k < count; ++k) {
    if (std::isnan(tops[k])) continue;
    const Column hull{std::uint16_t(std::ceil(-negated_bottoms[k])), std::uint16_t(tops[k])};
    if (!hull.empty()) line[k * stride] = hull;
  }
}

double voxels_in(const std::vector<Column>& columns) {
  double count = 0;
  for (const Column column : columns) count += column.empty() ? 0 : column.last - column.first + 1;
  return count;
}

}  // namespace

Part::Part(VolumeSource volume, const Lanes& lanes)
    : volume_(std::move(volume)), fill_(find_fill(volume_)) {
  find_columns(lanes);
  const Column all = std::accumulate(columns_.begin(), columns_.end(), Column{}, united);
  if (all.empty()) throw InputError(name() + " holds nothing but air");
  slices_ = {all.first, all.last + 1};
  close_hollows();
  measure_from_rim();
}

// Scanners pad a volume in Hounsfield units with -1024, -2048 and the like.
float Part::air() const { return std::max(fill_, hounsfield_air); }

void Part::read(Index z, std::span<float> slice) const {
  volume_.read(z, slice);
  const auto here = int(z);
  for (std::size_t k = 0; k < slice.size(); ++k) {
    // The loop has no branches, so that it is vectorised.
    const int margin = std::min(here - columns_[k].first, columns_[k].last - here);
    const float value = slice[k];
    slice[k] = margin < 0 ? outside : value;
  }
}

void Part::find_columns(const Lanes& lanes) {
  columns_.resize(grid().slice_voxels());
  range_ = {fill_, fill_};
  std::mutex mutex;
  lanes.run(grid().size[2], [&](const Lanes::Next& next) {
    std::vector<float> slice(columns_.size());
    std::vector<Column> columns(columns_.size());
    std::vector<float> lows(grid().size[0], fill_);
    std::vector<float> highs = lows;
    while (const auto z = next()) {
      volume_.read(*z, slice);
      const Column here{std::uint16_t(*z), std::uint16_t(*z)};
      int faults = 0;
      for (std::size_t row = 0; row < slice.size(); row += lows.size()) {
        for (std::size_t x = 0; x < lows.size(); ++x) {
          const float value = slice[row + x];
          faults += int(!std::isfinite(value));
          lows[x] = std::min(lows[x], value);
          highs[x] = std::max(highs[x], value);
          if (value != fill_) columns[row + x] = united(columns[row + x], here);
        }
      }
      if (faults > 0) refuse_non_finite(volume_);
    }
    const std::scoped_lock lock(mutex);
    std::ranges::transform(columns_, columns, columns_.begin(), united);
    range_ = {std::min<double>(range_.low, std::ranges::min(lows)),
              std::max<double>(range_.high, std::ranges::max(highs))};
  });
}

/// A volume that has been thresholded, or has no noise, holds exact air inside its field too. A
/// field is very nearly convex, so deep hollows must be such air, and they are added to the field.
void Part::close_hollows() {
  constexpr double least_growth = 1.05;
  const auto [width, height, depth] = grid().size;
  std::vector<Column> hull = columns_;
  for (Index y = 0; y < height; ++y) make_convex(&hull[y * width], width, 1);
  for (Index x = 0; x < width; ++x) make_convex(&hull[x], height, width);
  has_exact_air_ = voxels_in(hull) > least_growth * voxels_in(columns_);
  if (has_exact_air_) columns_ = std::move(hull);
}

/// Computes city-block distances in two sweeps (Rosenfeld and Pfaltz, J. ACM 13, 471, 1966).
void Part::measure_from_rim() {
  const Index width = grid().size[0];
  const Index height = grid().size[1];
  from_rim_.resize(columns_.size());
  std::ranges::transform(columns_, from_rim_.begin(), [](Column c) { return c.empty() ? 0 : 255; });
  const auto at = [&](Index x, Index y) -> int {
    return x < 0 || x >= width || y < 0 || y >= height ? 0 : from_rim_[y * width + x];
  };
  const auto relax = [&](Index x, Index y, Index step) {
    from_rim_[y * width + x] = std::min({at(x, y), at(x - step, y) + 1, at(x, y - step) + 1});
  };
  for (Index y = 0; y < height; ++y) {
    for (Index x = 0; x < width; ++x) relax(x, y, 1);
  }
  for (Index y = height - 1; y >= 0; --y) {
    for (Index x = width - 1; x >= 0; --x) relax(x, y, -1);
  }
}

}  // namespace conebeam::stitching
