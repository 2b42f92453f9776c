#pragma once

// How an option is declared. One declaration serves the command line, scan.toml, Python and C++.

#include <optional>
#include <string_view>
#include <variant>

#include "conebeam/options.hpp"

namespace conebeam {

/// What each number of an option must satisfy.
struct Limit {
  bool (*holds)(double);
  std::string_view wording;  ///< Completes "must be ...".
};

namespace limits {
inline constexpr Limit any{[](double) { return true; }, "finite"};
inline constexpr Limit positive{[](double x) { return x > 0; }, "above 0"};
inline constexpr Limit not_negative{[](double x) { return x >= 0; }, "0 or more"};
inline constexpr Limit fraction{[](double x) { return x > 0 && x <= 1; }, "above 0 and at most 1"};
}  // namespace limits

/// The option is a number or a switch in ScanOptions::by_name, and so needs no field of its own.
struct ByName {};

/// The value of a ByName option, if it has been set.
inline std::optional<double> value_named(const OptionsByName& options, std::string_view name) {
  const auto found = options.find(name);
  return found == options.end() ? std::nullopt : std::optional(found->second);
}

struct Option {
  template <class... Types>
  using FieldOf = std::variant<ByName, std::optional<Types> ScanOptions::*...>;

  OptionInfo info;
  FieldOf<bool, Index, double, std::array<double, 2>, Detector, Size3, Vec3, std::string,
          std::filesystem::path, PixelType, GeometryFormat, Filter, Precision, Method, Start,
          PatientPosition, PixelMeaning, RotationSense, Motion, Bytes, RangeChoice, NumberChoice,
          std::array<Index, 4>, std::array<double, 6>, PolynomialChoice>
      field;
  Limit limit = limits::any;
  /// The names of the options that conflict with this one, separated by spaces. Giving this option
  /// overrides them in a scan.toml.
  std::string_view conflicts;
};

}  // namespace conebeam
