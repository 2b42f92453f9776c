#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "conebeam/types.hpp"

namespace conebeam {

/// A table of finite numbers, whose rows all have the same length.
struct NumberTable {
  Index columns = 0;
  std::vector<double> numbers;        ///< The numbers, row by row. There is at least one.
  std::vector<std::string> names;     ///< The file that each row names, if they name any.
  std::vector<std::string> titles;    ///< The lines above the numbers, in lower case.
  std::vector<std::string> headings;  ///< The last title's cells, if there is one for each column.
  bool blank_cell = false;            ///< A row has an empty cell between others.
  bool blank_end = false;             ///< A row starts or ends with an empty cell.

  [[nodiscard]] Index rows() const { return std::ssize(numbers) / columns; }
  [[nodiscard]] std::vector<double> column(Index index) const;
};

/// Reads a table as scripts and spreadsheets save it: with any line ends, separators and decimal
/// mark, and with titles, a row of units, comments, blank rows, file names, labels and a labelled
/// row of totals. Throws InputError, naming the line.
NumberTable parse_number_table(std::string_view text);

/// Sorts the rows into the order of the images, if each row names one image. A script that lists a
/// folder may have put p10 before p2. Throws InputError if an image has no row.
void order_by_images(NumberTable& table, std::span<const std::filesystem::path> images);

/// Whether a word names a unit other than mm and degrees. Ignoring it would scale the data wrongly.
bool is_unsupported_unit(std::string_view word);

/// Whether the numbers count 0, 1, 2... or 1, 2, 3..., as an index column does.
bool counts_rows(std::span<const double> numbers);

}  // namespace conebeam
