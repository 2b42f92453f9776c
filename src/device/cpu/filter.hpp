#pragma once

#include <complex>
#include <numbers>
#include <span>
#include <vector>

#include "device/cpu/filtered_batch.hpp"
#include "device/fdk_job.hpp"

namespace conebeam::cpu {

/// The most rows that are filtered at once. That many floats fill a cache line of an output column.
inline constexpr Index filter_rows = 16;

/// exp(−2πi k / length) for each k, worked out in double.
inline std::vector<std::complex<float>> roots_of_unity(Index length) {
  std::vector<std::complex<float>> roots(length);
  for (Index k = 0; k < length; ++k) {
    roots[k] = std::polar(1.0, -2 * std::numbers::pi * double(k) / double(length));
  }
  return roots;
}

/// The ramp filter's response and the FFT's twiddle factors, for one job.
struct FilterTables {
  explicit FilterTables(const std::vector<double>& exact_response)
      : response(exact_response.begin(), exact_response.end()),
        roots(roots_of_unity(std::ssize(response))) {}

  static Index bytes(Index length) { return length * Index{sizeof(float)} * 3; }

  std::vector<float> response;
  std::vector<std::complex<float>> roots;
};

/// The arguments of steps 1 and 2 of an FdkJob, for one batch.
struct FilterWork {
  const FdkJob& job;
  const FilterTables& tables;
  const Batch& batch;
  const Band& band;
  FilteredBatch& filtered;
  std::span<Index> bad_pixels;  ///< Threads add to these counts atomically.

  /// Lines number the rows of all the batch's views in sequence, so that thin bands fill vectors
  /// too. A band with an odd number of rows gets an empty line, so that no pair of lines spans two
  /// views.
  [[nodiscard]] Index lines_per_view() const { return band.rows.size() + band.rows.size() % 2; }

  /// The scratch memory of each thread: a transform of `filter_rows` rows, and one more row.
  static Index scratch_floats(const FdkJob& job) {
    return filter_rows * std::ssize(job.response) + job.extended_columns();
  }
};

}  // namespace conebeam::cpu
