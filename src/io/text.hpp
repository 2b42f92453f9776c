#pragma once

// Reads text files and parses words and numbers, for image headers and parameter files.

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "conebeam/error.hpp"
#include "conebeam/types.hpp"

namespace conebeam {

/// The size limits of a header or settings file, and of a file that lists views or points.
inline constexpr Index max_header_bytes = Index{4} << 20;
inline constexpr Index max_list_bytes = Index{32} << 20;

/// How deep XML, JSON and the like may nest.
inline constexpr int max_nesting = 64;

/// The bytes of a file. Throws InputError if it is unreadable or past the limit.
std::string read_bytes(const std::filesystem::path& path, Index limit);

/// Reads a UTF-8 or UTF-16 file as UTF-8 text, without its byte-order mark.
std::string read_text(const std::filesystem::path& path, Index limit = max_list_bytes);

std::string lower(std::string_view text);
std::string_view trim(std::string_view text);

/// Splits a text at any of the separators, and drops the empty pieces.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

/// Parses all of `text` as a number, with a decimal point or comma. The result may be infinite or
/// NaN.
std::optional<double> parse_number(std::string_view text);

/// Parses a number as parse_number() does, but throws InputError unless it is finite.
double finite_number(std::string_view text);

/// A user's text in quotes, cut to a length that suits a message.
std::string excerpt(std::string_view text);

/// Calls `work`, and puts `subject` (a file, a line, an option) before any InputError's message.
template <class Work>
auto concerning(const std::string& subject, const Work& work) {
  try {
    return work();
  } catch (const InputError& error) {
    throw InputError(subject + ": " + error.what());
  }
}

}  // namespace conebeam
