#pragma once

#include <map>
#include <optional>
#include <string>

#include "io/images/varian_packing.hpp"

namespace conebeam::images {

/// The header and numeric properties of a Varian .xim frame. Text is not read, as it could name a
/// patient.
struct XimHeader {
  Path path;
  /// Some frames of a scan have no pixels, and their properties are not read.
  PackedPixels pixels;
  std::optional<PixelType> plain_type;  ///< The pixel type, if the pixels are not packed.
  std::map<std::string, double, std::less<>> properties;

  /// Returns a property, or nothing if it is absent or marked as undefined.
  [[nodiscard]] std::optional<double> find(std::string_view property) const;

  /// Returns a property, or refuses the file if it is absent or undefined.
  [[nodiscard]] double require(std::string_view property) const;

  /// Returns the width and height of a pixel in mm, if the frame states them.
  [[nodiscard]] std::optional<std::array<double, 2>> pitch() const;
};

XimHeader read_xim_header(const File& file);

}  // namespace conebeam::images
