#include "morphometry/medial_balls.hpp"

#include <tbb/parallel_for.h>

#include <bit>

#include "support/cancel.hpp"
#include "support/pieces.hpp"

namespace conebeam::morphometry {
namespace {

/// Balls are sorted into octaves of their radius in voxels, up to the largest that a volume can
/// hold.
constexpr Index octaves = 20;

/// Off the medial axis, the distance rises with slope 1 in some direction. The nearest of the 26
/// directions to a voxel's neighbours has a cosine of at least 0.886 with it.
constexpr float least_slope = 0.88F;

/// Three neighbouring slices of distances. Those beyond the volume are empty.
struct Neighbourhood {
  std::array<std::vector<float>, 3> slices;
  Size3 size;
  Vec3 voxel;

  /// A row of the slice `dz` from the middle one, or null if it is beyond the volume.
  [[nodiscard]] const float* row(Index y, int dz) const {
    const auto& slice = slices[dz + 1];
    return slice.empty() || y < 0 || y >= size[1] ? nullptr : &slice[y * size[0]];
  }

  /// For each voxel of a row, the greatest radius that a ball there could have and still lie within
  /// the ball of one of its neighbours.
  [[nodiscard]] std::vector<float> contained_radii(Index y) const {
    std::vector<float> radii(size[0]);
    for (int k = 0; k < 27; ++k) {
      const int dx = k % 3 - 1, dy = k / 3 % 3 - 1, dz = k / 9 - 1;
      const float* const others = row(y + dy, dz);
      if (k == 13 || others == nullptr) continue;
      const float rise = least_slope * float(norm({dx * voxel.x, dy * voxel.y, dz * voxel.z}));
      for (Index x = Index{dx < 0}; x < size[0] - Index{dx > 0}; ++x)
        radii[x] = std::max(radii[x], others[x + dx] - rise);
    }
    return radii;
  }

  /// The ball at a voxel, moved to the ridge of the distances between it and a neighbour. The ridge
  /// is where two lines of equal and opposite slope meet, which is exact for a flat wall.
  [[nodiscard]] MedialBall ball_at(Index x, Index y, Index z) const {
    const float own = row(y, 0)[x];
    const auto at = [&](const float* values, Index k) {
      return values != nullptr && k >= 0 && k < size[0] ? values[k] : INFINITY;
    };
    const std::array<std::array<float, 2>, 3> neighbours{
        {{at(row(y, 0), x - 1), at(row(y, 0), x + 1)},
         {at(row(y - 1, 0), x), at(row(y + 1, 0), x)},
         {at(row(y, -1), x), at(row(y, 1), x)}}};
    std::array<float, 3> shift{};
    float gain = 0;
    for (int axis = 0; axis < 3; ++axis) {
      // The background has no distances, so the fall towards it is taken to be the steepest.
      const auto fall = [&](float other) { return other > 0 ? own - other : float(voxel[axis]); };
      const float before = fall(neighbours[axis][0]);
      const float after = fall(neighbours[axis][1]);
      if (before < 0 || after < 0 || 0.5F * std::abs(before - after) <= gain) continue;
      gain = 0.5F * std::abs(before - after);
      shift = {};
      shift[axis] = 0.5F * (before - after) / std::max(before, after);
    }
    return {float((double(x) + shift[0]) * voxel.x), float((double(y) + shift[1]) * voxel.y),
            float((double(z) + shift[2]) * voxel.z), own + gain, 0};
  }

