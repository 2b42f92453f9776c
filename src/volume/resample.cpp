// Each output voxel is the mean of the input over a box about its centre, with the input taken as
// constant within each of its voxels. A box that is one input voxel wide gives linear
// interpolation. The mean is a sum over the input's slices, so these stream past a slab of the
// output.

#include "conebeam/resample.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <atomic>

#include "conebeam/error.hpp"
#include "device/array_checks.hpp"
#include "geometry/linear_algebra.hpp"
#include "support/cancel.hpp"
#include "support/host.hpp"
#include "support/pieces.hpp"
#include "volume/operation.hpp"

namespace conebeam {
namespace resampling {
namespace {

/// The input voxels under one side of a box, and the share that each has of it.
struct Window {
  Index first, last;
  double low, high;

  [[nodiscard]] float weight(Index k) const {
    if (first == last) return 1;
    return float((std::min(high, double(k) + 0.5) - std::max(low, double(k) - 0.5)) / (high - low));
  }
};

/// How the index along one axis of the input follows from an output voxel's three.
struct InputAxis {
  LinearForm index;
  double width = 0;  ///< Of the box, in input voxels.
  Index size = 0;

  [[nodiscard]] Window window(double at) const {
    const double low = std::max(at - 0.5 * width, -0.5);
    const double high = std::min(at + 0.5 * width, double(size) - 0.5);
    const auto first = Index(low + 0.5);  // NOLINT(bugprone-incorrect-roundings)
    return {first, std::max(first, Index(std::ceil(high - 0.5))), low, high};
  }
};

/// Headers round their numbers, so a map within a thousandth of a voxel of a whole one is made
/// whole.
std::array<InputAxis, 3> input_axes(const Grid& in, const Grid& out, bool labels) {
  const auto per_mm =
      dual_basis(in.voxel.x * in.axes[0], in.voxel.y * in.axes[1], in.voxel.z * in.axes[2]);
  const auto snapped = [](double value, Index times) {
    return std::abs(value - std::round(value)) * double(times) < 1e-3 ? std::round(value) : value;
  };
  std::array<InputAxis, 3> axes;
  for (int a = 0; a < 3; ++a) {
    const auto slope = [&](int b) {
      return snapped(out.voxel[b] * dot(per_mm[a], out.axes[b]), out.size[b]);
    };
    const Vec3 gradient{slope(0), slope(1), slope(2)};
    axes[a] = {{gradient, snapped(dot(per_mm[a], out.origin() - in.origin()), 1)},
               labels ? 0 : std::max(norm(gradient), 1.0),
               in.size[a]};
  }
  return axes;
}

class Resampler {
 public:
  Resampler(const VolumeSource& volume, const Grid& grid, const ResampleOptions& options)
      : volume_(volume),
        size_(grid.size),
        outside_(options.outside),
        axes_(input_axes(volume.grid(), grid, options.labels)) {}

  /// Whether the output's slices are parallel to the input's, so that each needs only a few of
  /// them.
  [[nodiscard]] bool keeps_slices() const {
    return axes_[2].index.gradient.x == 0 && axes_[2].index.gradient.y == 0;
  }

  /// Fills some slices of the output. Returns whether any of their voxels lies within the input.
  bool fill(Range slices, std::span<float> slab) const {
    std::ranges::fill(slab, outside_);
    std::vector<Range> within(slices.size() * size_[1]);
    Interval heights{HUGE_VAL, -HUGE_VAL};
    for (Index row = 0; row < std::ssize(within); ++row) {
      const auto [begin, end] = within[row] = columns_within(start_of(slices, row));
      if (begin >= end) continue;
      // A sum that starts at negative zero keeps its first term to the bit.
      std::ranges::fill(slab.subspan(row * size_[0] + begin, end - begin), -0.0F);
      for (const Index x : {begin, end - 1}) {
        const double height = axes_[2].index(start_of(slices, row) + Vec3{double(x), 0, 0});
        heights = {std::min(heights.low, height), std::max(heights.high, height)};
      }
    }
    if (heights.low > heights.high) return false;

    std::vector<float> slice(volume_.grid().slice_voxels());
    for (Index k = axes_[2].window(heights.low).first; k <= axes_[2].window(heights.high).last;
         ++k) {
      check_cancelled();
      volume_.read(k, slice);
      const double reach = 0.5 * axes_[2].width + 0.5;
      for (Index row = 0; row < std::ssize(within); ++row) {
        const Vec3 start = start_of(slices, row);
        const Range near = columns_between(axes_[2], start, {double(k) - reach, double(k) + reach});
        add_slice(k, slice, start, overlap(within[row], near), &slab[row * size_[0]]);
      }
    }
    return true;
  }

 private:
  [[nodiscard]] Vec3 start_of(Range slices, Index row) const {
    const auto [z, y] = std::div(row, size_[1]);
    return {0, double(y), double(slices.begin + z)};
  }

