#include "stitch/block.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace conebeam::stitching {
namespace {

void smooth_line(float* cells, Index count, Index stride, BeyondField beyond,
                 std::vector<float>& line) {
  constexpr std::array<float, 5> binomial{1, 4, 6, 4, 1};
  line.assign(count + 4, outside);
  for (Index k = 0; k < count; ++k) line[k + 2] = cells[k * stride];
  for (Index k = 0; k < count; ++k) {
    float sum = 0;
    float weights = 0;
    for (int tap = 0; tap < 5; ++tap) {
      if (std::isnan(line[k + tap])) continue;
      sum += binomial[tap] * line[k + tap];
      weights += binomial[tap];
    }
    if (beyond == BeyondField::air && weights > 0) {
      cells[k * stride] = sum / 16;
    } else if (!std::isnan(line[k + 2])) {
      cells[k * stride] = sum / weights;
    }
  }
}

/// Smooths along z with the weights 1 2 1. The kernel is short because overlaps can be thin. The
/// cells at the field's ends are dropped, since a one-sided mean would shift them.
void smooth_across_slices(Block& block) {
  const Index slice = block.slice_cells();
  std::vector<float> below(slice, outside);
  for (Index k = 0; k < std::ssize(block.cells); ++k) {
    const float here = block.cells[k];
    const float above = k + slice < std::ssize(block.cells) ? block.cells[k + slice] : outside;
    block.cells[k] = (std::exchange(below[k % slice], here) + 2 * here + above) / 4;
  }
}

/// Adds the voxels of one slice to a layer of cells.
void add_to_cells(std::span<const float> slice, Index width, const Box& box, const Size3& bin,
                  Index layer, Block& block) {
  for (Index y = 0; y < block.size[1] * bin[1]; ++y) {
    const float* voxel = &slice[(box[1].begin + y) * width + box[0].begin];
    float* cells = &block.cells[(layer * block.size[1] + y / bin[1]) * block.size[0]];
    for (Index x = 0; x < block.size[0]; ++x, voxel += bin[0]) {
      cells[x] += std::reduce(voxel, voxel + bin[0]);
    }
  }
}

}  // namespace

Box mapped_box(const Box& box, const IndexMap& map, const Part& part) {
  Eigen::AlignedBox3d bounds;
  for (int corner = 0; corner < 8; ++corner) {
    Eigen::Vector3d point;
    for (int a = 0; a < 3; ++a) {
      point[a] = double((corner >> a & 1) != 0 ? box[a].end : box[a].begin) - 0.5;
    }
    bounds.extend(map * point);
  }
  const Box whole{{{0, part.grid().size[0]}, {0, part.grid().size[1]}, part.slices()}};
  Box result;
  for (int a = 0; a < 3; ++a) {
    const auto edge = [&](double position) {
      return std::lround(std::clamp(position + 0.5, double(whole[a].begin), double(whole[a].end)));
    };
    result[a] = {edge(bounds.min()[a]), edge(bounds.max()[a])};
  }
  return result;
}

Size3 matching_bin(const Size3& bin, const IndexMap& map) {
  const Eigen::Array3d cell{double(bin[0]), double(bin[1]), double(bin[2])};
  Size3 result;
  for (int a = 0; a < 3; ++a) {
    const double voxels = 1 / (map.linear().col(a).array() / cell).matrix().norm();
    // The bin is mostly rounded up, so that there are not many more cells than in the other volume.
    result[a] = std::max<Index>(Index(voxels + 0.85), 1);
  }
  return result;
}

std::vector<Block> read_blocks(const Part& part, const std::vector<Box>& boxes, const Size3& bin,
                               const Lanes& lanes) {
  // The cells of all blocks lie in the same layers, so that only one lane writes to each layer.
  const Index base = part.slices().begin;
  std::vector<Block> blocks;
  std::vector<Range> layers;
  for (const Box& box : boxes) {
    layers.push_back({(box[2].begin - base) / bin[2], (box[2].end - base) / bin[2]});
    Block& block = blocks.emplace_back();
    block.size = {box[0].size() / bin[0], box[1].size() / bin[1], layers.back().size()};
    block.cells.resize(block.slice_cells() * block.size[2]);
    const Size3 first{box[0].begin, box[1].begin, base + layers.back().begin * bin[2]};
    for (int a = 0; a < 3; ++a) {
      block.to_voxels(a, a) = double(bin[a]);
      block.to_voxels(a, 3) = double(first[a]) + 0.5 * double(bin[a] - 1);
    }
  }
  lanes.run(part.slices().size() / bin[2], [&](const Lanes::Next& next) {
    std::vector<float> slice(part.grid().slice_voxels());
    while (const auto layer = next()) {
      const auto holds = [&](Range range) { return *layer >= range.begin && *layer < range.end; };
      if (std::ranges::none_of(layers, holds)) continue;
      for (Index z = 0; z < bin[2]; ++z) {
        part.read(base + *layer * bin[2] + z, slice);
        for (std::size_t k = 0; k < blocks.size(); ++k) {
          if (!holds(layers[k]) || blocks[k].cells.empty()) continue;
          add_to_cells(slice, part.grid().size[0], boxes[k], bin, *layer - layers[k].begin,
                       blocks[k]);
        }
      }
    }
  });
  const auto voxels = float(bin[0] * bin[1] * bin[2]);
  for (Block& block : blocks) {
    for (float& cell : block.cells) cell = cell / voxels - part.air();
    smooth_slices(block, part.has_exact_air() ? BeyondField::air : BeyondField::unknown);
    smooth_across_slices(block);
  }
  return blocks;
}

void resample_block(const Block& source, const IndexMap& map, Block& target) {
  target.cells.assign(target.slice_cells() * target.size[2], outside);
  if (source.cells.empty() || target.cells.empty()) return;
  const IndexMap to_source = (map * source.to_voxels).inverse() * target.to_voxels;
  const Index count = source.slice_cells();
  const Slices slices{source.size,
                      [&](Index z) { return std::span(source.cells).subspan(z * count, count); }};
  std::vector<float> scratch(count);
  for (Index z = 0; z < target.size[2]; ++z) {
    resample(slices, to_source, NearBoundary::nothing, z, target.size[0],
             std::span(target.cells).subspan(z * target.slice_cells(), target.slice_cells()),
             scratch);
  }
}

void smooth_slices(Block& block, BeyondField beyond) {
  if (block.cells.empty()) return;
  const auto [width, height, depth] = block.size;
  std::vector<float> line;
  for (Index z = 0; z < depth; ++z) {
    float* slice = &block.cells[z * width * height];
    for (Index y = 0; y < height; ++y) smooth_line(slice + y * width, width, 1, beyond, line);
    for (Index x = 0; x < width; ++x) smooth_line(slice + x, height, width, beyond, line);
  }
}

}  // namespace conebeam::stitching
