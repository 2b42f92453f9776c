#include "io/scanners/angle_list.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numbers>

#include "conebeam/error.hpp"
#include "io/number_table.hpp"
#include "io/text.hpp"

namespace conebeam::scanners {
namespace {

Index angle_column(const NumberTable& table) {
  if (table.columns == 1) {
    const auto indices = split("view index frame image projection no no. number", " ");
    const bool headed_as_index =
        std::ranges::find_first_of(table.headings, indices) != table.headings.end();
    if ((table.blank_end || headed_as_index) && counts_rows(table.numbers)) {
      throw InputError(
          "has only a column that counts the rows, so the angles seem to be missing; "
          "if the views are 1 degree apart, give --step 1");
    }
    return 0;
  }
  std::vector<Index> headed;
  for (Index k = 0; k < std::ssize(table.headings); ++k) {
    const std::string& heading = table.headings[k];
    // "Angle no." counts the rows.
    const bool counts = counts_rows(table.column(k)) && split(heading, " _").size() > 1 &&
                        heading.find("deg") == heading.npos;
    if ((heading.starts_with("angle") || heading.starts_with("theta")) && !counts)
      headed.push_back(k);
  }
  if (headed.size() == 1) return headed[0];
  if (table.columns == 2 && counts_rows(table.column(0))) return 1;
  if (table.columns == 2 && counts_rows(table.column(1))) return 0;
  throw InputError(
      fmt::format("has {} columns of numbers; it must hold one angle a line: alone, under the "
                  "heading 'angle', or beside an index that counts from 0 or 1",
                  table.columns));
}

}  // namespace

std::vector<double> parse_angles(std::string_view text,
                                 std::span<const std::filesystem::path> images) {
  NumberTable table = parse_number_table(text);
  if (table.rows() == 1) return std::move(table.numbers);
  const Index column = angle_column(table);
  order_by_images(table, images);
  return table.column(column);
}

bool look_like_radians(std::span<const double> angles) {
  constexpr double a_little_over_a_turn = 2.2 * std::numbers::pi;
  const auto [least, most] = std::ranges::minmax(angles);
  return most > least && most - least < a_little_over_a_turn;
}

}  // namespace conebeam::scanners
