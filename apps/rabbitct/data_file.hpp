#pragma once

#include <bit>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <vector>

#include "definition.hpp"

namespace conebeam::rabbitct {

static_assert(std::endian::native == std::endian::little, "the files' values are used as they lie");

/// The header of a data file. It follows the version word, which version 1 lacks. After it come the
/// matrix and the image of each view, and then the reference volumes of 16-bit levels, smallest
/// first.
struct Header {
  std::uint32_t columns = 0;
  std::uint32_t rows = 0;
  std::uint32_t views = 0;
  Scale scale;

  [[nodiscard]] Detector detector() const { return {columns, rows}; }
};

static_assert(sizeof(Header) == 20);

inline constexpr std::uint32_t latest_version = 2;

/// Where a reference volume lies.
struct Reference {
  std::filesystem::path path;
  Index offset = 0;

  void read(Index first_voxel, std::span<std::uint16_t> levels) const;
};

class DataFile {
 public:
  /// Throws InputError if the file is not a RabbitCT data file, or is truncated.
  explicit DataFile(std::filesystem::path path);

  [[nodiscard]] std::uint32_t version() const { return version_; }
  [[nodiscard]] const Header& header() const { return header_; }

  /// Throws InputError if a matrix holds a number that is not finite.
  [[nodiscard]] std::vector<PackedMatrix> read_matrices() const;

  void read_image(Index view, float* pixels) const;

  /// Finds the reference volume in the file itself or, for version 1, in Reference<size>.vol beside
  /// it.
  [[nodiscard]] std::optional<Reference> find_reference(Index size) const;

 private:
  [[nodiscard]] Index header_bytes() const;
  [[nodiscard]] Index view_offset(Index view) const;
  [[nodiscard]] Index reference_offset(Index size) const;
  void check_length() const;

  std::filesystem::path path_;
  Index length_;
  std::uint32_t version_ = 1;
  Header header_;
};

}  // namespace conebeam::rabbitct
