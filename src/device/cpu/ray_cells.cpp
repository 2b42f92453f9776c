#include "device/cpu/ray_cells.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace conebeam::cpu {
namespace {

/// A group has at most this many rays of each pass, so that there are enough groups for many
/// threads.
constexpr Index group_rays = 256;

/// Cells are transposed to and from [slice][column] for this many columns at a time.
constexpr Index transposed_columns = 80;
using TransposedCells =
    std::array<std::array<float, transposed_columns>, PlanarKernels::widest_of_all>;

}  // namespace

RayCells::RayCells(const PlanarKernels& kernels, const PlanarProjection& planar, Index most_passes,
                   Index columns, Index widest)
    : kernels_(kernels),
      planar_(planar),
      columns_(columns),
      places_(most_passes * columns_),
      slopes_(places_.size()),
      lengths_(places_.size()),
      cells_(allocate_floats(most_passes * columns_ * widest)) {}

Index RayCells::bytes(Index passes, Index columns, Index widest) {
  // A vector that grows may have room for twice its elements.
  const Index tables = 2 * Index{sizeof(TracedPass) + sizeof(PlanarRays) + sizeof(Range)};
  return passes * (columns * (widest + 3) * Index{sizeof(float)} +
                   divide_up(columns, group_rays) * tables) +
         page_bytes;
}

void RayCells::trace(std::span<const RayPass> passes) {
  passes_.resize(passes.size());
  tbb::parallel_for(Index{0}, Index(passes.size()), [&](Index index) {
    const RayPass& pass = passes[index];
    const auto centred = [&](Index column) {
      return first_coordinate(planar_.part.detector.columns) + float(column);
    };
    Range own = pass.columns;
    while (!own.empty() && !pass.owns(centred(own.begin), 0)) ++own.begin;
    while (!own.empty() && !pass.owns(centred(own.end - 1), 0)) --own.end;

    float* places = &places_[index * columns_];
    float* slopes = &slopes_[index * columns_];
    for (Index k = 0; k < own.size(); ++k) {
      const float u = centred(own.begin + k);
      const float along = pass.along(u, 0);
      places[k] = pass.offsets[0](u, 0) / along;
      slopes[k] = pass.slopes[0](u, 0) / along;
      lengths_[index * columns_ + k] = pass.length(u, 0) / along;
    }
    // Rays do not cross ahead of the source, so any plane there shows their order.
    const float plane = first_coordinate(planar_.part.grid.size[pass.axis]) +
                        0.5F * float(pass.planes.begin + pass.planes.end - 1);
    const auto place = [&](Index k) { return places[k] + plane * slopes[k]; };
    const bool reversed = !own.empty() && place(own.size() - 1) < place(0);
    if (reversed) {
      std::reverse(places, places + own.size());
      std::reverse(slopes, slopes + own.size());
    }
    passes_[index] = {pass.view, pass.planes, own, reversed};
  });
}

void RayCells::start(Range slices) {
  slices_ = slices;
  width_ = round_up(slices.size(), kernels_.lanes);
  runs_.clear();
  groups_.clear();
  for_each_piece({0, std::ssize(passes_)}, planar_group_passes, [&](Range some) {
    for_each_piece({0, columns_}, group_rays, [&](Range wanted) {
      const Index first_run = std::ssize(runs_);
      for (Index pass = some.begin; pass < some.end; ++pass) {
        const Range rays = overlap(wanted, {0, passes_[pass].columns.size()});
        if (rays.empty()) continue;
        const Index first = pass * columns_ + rays.begin;
        runs_.push_back({&places_[first], &slopes_[first], &cells_[first * width_], rays.size(),
                         passes_[pass].planes});
      }
      if (std::ssize(runs_) > first_run) groups_.push_back({first_run, std::ssize(runs_)});
    });
  });
}

void RayCells::clear(Range slices) {
  start(slices);
  tbb::parallel_for(Index{0}, Index(passes_.size()), [&](Index pass) {
    std::fill_n(&cells_[pass * columns_ * width_], passes_[pass].columns.size() * width_, 0.0F);
  });
}

template <class Visit>
void RayCells::for_each_tent(const TracedPass& pass, const Visit& visit) const {
  const IndexMap map = planar_.slice_of_row[pass.view];
  Range rows{0, planar_.rows};
  if (map.step != 0) {
    const auto row_at = [&](Index slice) {
      return Index(std::clamp((double(slice) - map.first) / map.step, 0.0, double(planar_.rows)));
    };
    const auto [low, high] = std::minmax({row_at(slices_.begin - 1), row_at(slices_.end)});
    rows = overlap(rows, {low, high + 1});
  }
  for (Index row = rows.begin; row < rows.end; ++row) {
    const double at = map(row) - double(slices_.begin);
    for (const double slice : {std::floor(at), std::floor(at) + 1}) {
      const auto tent = float(1 - std::abs(at - slice));
      if (slice < 0 || slice >= double(slices_.size()) || tent == 0) continue;
      visit(pass.view * planar_.view_stride + row * planar_.row_stride, Index(slice), tent);
    }
  }
}

std::pair<float*, Index> RayCells::cells_from(Index pass, Index column) const {
  const auto [view, planes, own, reversed] = passes_[pass];
  const Index ray = reversed ? own.end - 1 - column : column - own.begin;
  return {&cells_[(pass * columns_ + ray) * width_], reversed ? -width_ : width_};
}

const float* RayCells::lengths_from(Index pass, Index column) const {
  return &lengths_[pass * columns_ + column - passes_[pass].columns.begin];
}

void RayCells::load(Range slices, const float* views) {
  start(slices);
  tbb::parallel_for(Index{0}, Index(passes_.size()), [&](Index pass) {
    for_each_piece(passes_[pass].columns, transposed_columns, [&](Range some) {
      TransposedCells by_slice;
      std::fill_n(by_slice.begin(), width_, TransposedCells::value_type{});
      const float* lengths = lengths_from(pass, some.begin);
      for_each_tent(passes_[pass], [&](Index row, Index slice, float tent) {
        const float* pixels = views + row + some.begin;
        for (Index k = 0; k < some.size(); ++k) by_slice[slice][k] += tent * lengths[k] * pixels[k];
      });
      const auto [cells, pitch] = cells_from(pass, some.begin);
      kernels_.transpose(by_slice[0].data(), transposed_columns, width_, some.size(), cells, pitch);
    });
  });
}

void RayCells::add_to(float* views) const {
  tbb::parallel_for(Index{0}, Index(passes_.size()), [&](Index pass) {
    for_each_piece(passes_[pass].columns, transposed_columns, [&](Range some) {
      TransposedCells by_slice;
      const auto [cells, pitch] = cells_from(pass, some.begin);
      kernels_.transpose(cells, pitch, some.size(), width_, by_slice[0].data(), transposed_columns);
      const float* lengths = lengths_from(pass, some.begin);
      for_each_tent(passes_[pass], [&](Index row, Index slice, float tent) {
        float* pixels = views + row + some.begin;
        for (Index k = 0; k < some.size(); ++k) pixels[k] += tent * lengths[k] * by_slice[slice][k];
      });
    });
  });
}

}  // namespace conebeam::cpu
