// Reads lists of points: number tables, elastix's point files, and the balls of a phantom.

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "conebeam/ball_phantom.hpp"
#include "conebeam/registration.hpp"
#include "io/number_table.hpp"
#include "io/text.hpp"

namespace conebeam {
namespace {

constexpr std::string_view separators = " \t,;_./()[]\"";

/// Returns the count in an elastix header ("point" and a number), and overwrites the header with
/// spaces.
std::optional<double> take_count(std::string& text) {
  const auto words = split(std::string_view(text).substr(0, 100), " \t\r\n");
  if (words.size() < 2 || !parse_number(words[1])) return {};
  if (lower(words[0]) == "index") throw InputError("lists voxel indices; give points in mm");
  if (lower(words[0]) != "point") return {};
  const auto count = parse_number(words[1]);
  std::fill_n(text.begin(), words[1].data() + words[1].size() - text.data(), ' ');
  return count;
}

/// Returns, in order, those of `letters` that stand alone in a text, as x does in "pos_x" and "x
/// (mm)".
std::string letters_in(std::string_view text, std::string_view letters) {
  std::string found;
  for (const std::string_view word : split(text, separators)) {
    if (word.size() == 1 && letters.find(word) != letters.npos) found += word;
  }
  return found;
}

/// Finds the columns of x, y and z from a title, which must name each axis exactly once.
Size3 named_columns(const NumberTable& table, const std::string& title) {
  std::string order = letters_in(title, "xyz");
  if (!table.headings.empty() && title == table.titles.back()) {
    order.clear();
    for (const std::string& heading : table.headings)
      order += (letters_in(heading, "xyz") + ' ')[0];
  }
  Size3 columns{};
  for (std::size_t a = 0; a < 3; ++a) {
    if (std::ssize(order) != table.columns || std::ranges::count(order, "xyz"[a]) != 1) {
      throw InputError(excerpt(title) + " does not show which numbers are x, y and z");
    }
    columns[a] = Index(order.find("xyz"[a]));
  }
  return columns;
}

/// The columns that the titles name, if they name any.
std::optional<Size3> titled_columns(const NumberTable& table) {
  if (table.blank_cell) throw InputError("has an empty cell among its numbers");
  for (const std::string& title : table.titles | std::views::reverse) {
    if (std::ranges::any_of(split(title, separators), is_unsupported_unit)) {
      throw InputError(excerpt(title) + " is not in mm, as points must be");
    }
    if (letters_in(title, "xyz").size() > 1) return named_columns(table, title);
    if (letters_in(title, "ras") == "ras") {
      throw InputError("has points in the frame RAS; negate R and A, and head them x, y and z");
    }
  }
  return {};
}

Size3 coordinate_columns(const NumberTable& table) {
  if (const auto named = titled_columns(table)) return *named;
  if (table.columns == 3) return {0, 1, 2};
  if (table.columns == 4 && table.rows() > 1 && counts_rows(table.column(0))) return {1, 2, 3};
  throw InputError(fmt::format("has {} numbers a line, and no headings x, y and z", table.columns));
}

/// The columns that hold the balls' centres and, optionally, their sizes.
struct BallColumns {
  Size3 center{};
  std::optional<Index> size;
  double to_diameter = 1;
};

BallColumns ball_columns(const NumberTable& table) {
  if (const auto named = titled_columns(table)) {
    for (Index i = 0; i < std::ssize(table.headings); ++i) {
      for (const std::string_view word : split(table.headings[i], separators)) {
        if (word == "d" || word.starts_with("dia")) return {*named, i};
        if (word == "r" || word == "radius") return {*named, i, 2};
      }
    }
    return {*named};
  }
  // Without headings, the first column may number the balls, and the last may give their diameters.
  // Diameters are positive and of similar size, which coordinates seldom are.
  std::vector<double> sizes = table.column(table.columns - 1);
  std::ranges::sort(sizes);
  const bool has_sizes = table.columns > 3 && sizes.front() > 0 && sizes.back() < 5 * sizes.front();
  const bool has_numbers = table.columns > 3 && counts_rows(table.column(0));
  const Index first = has_numbers ? 1 : 0;
  const Size3 center{first, first + 1, first + 2};
  if (table.columns == first + 3) return {center};
  if (table.columns == first + 4 && has_sizes) return {center, first + 3};
  throw InputError(fmt::format(
      "has {} numbers a line; head them x, y, z and, if it has one, diameter", table.columns));
}

}  // namespace

std::vector<Ball> read_balls(const std::filesystem::path& path) {
  return concerning(path.string(), [&] {
    const NumberTable table = parse_number_table(read_text(path));
    const auto [center, size, to_diameter] = ball_columns(table);
    std::vector<Ball> balls;
    for (auto row = table.numbers.begin(); row != table.numbers.end(); row += table.columns) {
      balls.push_back(
          {{row[center[0]], row[center[1]], row[center[2]]}, size ? to_diameter * row[*size] : 0});
    }
    return balls;
  });
}

std::vector<Vec3> read_points(const std::filesystem::path& path) {
  return concerning(path.string(), [&] {
    std::string text = read_text(path);
    const std::optional<double> stated = take_count(text);
    const NumberTable table = parse_number_table(text);
    const auto [x, y, z] = coordinate_columns(table);
    if (stated && *stated != double(table.rows())) {
      throw InputError(fmt::format("states {} points, but has {}", *stated, table.rows()));
    }
    std::vector<Vec3> points;
    for (auto row = table.numbers.begin(); row != table.numbers.end(); row += table.columns) {
      points.push_back({row[x], row[y], row[z]});
    }
    return points;
  });
}

}  // namespace conebeam
