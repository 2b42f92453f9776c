#include "io/scanners/signal_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "io/number_table.hpp"
#include "io/text.hpp"

namespace conebeam::scanners {
namespace {

/// Whether a column rises throughout, as an index or a time does and a phase does not.
bool only_rises(const std::vector<double>& column) {
  return std::ranges::adjacent_find(column, std::greater_equal()) == column.end();
}

std::vector<double> phase_column(const NumberTable& table) {
  if (table.rows() == 1 || table.columns == 1) return table.numbers;
  std::vector<Index> headed;
  std::vector<Index> repeating;
  for (Index c = 0; c < table.columns; ++c) {
    if (!only_rises(table.column(c))) repeating.push_back(c);
    if (!table.headings.empty() && table.headings[c].find("phase") != std::string::npos) {
      headed.push_back(c);
    }
  }
  if (headed.size() == 1) return table.column(headed.front());
  if (repeating.size() == 1) return table.column(repeating.front());
  throw InputError(fmt::format(
      "has {} columns of numbers; it must hold one phase a line, alone, beside an index or a time, "
      "or under the heading 'phase'",
      table.columns));
}

/// Returns the files that the table names, because a scan's files also include its flats and
/// parameters.
std::vector<std::filesystem::path> named_among(std::span<const std::filesystem::path> files,
                                               const NumberTable& table) {
  const auto stem = [](std::string name) {
    std::ranges::replace(name, '\\', '/');
    return lower(std::filesystem::path(name).stem().string());
  };
  std::set<std::string> named;
  for (const std::string& name : table.names) named.insert(stem(name));
  std::vector<std::filesystem::path> images;
  std::ranges::copy_if(files, std::back_inserter(images),
                       [&](const auto& file) { return named.contains(stem(file.string())); });
  return images;
}

}  // namespace

std::vector<double> parse_signal(std::string_view text,
                                 std::span<const std::filesystem::path> files) {
  NumberTable table = parse_number_table(text);
  if (table.blank_cell) throw InputError("has an empty cell among the phases");
  // The columns are judged before the rows are sorted, because sorting would scramble an index.
  table.numbers = phase_column(table);
  table.columns = 1;
  order_by_images(table, named_among(files, table));
  for (std::size_t view = 0; view < table.numbers.size(); ++view) {
    if (table.numbers[view] >= 0 && table.numbers[view] <= 1) continue;
    throw InputError(fmt::format(
        "the phase of view {} must be from 0 to 1, not {}; divide percentages by 100, and radians "
        "by 2 pi; a belt's or a marker's displacement is no phase, so use --signal auto in its "
        "place",
        view, table.numbers[view]));
  }
  return table.numbers;
}

std::string signal_text(std::span<const double> phases) {
  // Each value has a point, so that no reader can take the commas for decimal marks.
  std::string text = "view,phase\n";
  for (std::size_t view = 0; view < phases.size(); ++view) {
    text += fmt::format("{},{:#}\n", view, phases[view]);
  }
  return text;
}

}  // namespace conebeam::scanners
