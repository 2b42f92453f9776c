#include "io/images/series.hpp"

#include <algorithm>
#include <charconv>
#include <map>
#include <span>

#include "io/images/format.hpp"
#include "io/text.hpp"

namespace conebeam::images {
namespace {

/// A number in a name, such as 0012, 12.5 or the -30 of "view_-30".
struct Number {
  std::size_t begin = 0;
  std::size_t point = 0;  ///< Where the whole part ends.
  std::size_t end = 0;
  long double value = 0;  ///< Wide enough for a time in nanoseconds.

  [[nodiscard]] int decimals() const { return point == end ? 0 : int(end - point - 1); }
};

struct Name {
  const Candidate* file;
  /// The lower-case name, with a slash for each number and the format at the end.
  std::string shape;
  std::vector<Number> numbers;

  [[nodiscard]] const std::string& text() const { return file->name; }
};

/// Names that differ only in their numbers. One of those, the counter, gives the order.
struct Series {
  std::vector<Name> names;
  std::size_t counter = 0;

  [[nodiscard]] Index wanted() const {
    return std::ranges::count_if(names, [](const Name& name) { return !name.file->excluded; });
  }
};

bool is_digit(std::string_view text, std::size_t at) {
  return at < text.size() && text[at] >= '0' && text[at] <= '9';
}

Number scan_number(std::string_view text, std::size_t begin) {
  Number number{begin};
  std::size_t at = begin + (text[begin] == '-' ? 1 : 0);
  for (; is_digit(text, at); ++at) number.value = 10 * number.value + (text[at] - '0');
  number.point = at;
  if (text.substr(at).starts_with('.') && is_digit(text, at + 1)) {
    long double scale = 1;
    for (++at; is_digit(text, at); ++at, scale *= 10) {
      number.value = 10 * number.value + (text[at] - '0');
    }
    number.value /= scale;
  }
  number.end = at;
  if (text[begin] == '-') number.value = -number.value;
  return number;
}

Name parse(const Candidate& file) {
  const Format* format = find_format(file.name);
  const std::string stem =
      lower(file.name.substr(0, file.name.size() - (format ? format->extension.size() : 0)));
  Name name{&file};
  for (std::size_t at = 0; at < stem.size();) {
    // A hyphen is a sign only where it cannot be the separator.
    const bool sign = (stem[at] == '-' || stem[at] == '+') && is_digit(stem, at + 1) &&
                      (at == 0 || stem[at - 1] == '_');
    if (sign && stem[at] == '+') ++at;
    if (sign || is_digit(stem, at)) {
      at = name.numbers.emplace_back(scan_number(stem, at)).end;
      name.shape += '/';
    } else {
      name.shape += stem[at++];
    }
  }
  if (format) name.shape += fmt::format(".{}", format->name);
  return name;
}

/// Reads the point in "scan2.1" to "scan2.360" as a separator, since the whole part never changes.
void split_false_decimals(std::vector<Name>& names, std::size_t field) {
  const long double whole = std::trunc(names[0].numbers[field].value);
  const auto same_whole = [&](const Name& name) {
    return name.numbers[field].decimals() > 0 && std::trunc(name.numbers[field].value) == whole;
  };
  if (whole == 0 || !std::ranges::all_of(names, same_whole)) return;
  for (Name& name : names) {
    name.numbers[field] = scan_number(name.text(), name.numbers[field].point + 1);
  }
}

/// Reads the hyphen in "scan_-1" to "scan_-360" as a separator, since every name has it.
void drop_false_signs(std::vector<Name>& names, std::size_t field) {
  const auto negative = [&](const Name& name) { return std::signbit(name.numbers[field].value); };
  if (!std::ranges::all_of(names, negative)) return;
  for (Name& name : names) {
    name.numbers[field] = scan_number(name.text(), name.numbers[field].begin + 1);
  }
}

/// Returns the numeric field with the most distinct values, and their count. An angle or a time may
/// tie with a running number, so a tie goes to whole numbers and then to the smallest spread.
std::pair<std::size_t, Index> find_counter(const std::vector<Name>& names) {
  std::size_t counter = 0;
  std::tuple<Index, bool, long double> best{};
  for (std::size_t field = 0; field < names[0].numbers.size(); ++field) {
    std::vector<long double> values;
    bool whole = true;
    for (const Name& name : names) {
      values.push_back(name.numbers[field].value);
      whole = whole && name.numbers[field].decimals() == 0;
    }
    std::ranges::sort(values);
    const long double spread = values.back() - values.front();
    const Index different = std::unique(values.begin(), values.end()) - values.begin();
    if (const std::tuple merit{different, whole, -spread}; merit >= best) {
      best = merit;
      counter = field;
    }
  }
  return {counter, std::get<0>(best)};
}

/// Splits names of one shape into series: scan1_007 and scan2_007 belong to two.
void add_series(std::vector<Name> names, std::vector<Series>& all) {
  if (names[0].numbers.empty()) {
    for (Name& name : names) all.push_back({{std::move(name)}});
    return;
  }
  for (std::size_t field = 0; field < names[0].numbers.size(); ++field) {
    drop_false_signs(names, field);
    split_false_decimals(names, field);
  }
  const auto [counter, different] = find_counter(names);
  const bool repeats = different < std::ssize(names);
  std::map<std::vector<long double>, std::vector<Name>> groups;
  for (Name& name : names) {
    std::vector<long double> label;
    for (std::size_t field = 0; repeats && field < name.numbers.size(); ++field) {
      if (field != counter) label.push_back(name.numbers[field].value);
    }
    groups[label].push_back(std::move(name));
  }
  for (auto& [label, group] : groups) {
    std::ranges::sort(group, {},
                      [at = counter](const Name& name) { return name.numbers[at].value; });
    all.push_back({std::move(group), counter});
  }
}

std::vector<Series> find_series(const std::vector<Candidate>& candidates) {
  std::map<std::string, std::vector<Name>> shapes;
  for (const Candidate& candidate : candidates) {
    Name name = parse(candidate);
    auto& group = shapes[name.shape];
    group.push_back(std::move(name));
  }
  std::vector<Series> all;
  for (auto& [shape, names] : shapes) add_series(std::move(names), all);
  std::erase_if(all, [](const Series& series) { return series.wanted() == 0; });
  return all;
}

/// Returns a name of the series with its counter replaced by `text`.
std::string with_counter(const Series& series, const Name& name, std::string_view text) {
  const Number& number = name.numbers[series.counter];
  return std::string(name.text()).replace(number.begin, number.end - number.begin, text);
}

std::string pattern_of(const Series& series) {
  const Name& first = series.names.front();
  return series.names.size() == 1 ? first.text() : with_counter(series, first, "*");
}

std::string describe(const Series& series) {
  if (series.names.size() == 1) return pattern_of(series);
  return fmt::format("{} ({} files)", pattern_of(series), series.wanted());
}

bool mentions(const Series& series, std::initializer_list<std::string_view> words) {
  const std::string& shape = series.names.front().shape;
  return std::ranges::any_of(words, [&](auto word) { return shape.find(word) != shape.npos; });
}

bool is_auxiliary(const Series& series) {
  return mentions(series, {"flat", "dark", "white", "bright", "background", "reference", "preview",
                           "thumb", "original"});
}

bool named_as_views(const Series& series) {
  return mentions(series, {"proj", "sino"}) && !is_auxiliary(series);
}

bool may_be_previews(const Series& series) {
  const Format* format = find_format(series.names.front().text());
  return format != nullptr && format->for_previews;
}

/// Drops series of JPEG and BMP files that lie beside images in another format, unless they far
/// outnumber those. When views are sought, they need only outnumber flats and darks in another
/// format.
void drop_previews(std::vector<Series>& all, bool seeks_views, Selection& selection) {
  const auto yields_to = [&](const Series& pictures, const Series& other) {
    if (may_be_previews(other)) return false;
    if (mentions(pictures, {"preview", "thumb"})) return true;
    if (seeks_views && named_as_views(other)) return true;
    const Index odds = seeks_views && is_auxiliary(other) ? 1 : preview_ratio;
    return pictures.wanted() <= odds * other.wanted();
  };
  std::vector<Series> kept;
  for (const Series& series : all) {
    const auto displaces = [&](const Series& other) { return yields_to(series, other); };
    if (!may_be_previews(series) || std::ranges::none_of(all, displaces)) {
      kept.push_back(series);
    } else if (series.wanted() > 1) {
      selection.notes.push_back(fmt::format("passed over {} as previews", describe(series)));
    }
  }
  all = std::move(kept);
}

/// Chooses the longest series that is not named like flats, darks or previews. Refuses the folder
/// if another series is nearly as likely.
const Series& choose_main(const Path& folder, const std::vector<Series>& all) {
  // A whole stack can be a single file, so a name like that of views counts as two files.
  const auto weight = [](const Series& series) {
    return std::max<Index>(series.wanted(), named_as_views(series) ? 2 : 1);
  };
  const Series& main = *std::ranges::max_element(all, {}, [&](const Series& series) {
    return std::pair(!is_auxiliary(series), weight(series));
  });
  for (const Series& other : all) {
    // A sample can be called "dark_chocolate", so a far longer series is a rival under any name.
    const bool rival = is_auxiliary(other) && !is_auxiliary(main)
                           ? !named_as_views(main) && weight(other) > 8 * weight(main)
                           : 2 * weight(other) > weight(main);
    if (&other == &main || !rival) continue;
    refuse(folder, "it is ambiguous whether {} or {} is meant; name one, as in '{}'",
           describe(main), describe(other), (folder / pattern_of(main)).string());
  }
  return main;
}

/// Refuses a series that repeats a number, or that is evenly numbered except for some gaps. Returns
/// whether the numbering is even.
bool check_numbering(const Path& folder, const Series& series) {
  std::span<const Name> names = series.names;
  while (names.front().file->excluded) names = names.subspan(1);
  while (names.back().file->excluded) names = names.first(names.size() - 1);
  if (names.size() < 2) return true;
  const auto number = [&](std::size_t i) -> const Number& {
    return names[i].numbers[series.counter];
  };

  // Steps are in units of the last digit.
  int decimals = 0;
  for (std::size_t i = 0; i < names.size(); ++i)
    decimals = std::max(decimals, number(i).decimals());
  const double scale = std::pow(10.0, decimals);
  std::vector<double> steps;
  for (std::size_t i = 1; i < names.size(); ++i) {
    steps.push_back(std::round(double(number(i).value - number(i - 1).value) * scale));
    if (steps.back() == 0) {
      refuse(folder, "{} and {} have the same number", names[i - 1].text(), names[i].text());
    }
  }
  std::vector<double> sorted = steps;
  std::ranges::sort(sorted);
  const double usual = sorted[(sorted.size() - 1) / 2];
  // Angles are rounded, so their steps can differ by a unit.
  const double slack = decimals > 0 && usual > 3 ? 1 : 0;

  std::vector<std::size_t> gaps;
  double missing = 0;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const double multiple = std::round(steps[i] / usual);
    if (std::abs(steps[i] - multiple * usual) > slack * multiple) return false;
    if (multiple > 1) gaps.push_back(i);
    missing += multiple - 1;
  }
  if (gaps.empty()) return true;
  // Frequent gaps mean that the numbers are no counter. They may be angles 1.5° apart, in whole
  // degrees.
  if (gaps.size() > 3 && 4 * gaps.size() > steps.size()) return false;

