#include "io/scanners/i0_factors.hpp"

#include <fmt/format.h>

#include "conebeam/error.hpp"
#include "io/number_table.hpp"

namespace conebeam::scanners {
namespace {

std::vector<double> factor_column(const NumberTable& table) {
  if (table.columns == 1 && table.rows() > 1 && counts_rows(table.numbers)) {
    throw InputError("has only a column that counts the rows, so the factors seem to be missing");
  }
  if (table.rows() == 1 || table.columns == 1) return table.numbers;
  if (table.columns == 2 && counts_rows(table.column(0))) return table.column(1);
  if (table.columns == 2 && counts_rows(table.column(1))) return table.column(0);
  throw InputError(fmt::format(
      "has {} columns of numbers; it must hold one factor a line, alone or beside an index that "
      "counts from 0 or 1",
      table.columns));
}

}  // namespace

std::vector<float> parse_i0_factors(std::string_view text,
                                    std::span<const std::filesystem::path> images) {
  NumberTable table = parse_number_table(text);
  // The index column is found before the rows are sorted, because sorting would scramble it.
  std::vector<double> numbers = factor_column(table);
  if (table.rows() > 1) {
    table.numbers = std::move(numbers);
    table.columns = 1;
    order_by_images(table, images);
    numbers = std::move(table.numbers);
  }
  for (std::size_t view = 0; view < numbers.size(); ++view) {
    if (numbers[view] >= 1e-30 && numbers[view] <= 1e30) continue;
    throw InputError(fmt::format("the factor of view {} must be from 1e-30 to 1e30, not {}", view,
                                 numbers[view]));
  }
  return {numbers.begin(), numbers.end()};
}

std::string i0_factors_text(std::span<const float> factors) {
  // Nine digits tell all floats apart.
  std::string text = "view,factor\n";
  for (std::size_t view = 0; view < factors.size(); ++view) {
    text += fmt::format("{},{:#.9g}\n", view, factors[view]);
  }
  return text;
}

}  // namespace conebeam::scanners
