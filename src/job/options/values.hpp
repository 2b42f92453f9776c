#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "conebeam/options.hpp"
#include "io/scanners/view_table.hpp"
#include "io/text.hpp"
#include "job/options/table.hpp"

// For each type that an option can have: parse() reads it from text, numbers_of() takes it apart
// for range checks, and plain_value() gives it to the writers of files.

namespace conebeam::job {

/// The names of an enumeration's values, in the order of its enumerators.
template <class Enum>
inline constexpr std::string_view choices{};
template <>
inline constexpr std::string_view choices<Filter> = "ramp|shepp-logan|cosine|hamming|hann";
template <>
inline constexpr std::string_view choices<Precision> = "fast|exact";
template <>
inline constexpr std::string_view choices<Method> = "sirt|sart|cgls|tv|mbir";
template <>
inline constexpr std::string_view choices<Start> = "zero|fdk|given";
template <>
inline constexpr std::string_view choices<PatientPosition> = "hfs|hfp|ffs|ffp";
template <>
inline constexpr std::string_view choices<PixelMeaning> = "intensities|line-integrals";
template <>
inline constexpr std::string_view choices<RotationSense> = "given|reversed|auto";
template <>
inline constexpr std::string_view choices<Motion> = "none|rigid";
template <>
inline constexpr std::string_view choices<GeometryFormat> = scanners::geometry_format_names;

/// Parses N numbers, or one number that stands for all N.
template <std::size_t N>
std::array<double, N> parse_numbers(std::string_view text) {
  const auto words = split(text, ", \t");
  if (words.size() != 1 && words.size() != N) {
    throw InputError(N == 1 ? excerpt(text) + " is not one number (the decimal mark is a point)"
                            : fmt::format("{} is not 1 or {} numbers with commas between them",
                                          excerpt(text), N));
  }
  std::array<double, N> numbers{};
  for (std::size_t i = 0; i < N; ++i) numbers[i] = finite_number(words[i % words.size()]);
  return numbers;
}

inline Index whole(double number) {
  if (number != std::floor(number)) throw InputError(fmt::format("{} is not whole", number));
  if (std::abs(number) > 0x1p53) throw InputError(fmt::format("{} is too large", number));
  return Index(number);
}

inline void parse(std::string_view text, double& value) { value = parse_numbers<1>(text)[0]; }
inline void parse(std::string_view text, Index& value) { value = whole(parse_numbers<1>(text)[0]); }
inline void parse(std::string_view text, std::array<double, 2>& value) {
  value = parse_numbers<2>(text);
}
inline void parse(std::string_view text, PolynomialChoice& value) {
  if (lower(trim(text)) == "auto") return;
  std::vector<double>& terms = value.value.emplace();
  for (const auto word : split(text, ", \t")) terms.push_back(finite_number(word));
  if (terms.empty()) throw InputError("has no numbers");
}
inline void parse(std::string_view text, Detector& value) {
  const auto [columns, rows] = parse_numbers<2>(text);
  value = {whole(columns), whole(rows)};
}
inline void parse(std::string_view text, Size3& value) {
  std::ranges::transform(parse_numbers<3>(text), value.begin(), whole);
}
inline void parse(std::string_view text, Vec3& value) {
  const auto [x, y, z] = parse_numbers<3>(text);
  value = {x, y, z};
}
inline void parse(std::string_view text, NumberChoice& value) {
  if (lower(trim(text)) != "auto") parse(text, value.value.emplace());
}
inline void parse(std::string_view text, std::array<Index, 4>& value) {
  if (split(text, ", \t").size() != 4) throw InputError(excerpt(text) + " is not 4 numbers");
  std::ranges::transform(parse_numbers<4>(text), value.begin(), whole);
}
inline void parse(std::string_view text, std::array<double, 6>& value) {
  if (split(text, ", \t").size() != 6) throw InputError(excerpt(text) + " is not 6 numbers");
  value = parse_numbers<6>(text);
}
inline void parse(std::string_view text, bool& value) {
  const auto word = lower(text);
  value = word == "true";
  if (!value && word != "false") throw InputError(excerpt(text) + " is not true or false");
}
inline void parse(std::string_view text, std::string& value) { value = text; }
inline void parse(std::string_view text, std::filesystem::path& value) { value = text; }
inline void parse(std::string_view text, PixelType& value) {
  value = parse_pixel_type(std::string(text));
}
inline void parse(std::string_view text, Bytes& value) {
  const std::string word = lower(trim(text));
  const std::string digits = word.substr(0, word.find_last_of("0123456789.") + 1);
  const std::string_view unit = trim(std::string_view(word).substr(digits.size()));
  // As is usual for memory, every prefix is a power of 1024.
  const std::size_t prefix = std::string_view("kmgt").find(unit.empty() ? '?' : unit.front());
  const bool prefixed = prefix != std::string_view::npos;
  const std::string_view rest = unit.substr(prefixed ? 1 : 0);
  const std::optional<double> number = parse_number(digits);
  if (!number || word.find(',') != word.npos ||
      !(rest.empty() || rest == "b" || (prefixed && rest == "ib"))) {
    throw InputError(excerpt(text) + " is not a size, such as 512M, 8G or 1.5GiB");
  }
  value.count = whole(std::floor(std::ldexp(*number, prefixed ? 10 * int(prefix + 1) : 0)));
}
inline void parse(std::string_view text, RangeChoice& value) {
  if (lower(text) == "auto") return;
  const auto words = split(text, ", \t");
  if (words.size() != 2) throw InputError(excerpt(text) + " is not LO,HI or auto");
  const auto [low, high] =
      value.values.emplace(Interval{finite_number(words[0]), finite_number(words[1])});
  if (low >= high) throw InputError(fmt::format("{} is not below {}", low, high));
}
template <class Enum>
  requires std::is_enum_v<Enum>
void parse(std::string_view text, Enum& value) {
  const auto names = split(choices<Enum>, "|");
  const auto found = std::ranges::find(names, canonical_name(text));
  if (found == names.end()) {
    throw InputError(fmt::format("{} is not one of {}", excerpt(text), fmt::join(names, ", ")));
  }
  value = Enum(found - names.begin());
}

template <class T>
std::vector<double> numbers_of(const T& value) {
  if constexpr (std::is_same_v<T, double> || std::is_same_v<T, Index>) {
    return {double(value)};
  } else if constexpr (std::is_same_v<T, Bytes>) {
    return {double(value.count)};
  } else if constexpr (std::is_same_v<T, RangeChoice>) {
    if (!value.values) return {};
    return {value.values->low, value.values->high};
  } else if constexpr (std::is_same_v<T, NumberChoice>) {
    if (!value.value) return {};
    return {*value.value};
  } else if constexpr (std::is_same_v<T, Detector>) {
    return {double(value.columns), double(value.rows)};
  } else if constexpr (std::is_same_v<T, Vec3>) {
    return {value.x, value.y, value.z};
  } else if constexpr (std::is_same_v<T, PolynomialChoice>) {
    return value.value.value_or(std::vector<double>());
  } else if constexpr (requires { std::tuple_size<T>::value; }) {
    return {value.begin(), value.end()};
  } else {
    return {};
  }
}

template <class T>
OptionValue plain_value(const T& value) {
  if constexpr (std::is_same_v<T, bool>) {
    return value;
  } else if constexpr (std::is_enum_v<T>) {
    return to_string(value);
  } else if constexpr (std::is_convertible_v<T, std::string>) {
    return std::string(value);
  } else {
    const auto numbers = numbers_of(value);
    return numbers.empty() ? OptionValue(std::string("auto")) : numbers;
  }
}

}  // namespace conebeam::job
