#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/images/file.hpp"
#include "io/text.hpp"

namespace conebeam::images {

/// The finite numbers in a list such as "1 2" or "(1,2) (3,4)", or nothing if it holds other words.
std::optional<std::vector<double>> parse_numbers(std::string_view text);

/// The shortest text that reads back exactly.
std::string to_text(Vec3 vector, std::string_view separator = " ");

/// The named values of a text header. Names match in any letter case.
class Fields {
 public:
  explicit Fields(Path path) : path_(std::move(path)) {}

  void add(std::string_view name, std::string_view value);

  /// Adds a line such as "name = value". Returns false if the line has no separator.
  bool add_line(std::string_view line, char separator);

  [[nodiscard]] bool has(std::string_view name) const { return values_.contains(lower(name)); }

  /// Returns the first of some synonyms that is present, or the first of all if none is.
  [[nodiscard]] std::string_view which(std::initializer_list<std::string_view> names) const;

  /// Returns a field's value, or refuses the file if there is no such field.
  [[nodiscard]] const std::string& text(std::string_view name) const;

  /// The value in lower case, or "" if there is none.
  [[nodiscard]] std::string word(std::string_view name) const;

  [[nodiscard]] std::vector<double> numbers(std::string_view name, Index count) const;
  [[nodiscard]] double number(std::string_view name, double otherwise) const {
    return has(name) ? numbers(name, 1)[0] : otherwise;
  }
  [[nodiscard]] std::vector<Index> integers(std::string_view name) const;
  [[nodiscard]] Index integer(std::string_view name, Index otherwise) const;

  /// Returns the length in mm of a `unit` that field `name` gives, or nothing if the unit is empty
  /// or counts pixels. Refuses the file if the unit is unknown.
  [[nodiscard]] std::optional<double> millimetres(std::string_view name,
                                                  std::string_view unit) const;

  /// Refuses the file for this field's value.
  [[noreturn]] void reject(std::string_view name, std::string_view why) const;

 private:
  Path path_;
  std::map<std::string, std::string> values_;
};

/// The lines at the start of a file, where binary data may follow.
class HeaderLines {
 public:
  explicit HeaderLines(const File& file);

  /// The next line, trimmed, or nothing at the end of the file.
  std::optional<std::string_view> next();

  /// The offset of the first byte after the lines read so far.
  [[nodiscard]] Index offset() const { return Index(offset_); }

 private:
  const File& file_;
  std::string text_;
  std::size_t offset_ = 0;
};

/// Up to three numbers as a vector, with the rest from `otherwise`.
Vec3 to_vector(std::span<const double> numbers, Vec3 otherwise = {});

/// The length in mm of a unit such as "cm" or "micron", or nothing if the unit is unknown.
std::optional<double> millimetres_in(std::string_view unit);

}  // namespace conebeam::images