  const Name& before = names[gaps[0]];
  const Number& last = number(gaps[0]);
  const std::string text =
      fmt::format("{:0{}.{}f}", double(last.value) + usual / scale,
                  last.point - last.begin + (decimals > 0 ? decimals + 1 : 0), decimals);
  refuse(folder / with_counter(series, before, text), "is missing: the series goes from {} to {}{}",
         before.text(), names[gaps[0] + 1].text(),
         missing > 1 ? fmt::format(", and lacks {} images in all", missing) : "");
}

void append_names(const Series& series, Selection& selection) {
  for (const Name& name : series.names) {
    if (!name.file->excluded) selection.names.push_back(name.text());
  }
}

}  // namespace

Selection select_all(const std::vector<Candidate>& candidates) {
  Selection selection;
  std::vector<Series> all = find_series(candidates);
  drop_previews(all, false, selection);
  for (const Series& series : all) append_names(series, selection);
  return selection;
}

Selection select_series(const Path& folder, const std::vector<Candidate>& candidates) {
  Selection selection;
  std::vector<Series> all = find_series(candidates);
  drop_previews(all, true, selection);
  const Series& main = choose_main(folder, all);
  append_names(main, selection);
  if (!check_numbering(folder, main)) {
    selection.notes.push_back(fmt::format(
        "{} is unevenly numbered, so a missing image would not be noticed", describe(main)));
  }

  constexpr Index max_listed = 20;
  std::string others;
  Index count = 0;
  for (const Series& series : all) {
    if (&series == &main || ++count > max_listed) continue;
    others += (others.empty() ? "" : ", ") + describe(series);
  }
  if (count > max_listed) others += fmt::format(" and {} more", count - max_listed);
  if (count > 0) {
    selection.notes.push_back(fmt::format("read {} and passed over {}", describe(main), others));
  }
  return selection;
}

}  // namespace conebeam::images
