#pragma once

#include <cstdint>

#include "conebeam/scan.hpp"
#include "device/element.hpp"
#include "device/measured_row.hpp"

namespace conebeam {

/// Samples of either type. Counts stay in 16 bits until a stage makes line integrals of them.
struct AnySamples {
  const void* first;
  SampleType type;

  CONEBEAM_HOST_DEVICE float operator[](Index k) const {
    return type == SampleType::uint16 ? float(static_cast<const std::uint16_t*>(first)[k])
                                      : static_cast<const float*>(first)[k];
  }

  CONEBEAM_HOST_DEVICE AnySamples operator+(Index k) const {
    return {static_cast<const char*>(first) + k * sample_bytes(type), type};
  }
};

/// One band of some views on a device, as [view][row][column], with all that a kernel needs to read
/// them as line integrals. A kernel's y counts from the band's first row, and its z from the first
/// of these views.
struct Stack {
  AnySamples samples;
  int columns;
  Range rows;  ///< The detector rows of the band.
  int count;
  const int* views;  ///< The index of each view in the scan.

  const float* dark = nullptr;  ///< The tables of a Band, or null where it has none.
  const float* gain = nullptr;
  const ViewLight* lights = nullptr;  ///< For every view of the scan.
  bool outliers = false;
  Count* bad_pixels = nullptr;  ///< For each row, the pixels that have been mended.

  [[nodiscard]] Size3 box() const { return {columns, rows.size(), count}; }

  [[nodiscard]] CONEBEAM_HOST_DEVICE Index at(int x, int y, int z) const {
    return (z * rows.size() + y) * columns + x;
  }

  [[nodiscard]] CONEBEAM_HOST_DEVICE MeasuredRow<AnySamples, float, true> row(int y, int z) const {
    return with_tables(samples + at(0, y, z), y, z);
  }

  /// A faster row(), for a kernel that has already checked the type of the samples.
  template <class Sample>
  [[nodiscard]] CONEBEAM_HOST_DEVICE MeasuredRow<const Sample*, float, true> row_of(int y,
                                                                                    int z) const {
    return with_tables(static_cast<const Sample*>(samples.first) + at(0, y, z), y, z);
  }

  template <class Samples>
  [[nodiscard]] CONEBEAM_HOST_DEVICE MeasuredRow<Samples, float, true> with_tables(Samples first,
                                                                                   int y,
                                                                                   int z) const {
    const Index start = Index{y} * columns;
    return {first,
            dark ? dark + start : nullptr,
            gain ? gain + start : nullptr,
            columns,
            lights[views[z]],
            outliers};
  }
};

}  // namespace conebeam
