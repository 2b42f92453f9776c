#include "io/number_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <string>

#include "io/text.hpp"

namespace conebeam {
namespace {

constexpr std::string_view gaps = " \t;[]\"";
constexpr std::string_view gaps_and_comma = " \t;[]\",";

struct Line {
  Index number = 0;
  std::string text;
  std::string name;
  bool blank_end = false;
};

bool is_numeric(std::string_view word) { return parse_number(word).has_value(); }

bool is_digit(char c) { return c >= '0' && c <= '9'; }

Index numeric_cells(std::string_view line) {
  return std::ranges::count_if(split(line, ",;\t\""),
                               [](auto cell) { return is_numeric(trim(cell)); });
}

/// Removes a line's comment, and normalises its minus signs and quoted commas. Spreadsheets quote a
/// cell that holds a decimal comma. Their error values, such as #N/A, are not comments.
std::string cleaned(std::string_view line, bool has_points) {
  std::size_t comment = std::min(line.find_first_of("#%"), line.find("//"));
  for (const char* error : {"#DIV/0!", "#N/A", "#NAME?", "#NUM!", "#REF!", "#VALUE!"}) {
    if (comment != line.npos && line.substr(comment).starts_with(error)) comment = line.npos;
  }
  // After a label and before the numbers, as in "tip #2,1,2,3", the mark is a part of the label.
  if (comment != line.npos && numeric_cells(line.substr(comment)) >= 3) {
    const auto before = split(line.substr(0, comment), ",;\t\"");
    if (before.size() == 1 && !trim(before[0]).empty() &&
        std::ranges::none_of(split(before[0], " "), is_numeric)) {
      comment = line.npos;
    }
  }
  std::string text(line.substr(0, comment));
  for (auto minus = text.find("−"); minus != text.npos; minus = text.find("−", minus)) {
    text.erase(minus, std::string_view("−").size() - 1)[minus] = '-';
  }
  bool in_quotes = false;
  for (char& c : text) {
    if (c == '"') in_quotes = !in_quotes;
    if (c == ',' && in_quotes && !has_points) c = '.';
    if (c == ',' && in_quotes) c = '\'';  // It may group thousands, so it is refused later.
  }
  return text;
}

bool has_blank_end(std::string_view line) {
  constexpr std::string_view cell_ends = ",;\t";
  const auto words = split(line, " \"");
  return cell_ends.find(words.front().front()) != std::string_view::npos ||
         cell_ends.find(words.back().back()) != std::string_view::npos;
}

bool has_blank_cell(std::string line) {
  std::erase(line, ' ');
  line.erase(line.find_last_not_of(",;\t") + 1);
  const std::size_t start = line.find_first_not_of(",;\t");
  return line.find(",,", start) != line.npos || line.find(";;", start) != line.npos;
}

/// Whether a word ends in an extension, as "0001.tif" does and "1.e5" and "1.5deg" do not.
bool is_file_name(std::string_view word) {
  const auto dot = word.rfind('.');
  if (dot == std::string_view::npos || dot == 0) return false;
  const std::string extension = lower(word.substr(dot + 1));
  return extension.size() > 1 &&
         std::ranges::all_of(extension, [](char c) { return c >= 'a' && c <= 'z'; });
}

/// Cuts a file's name out of a line. A name in a cell of its own may hold spaces.
std::string take_file_name(std::string& line) {
  for (const auto cell : split(line, ",;\t\"")) {
    const auto words = split(cell, " ");
    const auto last = std::ranges::find_if(words, is_file_name);
    if (last == words.end()) continue;
    const char* begin = parse_number(words.front()) ? last->data() : words.front().data();
    std::string name(begin, last->data() + last->size());
    std::fill_n(line.begin() + (begin - line.data()), name.size(), ' ');
    return name;
  }
  return {};
}

/// Whether a line is a title. A first row with one malformed cell is not, so that it is reported.
bool is_title(const std::vector<std::string_view>& words) {
  const bool indexed = words.size() == 2 && (words[0] == "0" || words[0] == "1");
  const bool point = words.size() > 3 && std::all_of(words.end() - 3, words.end(), is_numeric);
  return !indexed && !point && 2 * std::ranges::count_if(words, is_numeric) <= std::ssize(words);
}

/// Refuses a text with too many lines or columns, in a quick pass before the slower parsing.
void check_length(std::string_view text) {
  Index lines = 0;
  Index words = 0;
  Index most_words = 0;
  const auto ends_line = [](char c) { return c == '\n' || c == '\r'; };
  const auto is_gap = [](char c) { return c <= ' ' || c == ',' || c == ';'; };
  for (char before = '\n'; const char c : text) {
    lines += Index{ends_line(before) && !ends_line(c)};
    words = ends_line(c) ? 0 : words + Index{is_gap(before) && !is_gap(c)};
    most_words = std::max(most_words, words);
    before = c;
  }
  if (std::max(lines, most_words) > max_views) {
    throw InputError(fmt::format("has over {} lines, or numbers on a line", max_views));
  }
}

/// Finds the end of the first line. Line breaks inside a quoted cell do not end the line. A
/// quotation mark that neither opens nor closes a cell, as in 5", is an ordinary character.
std::size_t end_of_line(std::string_view text) {
  constexpr std::string_view cell_ends = ",;\t\r\n";
  const auto ends_cell = [&](std::size_t at) {
    return at >= text.size() || cell_ends.find(text[at]) != cell_ends.npos;
  };
  std::size_t at = 0;
  while ((at = text.find_first_of("\"#\r\n", at)) != text.npos && text[at] == '"') {
    const bool opens = at == 0 || ends_cell(at - 1);
    std::size_t close = opens ? text.find('"', at + 1) : text.npos;
    while (close != text.npos && text.substr(close).starts_with("\"\"")) {
      close = text.find('"', close + 2);
    }
    at = 1 + (close != text.npos && ends_cell(close + 1) ? close : at);
  }
  return std::min(text.find_first_of("\r\n", at), text.size());
}

/// Returns the non-empty lines below the titles. The titles go to `titles`, and the last comment
/// line above them goes to `comment`.
std::vector<Line> data_lines(std::string_view text, std::vector<std::string>& titles,
                             std::string& comment) {
  const auto is_point = [](char a, char b) { return a == '.' && is_digit(b); };
  const bool has_points = std::ranges::adjacent_find(text, is_point) != text.end();
  std::vector<Line> lines;
  for (Index number = 1; !text.empty(); ++number) {
    const std::size_t end = end_of_line(text);
    if (lines.empty() && text.starts_with('#')) comment = lower(text.substr(1, end - 1));
    std::string line = cleaned(text.substr(0, end), has_points);
    std::ranges::replace_if(line, [](char c) { return c == '\r' || c == '\n'; }, ' ');
    text.remove_prefix(end);
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, text.size()));