  /// The columns of an output row whose index along an input axis lies within a span.
  [[nodiscard]] Range columns_between(const InputAxis& axis, Vec3 start, Interval span) const {
    const double at = axis.index(start);
    const double slope = axis.index.gradient.x;
    if (slope == 0) return {0, at >= span.low && at <= span.high ? size_[0] : 0};
    const auto [from, to] = std::minmax({(span.low - at) / slope, (span.high - at) / slope});
    const auto column = [&](double x) { return Index(std::clamp(x, 0.0, double(size_[0]))); };
    return {column(std::ceil(from)), column(std::floor(to) + 1)};
  }

  [[nodiscard]] Range columns_within(Vec3 start) const {
    Range columns{0, size_[0]};
    for (const InputAxis& axis : axes_) {
      columns =
          overlap(columns, columns_between(axis, start, {-0.5, double(axis.size) - 0.5 - 1e-6}));
    }
    return columns;
  }

  /// Adds the share of input slice k to some columns of an output row.
  void add_slice(Index k, std::span<const float> slice, Vec3 start, Range columns,
                 float* row) const {
    if (columns.empty()) return;
    const Vec3 first{axes_[0].index(start), axes_[1].index(start), axes_[2].index(start)};
    const Vec3 step{axes_[0].index.gradient.x, axes_[1].index.gradient.x,
                    axes_[2].index.gradient.x};
    const auto windows_at = [&](Index x) {
      const Vec3 at = first + double(x) * step;
      return std::array{axes_[0].window(at.x), axes_[1].window(at.y), axes_[2].window(at.z)};
    };
    const auto is_single = [](const Window& window) { return window.first == window.last; };
    if (const auto windows = windows_at(columns.begin);
        step == Vec3{1, 0, 0} && first.x == std::round(first.x) && axes_[0].width <= 1 &&
        std::ranges::all_of(windows, is_single)) {
      if (windows[2].first != k) return;
      std::copy_n(&slice[windows[1].first * axes_[0].size + windows[0].first], columns.size(),
                  row + columns.begin);
      return;
    }
    for (Index x = columns.begin; x < columns.end; ++x) {
      const auto [across, down, deep] = windows_at(x);
      if (k < deep.first || k > deep.last) continue;
      for (Index j = down.first; j <= down.last; ++j) {
        const float weight = deep.weight(k) * down.weight(j);
        for (Index i = across.first; i <= across.last; ++i) {
          row[x] += weight * across.weight(i) * slice[j * axes_[0].size + i];
        }
      }
    }
  }

  const VolumeSource& volume_;
  Size3 size_;
  float outside_;
  std::array<InputAxis, 3> axes_;
};

}  // namespace
}  // namespace resampling

void resample(const VolumeSource& volume, const Grid& grid, const VolumeTarget& out,
              const ResampleOptions& options, const Processor& processor) {
  validate(grid);
  if (out.size()) require_size(*out.size(), grid);
  const VolumeOperation operation(processor, {{"resampling"}, {&volume}, {&out}, true});
  operation.require_host();
  const resampling::Resampler resampler(volume, grid, options);

  // Each thread holds a slice of the input, a slab of the output, and the two copies of a slice
  // that its sinks may make.
  const Index slice =
      grid.slice_voxels() * Index{sizeof(float)} + grid.size[1] * Index{sizeof(Range)};
  const Index fixed =
      volume.grid().slice_voxels() * Index{sizeof(float)} + volume.working_bytes + 2 * slice;
  const Index budget = operation.budgets().host_limit(fixed + slice);
  const Index threads =
      std::min<Index>(thread_count(operation.budgets().threads), budget / (fixed + slice));
  const Index depth = resampler.keeps_slices() ? 1
                                               : std::min((budget / threads - fixed) / slice,
                                                          divide_up(grid.size[2], threads));

  std::atomic<bool> overlaps = false;
  std::atomic<Index> done = 0;
  with_threads(int(threads), [&] {
    tbb::parallel_for(Index{0}, divide_up(grid.size[2], depth), [&](Index k) {
      const Range slices = piece_of({0, grid.size[2]}, depth, k);
      std::vector<float> slab(slices.size() * grid.slice_voxels());
      if (resampler.fill(slices, slab)) overlaps = true;
      for (Index z = 0; z < slices.size(); ++z) {
        out.write(slices.begin + z,
                  std::span(slab).subspan(z * grid.slice_voxels(), grid.slice_voxels()));
      }
      operation.report(double(done += slices.size()) / double(grid.size[2]));
    });
  });
  if (overlaps) return;
  operation.warn({"the new grid misses " + volume.name + ", so the result is empty",
                  "'conebeam info' shows where a volume lies, and 'conebeam register' aligns two",
                  Severity::doubt});
}

}  // namespace conebeam
