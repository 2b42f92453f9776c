#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <kissfft/kissfft.hh>
#include <span>
#include <vector>

#include "device/fdk_job.hpp"
#include "device/host_rows.hpp"

namespace conebeam::reference {

/// One view's band of rows, filtered in double, which can be back-projected to any voxel.
class FilteredView {
 public:
  /// Steps 1 and 2 of an FdkJob. Each row's bad pixels are added to `bad_pixels`.
  FilteredView(const FdkJob& job, const Batch& batch, Index view, const Band& band,
               std::span<Index> bad_pixels)
      : job_(job),
        view_(view),
        matrix_(job.matrices[view]),
        rows_(band.rows),
        columns_(job.filtered_columns),
        pixels_(rows_.size() * columns_) {
    const kissfft<double> forward(job.response.size(), false);
    const kissfft<double> inverse(job.response.size(), true);
    std::vector<double> weighted(job.extended_columns());
    std::vector<std::complex<double>> signal(job.response.size());
    std::vector<std::complex<double>> spectrum(job.response.size());
    auto* const parts = reinterpret_cast<double*>(signal.data());

    // The response is real, so two rows pass through as the two parts of one complex signal.
    for (Index first = 0; first < rows_.size(); first += 2) {
      const Index count = std::min<Index>(2, rows_.size() - first);
      std::ranges::fill(signal, 0.0);
      for (Index part = 0; part < count; ++part) {
        const Index row = first + part;
        bad_pixels[row] += weighted_row(job, batch, view, band, row, weighted.data());
        for (Index c = 0; c < job.extended_columns(); ++c) {
          parts[2 * (job.extended_margin() + c) + part] = weighted[c];
        }
      }
      forward.transform(signal.data(), spectrum.data());
      for (std::size_t k = 0; k < spectrum.size(); ++k) spectrum[k] *= job.response[k];
      inverse.transform(spectrum.data(), signal.data());
      for (Index k = 0; k < count * columns_; ++k) {
        pixels_[first * columns_ + k] = parts[2 * (k % columns_) + k / columns_];
      }
    }
  }

  /// [row][filtered column].
  [[nodiscard]] std::span<const double> pixels() const { return pixels_; }

  /// Step 3 of an FdkJob, for one voxel.
  [[nodiscard]] double contribution(Vec3 voxel) const {
    const double depth = matrix_.depth(voxel);
    const double u = matrix_.column(voxel) / depth;
    const double v = matrix_.row(voxel) / depth - double(rows_.begin);
    if (!(u > -1 && u < double(columns_) && v > -1 && v < double(rows_.size()))) return 0;
    const auto column = Index(std::floor(u));
    const auto row = Index(std::floor(v));
    const double right = u - double(column);
    const double down = v - double(row);
    const double upper = (1 - right) * pixel(column, row) + right * pixel(column + 1, row);
    const double lower = (1 - right) * pixel(column, row + 1) + right * pixel(column + 1, row + 1);
    const double weight = job_.helix ? job_.helix->at(view_, voxel) : 1;
    return weight * ((1 - down) * upper + down * lower) / (depth * depth);
  }

 private:
  [[nodiscard]] double pixel(Index column, Index row) const {
    const bool inside = column >= 0 && column < columns_ && row >= 0 && row < rows_.size();
    return inside ? pixels_[row * columns_ + column] : 0;
  }

  const FdkJob& job_;
  Index view_;
  ProjectionMatrix matrix_;
  Range rows_;
  Index columns_;
  std::vector<double> pixels_;
};

}  // namespace conebeam::reference