    if (split(line, gaps_and_comma).empty() || line.starts_with("```")) continue;
    const bool blank_end = has_blank_end(line);
    std::string name = take_file_name(line);
    lines.push_back({number, std::move(line), std::move(name), blank_end});
  }
  const auto words = [](const Line& line) { return split(line.text, gaps_and_comma); };
  auto first = std::ranges::find_if_not(lines, is_title, words);
  if (first == lines.end()) {
    throw InputError(lines.empty() ? "holds no numbers"
                                   : "has no line of numbers alone; the last is " +
                                         excerpt(lines.back().text));
  }
  // A line above the first clean row is a malformed row, and not a title, if it has as many words
  // as that row and two numbers. So is a line with three numeric cells, however long its text is.
  const auto is_row = [&, count = words(*first).size()](const Line& line) {
    const auto own = words(line);
    return (own.size() == count && std::ranges::count_if(own, is_numeric) >= 2) ||
           (count >= 3 && numeric_cells(line.text) >= 3);
  };
  while (first != lines.begin() && is_row(first[-1])) --first;
  for (auto line = lines.begin(); line != first; ++line) titles.push_back(lower(line->text));
  lines.erase(lines.begin(), first);
  return lines;
}

/// Replaces the first or last cell of each line by a plain word, if its heading is one such as
/// "name". A label such as "rib 3" would otherwise be read as a number.
void simplify_labels(std::vector<Line>& lines, std::string_view title) {
  const std::size_t mark = title.find_first_of(",;\t");
  if (mark == title.npos) return;
  const char separator = title[mark];
  const auto heads_labels = [](std::string_view heading) {
    const auto names = split("name label landmark note notes comment description", " ");
    const auto words = split(heading, " \"");
    return words.size() == 1 && std::ranges::count(names, words[0]) > 0;
  };
  const bool first = heads_labels(title.substr(0, mark));
  const bool last = heads_labels(title.substr(title.rfind(separator) + 1));
  for (Line& line : lines) {
    std::string& text = line.text;
    if (std::ranges::count(text, separator) != std::ranges::count(title, separator)) continue;
    if (last) text.replace(text.rfind(separator) + 1, text.npos, "label");
    if (first) text.replace(0, text.find(separator), "label");
  }
}

