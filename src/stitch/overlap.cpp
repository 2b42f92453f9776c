#include "stitch/overlap.hpp"

namespace conebeam::stitching {
namespace {

/// The mean of the four cells that lie three steps from a cell along x and y, or the cell's own
/// value if none of them is inside both fields.
double mean_around(const Block& block, const Block& other, Index x, Index y, Index k) {
  constexpr Index far = 3;
  const Index width = block.size[0];
  double sum = 0;
  int count = 0;
  const auto add = [&](bool within, Index at) {
    if (!within || std::isnan(block.cells[at] + other.cells[at])) return;
    sum += block.cells[at];
    ++count;
  };
  add(x >= far, k - far);
  add(x + far < width, k + far);
  add(y >= far, k - far * width);
  add(y + far < block.size[1], k + far * width);
  return count > 0 ? sum / count : block.cells[k];
}

Eigen::Vector3d gradient_at(const Block& block, Index k) {
  const auto slope = [&](Index step) {
    return (block.cells[k + step] - block.cells[k - step]) / 2;
  };
  return {slope(1), slope(block.size[0]), slope(block.slice_cells())};
}

}  // namespace

Overlap::Overlap(const Pair& pair, const Pose& pose, std::vector<Box> boxes, const Size3& bin,
                 const Lanes& lanes)
    : pair_(pair), bin_(bin) {
  const auto widen = [&](const IndexMap& map, const Part& part) {
    constexpr Index margin = 4;
    for (Box& box : boxes) {
      for (int a = 0; a < 3; ++a) {
        box[a] = {box[a].begin - margin * bin[a], box[a].end + margin * bin[a]};
      }
      box = mapped_box(box, map, part);
    }
  };
  widen(IndexMap::Identity(), pair.fixed);
  fixed_ = read_blocks(pair.fixed, boxes, bin, lanes);
  widen(pair.map(pose).inverse(), pair.moving);
  moving_ = read_blocks(pair.moving, boxes, matching_bin(bin, pair.stated), lanes);
  for (const Block& block : fixed_) moved_.push_back({block.size, block.to_voxels});
  move_to(pose);
}

Index Overlap::zones() const {
  Index layers = 0;
  for (const Block& block : fixed_) layers += block.size[2];
  return layers * rings;
}

void Overlap::move_to(const Pose& pose) {
  for (std::size_t k = 0; k < moved_.size(); ++k) {
    resample_block(moving_[k], pair_.map(pose), moved_[k]);
  }
}

void Overlap::for_each(const std::function<void(const Sample&)>& visit) const {
  const Eigen::Vector3d middle = pair_.middle();
  const double rings_per_voxel = double(rings - 1) / pair_.radius();
  Index layers = 0;
  for (std::size_t block = 0; block < fixed_.size(); ++block) {
    const Block& a = fixed_[block];
    const Block& b = moved_[block];
    const auto [width, height, depth] = a.size;
    for (Index z = 1; z + 1 < depth; ++z) {
      for (Index y = 1; y + 1 < height; ++y) {
        for (Index x = 1; x + 1 < width; ++x) {
          const Index k = (z * height + y) * width + x;
          const Eigen::Vector3d slope_a = gradient_at(a, k);
          const Eigen::Vector3d slope_b = gradient_at(b, k);
          if (std::isnan(a.cells[k] + b.cells[k] + (slope_a + slope_b).sum())) continue;
          const Eigen::Vector3d voxel =
              a.to_voxels * Eigen::Vector3d(double(x), double(y), double(z));
          const auto ring = Index((voxel - middle).head<2>().norm() * rings_per_voxel);
          visit({voxel, (layers + z) * rings + std::min(ring, rings - 1), a.cells[k], b.cells[k],
                 slope_a, slope_b, mean_around(a, b, x, y, k), mean_around(b, a, x, y, k)});
        }
      }
    }
    layers += depth;
  }
}

}  // namespace conebeam::stitching
