#pragma once

#include <algorithm>
#include <cmath>

#include "device/cpu/kernels.hpp"

namespace conebeam::cpu {

/// A LinearForm in float32.
struct LocalForm {
  float x;
  float y;
  float z;
  float constant;

  LocalForm(const LinearForm& form, Vec3 origin)
      : x(float(form.gradient.x)),
        y(float(form.gradient.y)),
        z(float(form.gradient.z)),
        constant(float(form(origin))) {}

  /// The form's value at z = 0.
  [[nodiscard]] float at(float at_x, float at_y) const { return constant + x * at_x + y * at_y; }

  /// Subtracts a multiple of another form.
  void subtract(float factor, const LocalForm& other) {
    x -= factor * other.x;
    y -= factor * other.y;
    z -= factor * other.z;
    constant -= factor * other.constant;
  }
};

/// One view's matrix in the local coordinates of a small box of voxels. Voxels count from the box's
/// first voxel, and pixels from near that voxel's projection, so float32 is as accurate on a large
/// detector as on a small one.
struct LocalView {
  Index index;  ///< The view's index in the batch.
  const float* pixels;
  /// With `first_row`, the whole pixel of the batch that coordinates count from.
  float first_column;
  float first_row;
  LocalForm column;
  LocalForm row;
  LocalForm depth;
};

inline LocalView localise(const FilteredViews& views, Index view, const Box& box) {
  const Vec3 origin{double(box[0].begin), double(box[1].begin), double(box[2].begin)};
  const ProjectionMatrix& matrix = views.matrices[view];
  const double inverse_depth = 1 / matrix.depth(origin);
  const double column = std::floor(matrix.column(origin) * inverse_depth);
  const double row = std::floor(matrix.row(origin) * inverse_depth);
  return {.index = view,
          .pixels = views.batch.view(view),
          .first_column = float(column),
          .first_row = float(row - double(views.first_row)),
          .column{matrix.column + -column * matrix.depth, origin},
          .row{matrix.row + -row * matrix.depth, origin},
          .depth{matrix.depth, origin}};
}

/// Roughly the pixels that a box of voxels will read. Their columns are too short and too many for
/// the hardware prefetcher, so a kernel prefetches the next view's pixels while it works on the
/// current view.
class Footprint {
 public:
  Footprint(const FilteredBatch& batch, const LocalView& view, const Box& box)
      : pixels_(view.pixels), pitch_(batch.pitch()) {
    const float inverse_depth = 1 / view.depth.constant;
    const auto covered = [&](const LocalForm& form, float first, Index limit) {
      float low = first;
      float high = first + 2;
      for (const float edge : {form.x * float(box[0].size()), form.y * float(box[1].size()),
                               form.z * float(box[2].size())}) {
        low += std::min(edge * inverse_depth, 0.0F);
        high += std::max(edge * inverse_depth, 0.0F);
      }
      const auto inside = [&](float at) {
        return Index(std::min(float(limit), std::max(0.0F, at)));
      };
      return Range{inside(low), inside(high)};
    };
    rows_ = covered(view.row, view.first_row, batch.rows());
    columns_ = covered(view.column, view.first_column, batch.columns());
    first_ = pixels_ + columns_.begin * pitch_ + rows_.begin;
    // Coarse voxels skip most of the pixels that they cover, so prefetching would be wasted.
    if (columns_.size() * rows_.size() > 8 * box[0].size() * box[1].size() * box[2].size())
      columns_ = {};
  }

  /// Prefetches one of `parts` parts of the footprint. Issued all at once, the requests would only
  /// queue up.
  [[gnu::always_inline]] void prefetch(Index part, Index parts) const {
    for (Index column = columns_.begin + part; column < columns_.end; column += parts) {
      for (Index row = rows_.begin; row < rows_.end + line; row += line) {
        __builtin_prefetch(pixels_ + column * pitch_ + row, 0, 2);
      }
    }
  }

  /// Whether the columns are so tall that prefetch_line() misses some of their cache lines.
  [[nodiscard]] bool is_tall() const { return rows_.size() > 3 * line; }

  /// Prefetches one of the first four cache lines of a column. `column` counts from the footprint's
  /// left edge.
  [[gnu::always_inline]] void prefetch_line(Index column, Index turn) const {
    __builtin_prefetch(first_ + column * pitch_ + (turn & 3) * line, 0, 2);
  }

 private:
  static constexpr Index line = 16;  ///< The floats in a cache line.

  const float* first_;  ///< The footprint's first pixel.
  const float* pixels_;
  Index pitch_;
  Range columns_;
  Range rows_;
};

}  // namespace conebeam::cpu