/// Spreadsheets may group digits, as in 1.204,5 or 1'204.5, which would read as other numbers.
void refuse_grouped_digits(const Line& line) {
  const bool semicolons = line.text.find(';') != line.text.npos;
  for (const std::string_view word : split(line.text, gaps)) {
    const std::size_t point = word.find('.');
    const bool by_point = semicolons && point != word.npos && word.rfind('.') == point &&
                          word.find(',') == point + 4 && word.rfind(',') == point + 4;
    const std::size_t mark = std::min({word.find('\''), word.find("\u00a0"), word.find("\u202f")});
    if (by_point ||
        (mark != word.npos && mark > 0 && is_digit(word[mark - 1]) && is_digit(word.back()))) {
      throw InputError(fmt::format(
          "line {}: {} seems to have a thousands separator; save the numbers without one",
          line.number, excerpt(line.text)));
    }
  }
}

/// Whether the last row holds the sums of the others, to the digits that a spreadsheet shows.
bool ends_in_sums(const NumberTable& table) {
  for (Index c = 0; c < table.columns; ++c) {
    const std::vector<double> values = table.column(c);
    const double sum = std::accumulate(values.begin(), values.end() - 1, 0.0);
    if (std::abs(sum - values.back()) > 0.01 * double(values.size())) return false;
  }
  return true;
}

/// Drops the words at the start or end of each line, such as a landmark's name, if all have some.
bool drop_labels(std::vector<Line>& lines, bool last) {
  const auto is_label = [](std::string_view word) {
    return !is_numeric(word) && word.find_first_of("+-.(#0123456789") != 0 &&
           !is_unsupported_unit(word);
  };
  std::vector<std::string> rests;
  for (const Line& line : lines) {
    auto words = split(line.text, gaps_and_comma);
    if (last) std::ranges::reverse(words);
    const auto kept = std::ranges::find_if_not(words, is_label);
    if (kept == words.begin() || kept == words.end()) return false;
    const std::size_t at = kept->data() - line.text.data();
    rests.push_back(last ? line.text.substr(0, at + kept->size()) : line.text.substr(at));
  }
  for (std::size_t k = 0; k < lines.size(); ++k) lines[k].text = std::move(rests[k]);
  return true;
}

/// Returns a title's cells if there is one for each column. A cell may hold spaces, as in "x (mm)".
std::vector<std::string> headings_in(std::string_view title, Index columns, bool label_before,
                                     bool label_after) {
  for (const std::string_view separators : {",;\t", ",;\t "}) {
    std::vector<std::string> cells;
    for (const auto cell : split(title, separators)) {
      if (const auto bare = split(cell, "\""); !bare.empty()) cells.emplace_back(trim(bare[0]));
    }
    if (label_before && std::ssize(cells) == columns + 1 + Index{label_after})
      cells.erase(cells.begin());
    if (label_after && std::ssize(cells) == columns + 1) cells.pop_back();
    if (std::ssize(cells) == columns) return cells;
  }
  return {};
}

