// The Euclidean distance transform of Felzenszwalb and Huttenlocher (Theory Comput. 8, 415, 2012),
// to the points at which the surface crosses the lines between voxels. A squared distance is a sum
// over the axes, so it is found one axis at a time. The crossings along an axis lie between its
// voxels, and must therefore start with that axis. Each of the three families has its own passes,
// and the least result counts. The background is negative throughout.

#include "morphometry/distance.hpp"

#include <tbb/parallel_for.h>

#include "morphometry/level_set.hpp"
#include "support/cancel.hpp"

namespace conebeam::morphometry {
namespace {

constexpr float background = -1;

/// Calls `use` with the first index and the end of each run of material in a line.
void for_each_run(std::span<const float> line, const auto& use) {
  for (auto begin = std::ranges::find_if(line, is_material); begin != line.end();) {
    const auto end = std::find_if_not(begin, line.end(), is_material);
    use(begin - line.begin(), end - line.begin());
    begin = std::find_if(end, line.end(), is_material);
  }
}

/// The first pass, which turns a line of levels into squared distances to the crossings on it.
struct NearestCrossing {
  float step;

  void operator()(std::span<float> line) const {
    for_each_run(line, [&](Index begin, Index end) {
      const float low =
          begin > 0 ? float(begin) - crossing(line[begin], line[begin - 1]) : -INFINITY;
      const float high =
          end < std::ssize(line) ? float(end - 1) + crossing(line[end - 1], line[end]) : INFINITY;
      for (Index k = begin; k < end; ++k) {
        const float distance = step * std::min(float(k) - low, high - float(k));
        line[k] = distance * distance;
      }
    });
    std::ranges::replace_if(line, std::not_fn(is_material), background);
  }
};

/// A later pass: d(k) = min over i of d(i) + (step (k − i))², as the lower envelope of those
/// parabolas.
class LowerEnvelope {
 public:
  explicit LowerEnvelope(double step) : square_(step * step) {}

  void operator()(std::span<float> line) {
    for_each_run(line, [&](Index begin, Index end) {
      parabolas_.clear();
      for (Index k = begin; k < end; ++k) {
        if (line[k] < INFINITY) add(double(k), line[k]);
      }
      auto lowest = parabolas_.begin();
      for (Index k = begin; k < end && !parabolas_.empty(); ++k) {
        while (lowest + 1 != parabolas_.end() && lowest[1].start < double(k)) ++lowest;
        const double away = double(k) - lowest->apex;
        line[k] = float(lowest->height + square_ * away * away);
      }
    });
  }

 private:
  struct Parabola {
    double apex, height;
    double start;  ///< From here on, it lies below those before it.
  };

  void add(double apex, double height) {
    double start = -HUGE_VAL;
    for (; !parabolas_.empty(); parabolas_.pop_back()) {
      const Parabola& last = parabolas_.back();
      start = 0.5 * (apex + last.apex + (height - last.height) / (square_ * (apex - last.apex)));
      if (start > last.start) break;
    }
    parabolas_.push_back({apex, height, start});
  }

  double square_;
  std::vector<Parabola> parabolas_;
};

void along_rows(std::vector<float>& plane, Index width, auto pass) {
  for (Index at = 0; at < std::ssize(plane); at += width) pass(std::span(plane).subspan(at, width));
}

void along_columns(std::vector<float>& plane, Index width, auto pass) {
  constexpr Index together = 16;  // The columns in one cache line.
  const Index height = std::ssize(plane) / width;
  std::vector<float> columns(together * height);
  for (Index left = 0; left < width; left += together) {
    const Index count = std::min(together, width - left);
    for (Index y = 0; y < height; ++y) {
      for (Index k = 0; k < count; ++k) columns[k * height + y] = plane[y * width + left + k];
    }
    for (Index k = 0; k < count; ++k) pass(std::span(columns).subspan(k * height, height));
    for (Index y = 0; y < height; ++y) {
      for (Index k = 0; k < count; ++k) plane[y * width + left + k] = columns[k * height + y];
    }
  }
}

void keep_least(std::vector<float>& values, const std::vector<float>& others) {
  std::ranges::transform(values, others, values.begin(),
                         [](float a, float b) { return std::min(a, b); });
}

}  // namespace

void to_distances(FloatVolume& levels, FloatVolume& spare, Vec3 voxel) {
  const Index width = levels.size()[0];
  const auto for_each = [&](int axis, const auto& work) {
    tbb::parallel_for(Index{0}, levels.size()[axis], [&](Index k) {
      check_cancelled();
      work(k);
    });
  };
  for_each(1, [&](Index y) {
    std::vector<float> plane = levels.plane(y);
    along_columns(plane, width, NearestCrossing{float(voxel.z)});
    spare.set_plane(y, plane);
  });
  for_each(2, [&](Index z) {
    std::vector<float> from_z = spare.slice(z);
    along_rows(from_z, width, LowerEnvelope(voxel.x));
    along_columns(from_z, width, LowerEnvelope(voxel.y));
    spare.set_slice(z, from_z);

    std::vector<float> from_x = levels.slice(z);
    std::vector<float> from_y = from_x;
    along_rows(from_x, width, NearestCrossing{float(voxel.x)});
    along_columns(from_x, width, LowerEnvelope(voxel.y));
    along_columns(from_y, width, NearestCrossing{float(voxel.y)});
    along_rows(from_y, width, LowerEnvelope(voxel.x));
    keep_least(from_x, from_y);
    levels.set_slice(z, from_x);
  });
  for_each(1, [&](Index y) {
    std::vector<float> plane = levels.plane(y);
    along_columns(plane, width, LowerEnvelope(voxel.z));
    keep_least(plane, spare.plane(y));
    for (float& square : plane) square = std::sqrt(std::max(square, 0.0F));
    levels.set_plane(y, plane);
  });
}

}  // namespace conebeam::morphometry
