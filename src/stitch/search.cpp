#include "stitch/search.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <map>

#include "support/pieces.hpp"

namespace conebeam::stitching {
namespace {

constexpr Index cells_across = 32;
constexpr Index most_lateral = 5;  ///< The greatest shift along x and y, in cells.
constexpr Index lateral_shifts = (2 * most_lateral + 1) * (2 * most_lateral + 1);

/// The feature images of a block, for correlation. Each layer is a column of a matrix, with a
/// border of zeros, so that a lateral shift is one offset in memory. Each column has unit length,
/// so that the strong edges at a volume's dim end count no more than faint ones elsewhere.
struct Features {
  /// The detail within each layer, which shows where the block lies sideways.
  Eigen::MatrixXf detail;
  /// The detail's change along z. A tube that runs through both volumes does not swamp this
  /// feature.
  Eigen::MatrixXf change;
  /// That change, minus its mean on each ring about z. The dim ends hardly show in this feature,
  /// but neither does an object that is round about z.
  Eigen::MatrixXf irregular_change;

  explicit Features(const Block& block) {
    Block blurred = block;
    smooth_slices(blurred);
    const Index width = block.size[0];
    const Index height = block.size[1];
    const Index pitch = width + most_lateral;
    detail.setZero(pitch * (height + 2 * most_lateral + 2), block.size[2]);
    change = irregular_change = detail;
    const Index slice = block.slice_cells();
    const auto high_pass = [&](Index k) { return block.cells[k] - blurred.cells[k]; };
    for (Index z = 1; z + 1 < block.size[2]; ++z) {
      std::map<Index, std::vector<Index>> rings;
      for (Index k = 0; k < slice; ++k) {
        const Index cell = z * slice + k;
        const float step = high_pass(cell + slice) - high_pass(cell - slice);
        if (std::isnan(step + high_pass(cell))) continue;
        const Index x = k % width;
        const Index y = k / width;
        const Index at = (y + most_lateral + 1) * pitch + x;
        detail(at, z) = high_pass(cell);
        change(at, z) = step;
        const double diameter = std::hypot(2 * x + 1 - width, 2 * y + 1 - height);
        rings[Index(1.5 * diameter)].push_back(at);
      }
      for (const auto& [radius, cells] : rings) {
        float mean = 0;
        for (const Index at : cells) mean += change(at, z) / float(cells.size());
        for (const Index at : cells) irregular_change(at, z) = change(at, z) - mean;
      }
      for (Eigen::MatrixXf* feature : {&detail, &change, &irregular_change}) {
        feature->col(z).normalize();
      }
    }
  }
};

/// For each lateral shift, the mean squared correlation of some layers of a fixed feature with
/// those of a moving one that start at `from`. Negative correlations count as 0.
Eigen::ArrayXd correlations(const Eigen::MatrixXf& fixed, Range layers,
                            const Eigen::MatrixXf& moving, Index from, Index pitch) {
  const Index border = (most_lateral + 1) * pitch;
  const Index length = fixed.rows() - 2 * border;
  Eigen::ArrayXd sums = Eigen::ArrayXd::Zero(lateral_shifts);
  for (Index z = 0; z < layers.size(); ++z) {
    const auto still = moving.col(from + z).segment(border, length);
    for (Index k = 0; k < lateral_shifts; ++k) {
      const Index x = k % (2 * most_lateral + 1) - most_lateral;
      const Index y = k / (2 * most_lateral + 1) - most_lateral;
      const auto shifted = fixed.col(layers.begin + z).segment(border + y * pitch + x, length);
      sums[k] += std::pow(std::max(shifted.dot(still), 0.0F), 2);
    }
  }
  // A few layers can agree by chance, so they count for less.
  return sums / double(layers.size() + 2);
}

struct Trial {
  Pose pose = Pose::Zero();
  double score = 0;
};

/// The best lateral shift at each shift along z of up to `reach` voxels, in ascending order.
std::vector<Trial> try_shifts(const Pair& pair, double reach, Index cells_along,
                              const Lanes& lanes) {
  const Interval span = pair.span(Pose::Zero());
  const Range own = pair.fixed.slices();
  const auto widened = [&](double low, double high) {
    return Range{Index(std::floor(low - reach)), Index(std::ceil(high + reach))};
  };
  Box box = pair.shared(Pose::Zero());
  box[2] = overlap(own, widened(span.low, span.high));
  Box other = box;
  other[2] = overlap({Index(std::floor(span.low)), Index(std::ceil(span.high))},
                     widened(double(own.begin), double(own.end)));
  if (box[2].empty() || other[2].empty()) return {};
  const Size3 bin =
      pair.bin_for(box[2].size() > other[2].size() ? box : other, cells_across, cells_along);
  const Block fixed = std::move(read_blocks(pair.fixed, {box}, bin, lanes).front());

  // The moving volume is brought onto the same lattice, where its first layer is number `start`.
  const auto start =
      Index(std::floor((double(other[2].begin) - fixed.to_voxels(2, 3)) / double(bin[2])));
  Block moving{{fixed.size[0], fixed.size[1], other[2].size() / bin[2] + 2},
               fixed.to_voxels * Eigen::Translation3d(0, 0, double(start))};
  resample_block(read_blocks(pair.moving, {mapped_box(other, pair.stated.inverse(), pair.moving)},
                             matching_bin(bin, pair.stated), lanes)
                     .front(),
                 pair.stated, moving);
  if (fixed.cells.empty()) return {};

  const Features a(fixed);
  const Features b(moving);
  const Index most =
      std::min(Index(reach) / bin[2], fixed.size[2] + moving.size[2] + std::abs(start));
  std::vector<Trial> trials(2 * most + 1);
  tbb::parallel_for(-most, most + 1, [&](Index shift) {
    Trial& trial = trials[shift + most];
    trial.pose[2] = double(shift * bin[2]);
    // The outer layers of each block have no features.
    const Index first = start + shift;
    const Range slices = overlap({2, fixed.size[2] - 2}, {first + 3, first + moving.size[2] - 3});
    if (slices.empty()) return;
    const auto correlate = [&](Eigen::MatrixXf Features::* feature) {
      return correlations(a.*feature, slices, b.*feature, slices.begin - first,
                          fixed.size[0] + most_lateral);
    };
    const Eigen::ArrayXd lateral = correlate(&Features::detail);
    const Eigen::ArrayXd along =
        correlate(&Features::irregular_change) + 0.3 * correlate(&Features::change);
    Index best = 0;
    if ((lateral + along).maxCoeff(&best) <= 0) return;
    trial.score = along[best] + 0.02 * lateral[best];
    const Index x = best % (2 * most_lateral + 1) - most_lateral;
    const Index y = best / (2 * most_lateral + 1) - most_lateral;
    trial.pose.head<2>() << double(x * bin[0]), double(y * bin[1]);
  });
  return trials;
}

Guesses best_of(const std::vector<Trial>& trials) {
  constexpr std::size_t most_peaks = 3;
  std::vector<Trial> peaks;
  for (std::size_t k = 1; k + 1 < trials.size(); ++k) {
    const double score = trials[k].score;
    if (score > trials[k - 1].score && score >= trials[k + 1].score) peaks.push_back(trials[k]);
  }
  std::ranges::stable_sort(peaks, std::greater(), &Trial::score);
  Guesses guesses;
  for (std::size_t k = 0; k < std::min(peaks.size(), most_peaks); ++k) {
    guesses.peaks.push_back(peaks[k].pose);
  }
  if (!trials.empty()) guesses.at_stated_z = trials[trials.size() / 2].pose;
  return guesses;
}

}  // namespace

Guesses search_near(const Pair& pair, const Lanes& lanes) {
  const double reach = std::max(16.0, 0.25 * double(pair.shared(Pose::Zero())[2].size()));
  std::vector<Trial> trials = try_shifts(pair, reach, 64, lanes);
  // A periodic object, such as a screw, has several equal peaks, so the nearest is favoured.
  for (Trial& trial : trials) trial.score *= 1 - 0.15 * std::abs(trial.pose[2]) / reach;
  return best_of(trials);
}

Guesses search_everywhere(const Pair& pair, const Lanes& lanes) {
  const Range own = pair.fixed.slices();
  const Interval stated = pair.span(Pose::Zero());
  const double height = stated.high - stated.low;
  std::vector<Trial> trials = try_shifts(pair, height + double(own.size()), 128, lanes);
  // The top of one cone-beam volume has the same artefacts as the top of another, so the two would
  // match whatever they show. Poses that put such ends together are therefore excluded.
  for (Trial& trial : trials) {
    if (pair.end_separation(trial.pose) < 0.2) trial.score = 0;
  }
  return best_of(trials);
}

}  // namespace conebeam::stitching