/// Whether a cell reads as prose: it has over two words, or is a word such as "of" or "and".
bool is_prose(std::string_view cell) {
  const auto joining = split("in of are and the", " ");
  return split(cell, " ").size() > 2 || std::ranges::count(joining, cell) > 0;
}

constexpr std::string_view unit_gaps = " \t,;()[]\"";

/// Removes and returns the last title, if it is a row of units under the headings.
std::string take_units_row(std::vector<std::string>& titles) {
  const auto is_unit = [](std::string_view word) {
    const auto units = split("mm deg degree degrees ° radians -", " ");
    return is_unsupported_unit(word) || std::ranges::count(units, word) > 0;
  };
  if (titles.size() < 2 || !std::ranges::all_of(split(titles.back(), unit_gaps), is_unit))
    return {};
  std::string row = std::move(titles.back());
  titles.pop_back();
  return row;
}

/// Appends the units to the headings, as in "x mm". If the counts differ, each heading gets all
/// units.
void add_units(NumberTable& table, const std::string& row) {
  const auto units = split(row, unit_gaps);
  const std::string all = fmt::format(" {}", fmt::join(units, " "));
  table.titles.back() += all;
  for (std::size_t k = 0; k < table.headings.size(); ++k) {
    table.headings[k] += units.size() == table.headings.size() ? " " + std::string(units[k]) : all;
  }
}

/// Whether a word could be one number with a decimal comma, or with no mark at all.
bool allows_decimal_comma(std::string_view word) {
  const auto comma = word.find(',');
  if (comma == std::string_view::npos) return word.find('.') == std::string_view::npos;
  return comma > 0 && comma + 1 < word.size() && is_digit(word[comma - 1]) &&
         is_digit(word[comma + 1]) && word.find_first_of(".,") == word.find_last_of(".,");
}

/// Decides whether lines that all look like "12,5" are one column with decimal commas, or two
/// columns. Decimals repeat, wrap or start with 0, whereas a column of whole angles is monotonic.
bool pairs_are_decimals(const std::vector<Line>& lines) {
  std::vector<double> before;
  std::vector<double> after;
  for (const Line& line : lines) {
    const auto parts = split(line.text, gaps_and_comma);
    if (parts[1].size() > 1 && parts[1].starts_with('0')) return true;
    before.push_back(parse_number(parts[0]).value_or(0));
    after.push_back(parse_number(parts[1]).value_or(0));
  }
  const auto never = [&](auto relation) {
    return std::ranges::adjacent_find(after, relation) == after.end();
  };
  if (never(std::not_equal_to{})) return true;
  if (never(std::greater_equal{}) || never(std::less_equal{})) return false;
  if (!counts_rows(before)) return true;
  throw InputError(
      fmt::format("line {}: {} could be one number or two; use decimal points, or put a space "
                  "after a comma that separates",
                  lines.back().number, excerpt(lines.back().text)));
}

bool has_decimal_commas(const std::vector<Line>& lines, std::string_view title) {
  bool all_pairs = true;
  for (const Line& line : lines) {
    const auto words = split(line.text, gaps);
    if (!std::ranges::all_of(words, allows_decimal_comma)) return false;
    all_pairs = all_pairs && words.size() == 1 && words[0].find(',') != std::string_view::npos;
  }
  const auto headings = split(title, ",");
  const bool two_headings = headings.size() == 2 && !headings[1].starts_with(' ');
  return !all_pairs || (!two_headings && pairs_are_decimals(lines));
}

}  // namespace

std::vector<double> NumberTable::column(Index index) const {
  std::vector<double> values(rows());
  for (Index row = 0; row < rows(); ++row) values[row] = numbers[row * columns + index];
  return values;
}