  [[nodiscard]] std::vector<MedialBall> balls_in_row(Index y, Index z) const {
    const float* const own = row(y, 0);
    std::vector<MedialBall> balls;
    if (std::all_of(own, own + size[0], [](float distance) { return distance == 0; })) return balls;
    const std::vector<float> contained = contained_radii(y);
    for (Index x = 0; x < size[0]; ++x) {
      if (own[x] > contained[x]) balls.push_back(ball_at(x, y, z));
    }
    return balls;
  }
};

/// The balls of one octave. Of those in each cell, whose side is a quarter of the octave's least
/// radius, it keeps the largest. Then the work of drawing a wall does not grow with its thickness.
class Octave {
 public:
  Octave(Index octave, Size3 size, Vec3 voxel) : voxel_(voxel) {
    const auto [finest, coarsest] = std::minmax({voxel.x, voxel.y, voxel.z});
    const double side = std::ldexp(finest, int(octave) - 1) / 4;
    for (int a = 0; a < 3; ++a) cell_[a] = std::max<Index>(Index(side / voxel[a]), 1);
    margin_ = float(0.5 * coarsest);
    if (cell_ == Size3{1, 1, 1}) return;
    margin_ += float(side / 8);
    across_ = divide_up(size[0], cell_[0]);
    balls_.resize(across_ * divide_up(size[1], cell_[1]));
  }

  void add(MedialBall ball) {
    ball.reach = ball.radius + margin_;
    if (across_ == 0) return balls_.push_back(ball);
    const auto cell = [&](float place, int a) { return Index(place / voxel_[a]) / cell_[a]; };
    MedialBall& kept = balls_[cell(ball.y, 1) * across_ + cell(ball.x, 0)];
    if (ball.radius > kept.radius) kept = ball;
  }

  [[nodiscard]] bool ends_at(Index z) const { return (z + 1) % cell_[2] == 0; }

  /// Hands over the balls of one layer of cells, and starts the next.
  std::vector<MedialBall> take() {
    std::vector<MedialBall> taken =
        std::exchange(balls_, std::vector<MedialBall>(across_ > 0 ? balls_.size() : 0));
    std::erase_if(taken, [](const MedialBall& ball) { return ball.radius == 0; });
    return taken;
  }

 private:
  Vec3 voxel_;
  Size3 cell_{};  ///< In voxels.
  float margin_ = 0;
  Index across_ = 0;  ///< The cells in a row, or 0 if this octave is not thinned.
  std::vector<MedialBall> balls_;
};

}  // namespace

MedialBalls::MedialBalls(const FloatVolume& distances, Vec3 voxel,
                         const std::filesystem::path& scratch)
    : records_(distances.size()[2] * octaves, scratch) {
  const Size3 size = distances.size();
  const double finest = std::min({voxel.x, voxel.y, voxel.z});
  std::vector<Octave> sorted;
  sorted.reserve(octaves);
  for (Index octave = 0; octave < octaves; ++octave) sorted.emplace_back(octave, size, voxel);
  Neighbourhood near{{{{}, {}, distances.slice(0)}}, size, voxel};
  std::vector<std::vector<MedialBall>> rows(size[1]);
  for (Index z = 0; z < size[2]; ++z) {
    check_cancelled();
    const bool is_last = z + 1 == size[2];
    std::ranges::rotate(near.slices, near.slices.begin() + 1);
    near.slices[2] = is_last ? std::vector<float>() : distances.slice(z + 1);
    tbb::parallel_for(Index{0}, size[1], [&](Index y) { rows[y] = near.balls_in_row(y, z); });
    for (const auto& row : rows) {
      for (const MedialBall& ball : row) {
        const auto voxels =
            std::uint32_t(std::min(ball.radius / finest, double(1 << (octaves - 2))));
        sorted[std::bit_width(voxels)].add(ball);
      }
    }
    for (Index octave = 0; octave < octaves; ++octave) {
      if (!is_last && !sorted[octave].ends_at(z)) continue;
      const std::vector<MedialBall> balls = sorted[octave].take();
      if (balls.empty()) continue;
      Group& group = groups_.emplace_back(Group{z * octaves + octave, INFINITY, -INFINITY});
      for (const MedialBall& ball : balls) {
        group.low = std::min(group.low, ball.z - ball.reach);
        group.high = std::max(group.high, ball.z + ball.reach);
        greatest_reach_ = std::max(greatest_reach_, ball.reach);
      }
      records_.put(group.record, balls);
    }
  }
}

void MedialBalls::for_each_near(
    double height, const std::function<void(const std::vector<MedialBall>&)>& use) const {
  for (const Group& group : groups_) {
    if (height >= group.low && height <= group.high) use(records_.get<MedialBall>(group.record));
  }
}

}  // namespace conebeam::morphometry
