#pragma once

#include <algorithm>

#include "device/cpu/buffer.hpp"

namespace conebeam::cpu {

/// A batch of filtered views, stored as [view][column][row] so that a line of voxels along z reads
/// neighbouring floats. Each view is surrounded by zeros, so kernels can clamp indices instead of
/// branching.
class FilteredBatch {
 public:
  /// The columns of zeros on either side. There are two, so that a clamped sample interpolates
  /// between zeros.
  static constexpr Index border_columns = 2;

  /// `gap` is the number of zeros between the last row of a column and the first of the next.
  FilteredBatch(Index views, Index columns, Index most_rows, Index gap)
      : views_(views), columns_(columns), gap_(gap), pixels_(allocate_floats(floats(most_rows))) {}

  static constexpr Index stored_columns(Index columns) { return columns + 2 * border_columns; }

  /// Lays the batch out for a band of `rows` rows, and fills it with zeros.
  void reset(Index rows) {
    rows_ = rows;
    std::fill_n(pixels_.get(), floats(rows), 0.0F);
  }

  [[nodiscard]] Index columns() const { return columns_; }
  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] Index pitch() const { return rows_ + gap_; }

  /// Pixel (column, row) of a view is at view(...)[column * pitch() + row].
  [[nodiscard]] float* view(Index index) { return &pixels_[start(index)]; }
  [[nodiscard]] const float* view(Index index) const { return &pixels_[start(index)]; }

 private:
  [[nodiscard]] Index floats(Index rows) const {
    return gap_ + views_ * stored_columns(columns_) * (rows + gap_);
  }

  [[nodiscard]] Index start(Index index) const {
    return gap_ + (index * stored_columns(columns_) + border_columns) * pitch();
  }

  Index views_;
  Index columns_;
  Index gap_;
  Index rows_ = 0;
  Buffer pixels_;
};

}  // namespace conebeam::cpu
