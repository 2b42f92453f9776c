#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "conebeam/processor.hpp"
#include "stitch/lanes.hpp"

namespace conebeam::stitching {

/// Marks a voxel outside the field. As a NaN, it spreads to whatever is computed from it.
inline constexpr float outside = std::numeric_limits<float>::quiet_NaN();

/// The slices in which one column of voxels along z lies inside the field.
struct Column {
  std::uint16_t first = std::numeric_limits<std::uint16_t>::max();
  std::uint16_t last = 0;

  [[nodiscard]] bool empty() const { return first > last; }
};

/// One of the volumes to be joined, and its field: the voxels that its scan has measured.
///
/// No header describes the field, but a reconstruction gives all voxels beyond it one exact value.
/// So in each column, the field runs from the first voxel that has another value to the last.
class Part {
 public:
  /// Reads the whole volume once. Throws InputError if it is all air, or is not finite.
  Part(VolumeSource volume, const Lanes& lanes);

  /// The bytes that a Part holds for each voxel of a slice.
  static constexpr Index bytes_per_column = sizeof(Column) + 1;

  [[nodiscard]] const std::string& name() const { return volume_.name; }
  [[nodiscard]] const Grid& grid() const { return volume_.grid(); }

  /// The slices that the field reaches.
  [[nodiscard]] Range slices() const { return slices_; }

  /// The value of the voxels beyond the field.
  [[nodiscard]] float fill() const { return fill_; }

  /// The value that stands for no attenuation, and so is the same at any gain.
  [[nodiscard]] float air() const;

  /// Whether the volume holds exact air inside its field, as after a threshold. The field that was
  /// found is then the hull of the object, and what lies beside that hull is air too.
  [[nodiscard]] bool has_exact_air() const { return has_exact_air_; }

  /// The least and the greatest value.
  [[nodiscard]] Interval range() const { return range_; }

  /// Reads a slice, with `outside` beyond the field.
  void read(Index z, std::span<float> slice) const;

  /// How many voxels lie between the field's boundary and a point at height z in a column, which is
  /// given by its index in a slice.
  [[nodiscard]] float depth(Index column, float z) const {
    const auto [first, last] = columns_[column];
    return std::min({z - float(first) + 1, float(last) - z + 1, float(from_rim_[column])});
  }

 private:
  void find_columns(const Lanes& lanes);
  void close_hollows();
  void measure_from_rim();

  VolumeSource volume_;
  float fill_;
  bool has_exact_air_ = false;
  Interval range_;
  Range slices_;
  std::vector<Column> columns_;
  std::vector<std::uint8_t> from_rim_;  ///< The distance of each column from the nearest empty one.
};

}  // namespace conebeam::stitching
