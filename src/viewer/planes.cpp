#include "viewer/planes.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <mutex>

#include "conebeam/error.hpp"
#include "geometry/voxel_frame.hpp"
#include "scan/sources.hpp"
#include "support/host.hpp"
#include "support/pieces.hpp"
#include "views/flat_field.hpp"

namespace conebeam::viewer {
namespace {

/// Reads the slices of some images on as many threads as the memory allows.
class SliceReader {
 public:
  SliceReader(const Images& images, const ReadingLimits& limits)
      : source_(*images.source), layout_(source_.layout()), limits_(limits) {}

  /// The rows to read in one call.
  [[nodiscard]] Index band_rows() const {
    constexpr Index band_samples = Index{1} << 18;
    if (!layout_.reads_bands) return layout_.detector.rows;
    return std::max<Index>(band_samples / layout_.detector.columns, 1);
  }

  /// The longest gap between wanted rows that is quicker to read through than to skip.
  [[nodiscard]] Index gap_rows() const {
    constexpr Index gap_samples = Index{1} << 13;
    return layout_.reads_bands ? 1 + gap_samples / layout_.detector.columns : band_rows();
  }

  void for_each(Index count, const std::function<void(Index)>& work) const {
    const Index each =
        layout_.working_bytes + 2 * band_rows() * layout_.detector.columns * Index{sizeof(float)};
    with_threads(int(std::clamp<Index>(limits_.memory / each, 1, thread_count(limits_.threads))),
                 [&] { tbb::parallel_for(Index{0}, count, work); });
  }

  void read(Index image, Range rows, std::vector<float>& out) const {
    if (limits_.cancelled()) throw Cancelled();
    out.resize(rows.size() * layout_.detector.columns);
    read_floats(source_, image, rows, out);
  }