bool is_unsupported_unit(std::string_view word) {
  const auto units = split("cm m um µm px pix pixel pixels vox voxel voxels rad", " ");
  return std::ranges::count(units, lower(word)) > 0;
}

bool counts_rows(std::span<const double> numbers) {
  const auto skips = [](double a, double b) { return b != a + 1; };
  return (numbers.front() == 0 || numbers.front() == 1) &&
         std::ranges::adjacent_find(numbers, skips) == numbers.end();
}

NumberTable parse_number_table(std::string_view text) {
  check_length(text);
  NumberTable table;
  std::string comment;
  auto lines = data_lines(text, table.titles, comment);
  const std::string units = take_units_row(table.titles);
  const std::string title = table.titles.empty() ? "" : table.titles.back();
  const std::string last_line = lower(lines.back().text);
  const auto last_words = split(last_line, gaps_and_comma);
  const bool totalled = lines.size() > 2 && !last_words.empty() &&
                        (last_words[0].starts_with("total") || last_words[0].starts_with("sum"));
  simplify_labels(lines, title);
  const bool label_before = drop_labels(lines, /*last=*/false);
  const bool label_after = drop_labels(lines, /*last=*/true);
  std::ranges::for_each(lines, refuse_grouped_digits);
  const bool decimal_commas = has_decimal_commas(lines, title);

  for (Line& line : lines) {
    if (decimal_commas) std::ranges::replace(line.text, ',', '.');
    concerning(fmt::format("line {}", line.number), [&] {
      const auto words = split(line.text, gaps_and_comma);
      for (const auto word : words) table.numbers.push_back(finite_number(word));
      if (table.columns == 0) table.columns = std::ssize(words);
      if (std::ssize(words) != table.columns) {
        throw InputError(fmt::format("has {} numbers, but line {} has {}", words.size(),
                                     lines.front().number, table.columns));
      }
      if (line.name.empty() != lines.front().name.empty()) {
        throw InputError(
            fmt::format("either this or line {} lacks a file's name", lines.front().number));
      }
    });
    if (!line.name.empty()) table.names.push_back(line.name);
    table.blank_end = table.blank_end || line.blank_end;
    table.blank_cell = table.blank_cell || has_blank_cell(line.text);
  }
  if (table.columns == 0) throw InputError("holds no numbers");
  if (totalled && table.names.empty() && ends_in_sums(table)) {
    table.numbers.resize(table.numbers.size() - table.columns);
  }
  table.headings = headings_in(title, table.columns, label_before, label_after);
  if (!units.empty()) add_units(table, units);
  if (table.titles.empty()) {
    // NumPy's savetxt writes its header as a comment. A remark in prose is no header.
    auto cells = headings_in(comment, table.columns, label_before, label_after);
    if (!cells.empty() && std::ranges::none_of(cells, is_prose)) {
      table.headings = std::move(cells);
      table.titles = {comment};
    }
  }
  return table;
}

void order_by_images(NumberTable& table, std::span<const std::filesystem::path> images) {
  if (table.names.empty() || table.names.size() != images.size()) return;
  // Images are often moved, and converted to another format, after they are listed.
  const auto key = [](std::string name) {
    std::ranges::replace(name, '\\', '/');
    return lower(std::filesystem::path(name).stem().string());
  };
  std::map<std::string, Index> rows;
  for (Index row = 0; row < table.rows(); ++row) rows[key(table.names[row])] = row;

  NumberTable ordered{.columns = table.columns, .blank_end = table.blank_end};
  for (const auto& image : images) {
    const auto row = rows.find(key(image.string()));
    if (row == rows.end()) {
      throw InputError(
          fmt::format("names files such as {}, but not {}; correct the names, or remove them to "
                      "take the rows in order",
                      excerpt(table.names.front()), image.string()));
    }
    const auto numbers = table.numbers.begin() + row->second * table.columns;
    ordered.numbers.insert(ordered.numbers.end(), numbers, numbers + table.columns);
    ordered.names.push_back(table.names[row->second]);
  }
  table = std::move(ordered);
}

}  // namespace conebeam
