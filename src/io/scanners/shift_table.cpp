#include "io/scanners/shift_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "io/number_table.hpp"
#include "io/text.hpp"

namespace conebeam::scanners {
namespace {

bool has_word(std::string_view heading, std::string_view words) {
  const auto wanted = split(words, " ");
  return std::ranges::any_of(split(heading, " _-/()[]\""), [&](std::string_view word) {
    return std::ranges::count(wanted, word) > 0;
  });
}

/// Finds the table's columns that hold the horizontal and the vertical shift, in that order.
std::vector<Index> shift_columns(const NumberTable& table, Detector detector) {
  std::vector<Index> columns(table.columns);
  std::iota(columns.begin(), columns.end(), 0);
  const auto index =
      std::ranges::find_if(columns, [&](Index c) { return counts_rows(table.column(c)); });
  if (index != columns.end() && table.columns > 1 && table.rows() > 2) columns.erase(index);
  if (columns.size() > 2 || (columns.size() == 1 && detector.rows > 1)) {
    throw InputError(fmt::format(
        "has {} on each line, apart from any index; it must have two, the shift in columns and the "
        "shift in rows",
        columns.size() == 1 ? "one number" : fmt::format("{} numbers", columns.size())));
  }
  if (table.headings.empty()) return columns;
  for (const Index c : columns) {
    if (has_word(table.headings[c], "mm um µm μm nm micron microns")) {
      throw InputError(fmt::format("the heading {} names a length, but shifts are in pixels",
                                   excerpt(table.headings[c])));
    }
  }
  if (has_word(table.headings[columns.front()], "row rows y dy v dv vertical drow yshift shifty") &&
      has_word(table.headings[columns.back()],
               "column columns col cols x dx u du horizontal dcol xshift shiftx")) {
    std::ranges::reverse(columns);
  }
  return columns;
}

std::vector<Shift> parse_shifts(std::string_view text, Detector detector,
                                std::span<const std::filesystem::path> images) {
  NumberTable table = parse_number_table(text);
  if (table.blank_cell) throw InputError("has an empty cell among the shifts");
  // The index column is found before the rows are sorted, because sorting would scramble it.
  const std::vector<Index> columns = shift_columns(table, detector);
  order_by_images(table, images);

  std::vector<Shift> shifts(table.rows());
  for (std::size_t way = 0; way < columns.size(); ++way) {
    const Index size = way == 0 ? detector.columns : detector.rows;
    const std::vector<double> values = table.column(columns[way]);
    for (std::size_t view = 0; view < shifts.size(); ++view) {
      shifts[view][way] = values[view];
      if (std::abs(values[view]) < double(size)) continue;
      throw InputError(fmt::format("view {} is shifted by {} {}, but the detector has only {}",
                                   view, values[view], way == 0 ? "columns" : "rows", size));
    }
  }
  return shifts;
}

}  // namespace

std::vector<Shift> read_shifts(const std::filesystem::path& file, Detector detector,
                               std::span<const std::filesystem::path> images) {
  return concerning(file.string(), [&] { return parse_shifts(read_text(file), detector, images); });
}

std::string shifts_text(std::span<const Shift> shifts) {
  // Each value is written with a decimal point, so that no reader takes the commas for decimal
  // marks.
  std::string text = "view,columns,rows\n";
  for (std::size_t view = 0; view < shifts.size(); ++view) {
    text += fmt::format("{},{:#},{:#}\n", view, shifts[view][0], shifts[view][1]);
  }
  return text;
}

}  // namespace conebeam::scanners