 private:
  const ProjectionSource& source_;
  SourceLayout layout_;
  const ReadingLimits& limits_;
};

/// A value that a plane takes from one slice.
struct Pick {
  int voxel;  ///< Its place in the slice.
  int pixel;  ///< Its place in the plane.
};

/// For each slice of `within`, returns the voxels that the plane needs, in their stored order.
std::vector<std::vector<Pick>> picks_for(const Grid& within, const Grid& grid, const Plane& plane) {
  const VoxelFrame frame(within);
  const auto [u, v] = axes_within(plane.axis);
  std::array<double, 3> corner{};
  corner.at(plane.axis) = double(plane.index);
  corner.at(u) = double(plane.first[0]);
  corner.at(v) = double(plane.first[1]);
  // Positions count from the outer corner of the first voxel, so rounding down finds the nearest.
  const auto [width, height, slices] = within.size;
  const Vec3 start = frame.point(grid.position({corner[0], corner[1], corner[2]})) +
                     0.5 * Vec3{double(width), double(height), double(slices)};
  const Vec3 across = frame.step(double(plane.step[0]) * grid.voxel[u] * grid.axes.at(u));
  const Vec3 down = frame.step(double(plane.step[1]) * grid.voxel[v] * grid.axes.at(v));

  std::vector<std::vector<Pick>> picks(slices);
  if (across.z == 0 && down.z == 0 && start.z >= 0 && start.z < double(slices)) {
    picks[Index(start.z)].reserve(plane.size[0] * plane.size[1]);
  }
  for (Index row = 0; row < plane.size[1]; ++row) {
    for (Index column = 0; column < plane.size[0]; ++column) {
      const Vec3 place = start + double(column) * across + double(row) * down;
      const auto inside = [](double at, Index size) { return at >= 0 && at < double(size); };
      if (!inside(place.x, width) || !inside(place.y, height) || !inside(place.z, slices)) continue;
      picks[Index(place.z)].push_back(
          {int(Index(place.y) * width + Index(place.x)), int(row * plane.size[0] + column)});
    }
  }
  for (std::vector<Pick>& of_slice : picks) {
    if (std::ranges::is_sorted(of_slice, {}, &Pick::voxel)) continue;
    std::ranges::sort(of_slice, {}, &Pick::voxel);
  }
  return picks;
}

/// p = −ln((I − dark) / (flat − dark)).
float line_integral_of(float intensity, const Exposure& exposure, Index view, Index pixel) {
  const float dark = value_of_pixel(exposure.dark, pixel);
  const float scale = exposure.view_scale.empty() ? 1 : exposure.view_scale[view];
  return -std::log((intensity - dark) / (scale * (value_of_pixel(exposure.flat, pixel) - dark)));
}

void raise_to(std::span<float> maxima, std::span<const float> values) {
  std::ranges::transform(maxima, values, maxima.begin(),
                         [](float most, float value) { return value > most ? value : most; });
}

}  // namespace

Images images_in_memory(const Grid& grid, std::vector<float> voxels) {
  struct Owner {
    std::vector<float> voxels;
    std::shared_ptr<const ProjectionSource> source;
  };
  const auto owner = std::make_shared<Owner>(Owner{std::move(voxels), nullptr});
  owner->source = array_source(owner->voxels, {grid.size[0], grid.size[1]});
  return {grid, {owner, owner->source.get()}};
}

Plane choose_plane(const Grid& grid, const PlaneQuery& query) {
  constexpr Index most_across = 2048;
  const auto index_at = [&](int axis, double mm) {
    const auto size = double(grid.size.at(axis));
    return Index(std::clamp(mm / grid.voxel[axis] + size / 2, 0.0, size - 1));
  };
  Plane plane{query.axis, index_at(query.axis, query.at)};
  for (const std::size_t k : {0, 1}) {
    const int axis = axes_within(query.axis).at(k);
    const double half = 0.5 * double(grid.size.at(axis)) * grid.voxel[axis];
    const double low = query.box ? query.box->at(2 * k) : -half;
    const double high = query.box ? std::max(query.box->at(2 * k + 1), low) : half;
    const Index first = index_at(axis, low);
    const Index last = index_at(axis, high);
    // Somewhat more voxels than pixels look better than half as many.
    const double per_pixel = (high - low) / grid.voxel[axis] / std::max(query.pixels.at(k), 1.0);
    const Index step = std::max(Index(std::min(per_pixel + 0.6, double(grid.size.at(axis)))),
                                divide_up(last - first + 1, most_across));
    // Start at a multiple of the step, so that the same voxels are shown as the box moves.
    // Otherwise the picture would shimmer.
    plane.first.at(k) = first / step * step;
    plane.step.at(k) = step;
    plane.size.at(k) = last / step - first / step + 1;
  }
  return plane;
}

std::vector<float> read_plane(const Images& images, Index phase, const Grid& grid,
                              const Plane& plane, const ReadingLimits& limits) {
  const std::vector<std::vector<Pick>> picks = picks_for(images.grid, grid, plane);
  const Index width = images.grid.size[0];
  const SliceReader reader(images, limits);
  std::vector<float> values(plane.size[0] * plane.size[1], NAN);
  reader.for_each(std::ssize(picks), [&](Index z) {
    std::vector<float> samples;
    for (auto pick = picks[z].begin(); pick != picks[z].end();) {
      Range rows{pick->voxel / width, pick->voxel / width + 1};
      const Index limit = rows.begin + reader.band_rows();
      const Index gap = reader.gap_rows();
      auto end = pick;
      for (; end != picks[z].end() && end->voxel < std::min(rows.end + gap, limit) * width; ++end) {
        if (end->voxel >= rows.end * width) rows.end = end->voxel / width + 1;
      }
      reader.read(phase * images.grid.size[2] + z, rows, samples);
      for (; pick != end; ++pick) {
        const float sample = samples[pick->voxel - rows.begin * width];
        values[pick->pixel] =
            images.exposure ? line_integral_of(sample, *images.exposure, z, pick->voxel) : sample;
      }
    }
  });
  return values;
}

std::array<Images, 3> project_maxima(const Images& images, const ReadingLimits& limits,
                                     const std::function<void(double)>& on_progress) {
  const Size3 size = images.grid.size;
  const Index width = size[0];
  const Index count = size[2] * images.phases;
  std::array<std::vector<float>, 3> maxima;
  for (int a = 0; a < 3; ++a) {
    maxima.at(a).assign(images.grid.voxels() / size.at(a) * images.phases, -INFINITY);
  }
  const SliceReader reader(images, limits);
  std::mutex z_maxima_mutex;  // All slices update the same maxima along z.
  std::atomic<Index> done = 0;
  reader.for_each(count, [&](Index image) {
    std::vector<float> samples;
    for_each_piece({0, size[1]}, reader.band_rows(), [&](Range rows) {
      reader.read(image, rows, samples);
      for (Index y = rows.begin; y < rows.end; ++y) {
        const auto row = std::span(samples).subspan((y - rows.begin) * width, width);
        float& most = maxima[0][image * size[1] + y];
        for (const float value : row) most = value > most ? value : most;
        raise_to(std::span(maxima[1]).subspan(image * width, width), row);
      }
      const Index first = (image / size[2] * size[1] + rows.begin) * width;
      const std::scoped_lock lock(z_maxima_mutex);
      raise_to(std::span(maxima[2]).subspan(first, samples.size()), samples);
    });
    on_progress(double(++done) / double(count));
  });

  std::array<Images, 3> projections;
  for (int a = 0; a < 3; ++a) {
    Grid grid = images.grid;
    const auto stretch = [&](int b) { return grid.voxel[b] * double(b == a ? size.at(a) : 1); };
    grid.voxel = {stretch(0), stretch(1), stretch(2)};
    grid.size.at(a) = 1;
    projections.at(a) = images_in_memory(grid, std::move(maxima.at(a)));
    projections.at(a).phases = images.phases;
  }
  return projections;
}

}  // namespace conebeam::viewer
