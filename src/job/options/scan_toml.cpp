#include "job/options/scan_toml.hpp"

#include <fmt/format.h>
// For some bad input, toml++ 3.3 fails an assertion before it reports the error, and with NDEBUG it
// turns that assertion into a false assumption. Both are disabled here.
#undef NDEBUG
#define TOML_ASSERT(condition) static_cast<void>(0)
#include <toml++/toml.h>

#include <algorithm>
#include <cctype>
#include <set>
#include <sstream>

#include "io/text.hpp"
#include "job/options/table.hpp"

namespace conebeam {
namespace job {
namespace {

constexpr int newest_version = 1;

/// Returns what follows the string in `key = "string"`, or the whole line if it has another form.
std::string_view after_string(std::string_view line) {
  const std::size_t equals =
      line.find_first_not_of(" \t-_0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ");
  if (equals == line.npos || line[equals] != '=' || std::isalpha(trim(line)[0]) == 0) return line;
  const std::string_view value = trim(line.substr(equals + 1));
  if (!value.starts_with('"') && !value.starts_with('\'')) return line;
  for (std::size_t k = 1; k < value.size(); ++k) {
    if (value[k] == value[0]) return value.substr(k + 1);
    if (value[k] == '\\' && value[0] == '"') ++k;
  }
  return line;
}

/// Refuses characters that are not ASCII, such as the unit in "pixel = 200 µm", unless they are in
/// a comment or a one-line string. toml++ 3.3 has undefined behaviour for them elsewhere.
void require_ascii(std::string_view text) {
  const bool long_strings = text.find(R"(""")") != text.npos;
  for (const std::string_view line : split(text, "\n")) {
    std::string_view rest = line;
    if (!long_strings) {
      rest = after_string(line);
      rest = rest.substr(0, rest.find('#'));
    }
    if (std::ranges::any_of(rest, [](unsigned char c) { return c > 127; })) {
      throw InputError(excerpt(trim(line)) +
                       " has a character that is not ASCII outside plain quotes");
    }
  }
}

toml::table parse_toml(const std::string& text) {
  require_ascii(text);
  // The parser bounds the nesting of lists, but not that of dotted keys.
  constexpr int max_dots = 4096;
  if (std::ranges::count(text, '.') > max_dots) {
    throw InputError(fmt::format("has over {} dots, so it is no list of options", max_dots));
  }
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    const bool comma = error.description().ends_with("saw ','");
    const bool word = error.description().starts_with("Error while parsing value");
    throw InputError(fmt::format("line {}: {}{}", error.source().begin.line, error.description(),
                                 comma  ? "; the decimal mark is a point, and lists are in [ ]"
                                 : word ? "; words and paths stand in quotes"
                                        : ""));
  }
}

/// Returns a value as it would be typed on the command line, so that one parser serves both.
std::string option_text(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* flag = node.as_boolean()) return flag->get() ? "true" : "false";
  if (const auto* number = node.as_integer()) return std::to_string(number->get());
  if (const auto* number = node.as_floating_point()) return fmt::format("{}", number->get());
  if (const auto* array = node.as_array()) {
    std::vector<std::string> items;
    for (const auto& item : *array) items.push_back(option_text(item));
    return fmt::format("{}", fmt::join(items, ","));
  }
  throw InputError("must be a number, a string, true, false or a list; there are no [sections]");
}

/// Formats one key and its value. Writing a whole toml::table would sort the keys, and print 0.1
/// with 17 digits.
std::string toml_line(std::string_view name, const OptionValue& value) {
  const auto* text = std::get_if<std::string>(&value);
  if (text == nullptr) {
    const auto* numbers = std::get_if<std::vector<double>>(&value);
    return numbers != nullptr && numbers->size() > 1
               ? fmt::format("{} = [{}]\n", name, fmt::join(*numbers, ", "))
               : fmt::format("{} = {}\n", name, typed_text(value));
  }
  std::ostringstream line;
  line << name << " = "
       << toml::toml_formatter(toml::value(*text), toml::format_flags::allow_unicode_strings)
       << '\n';
  if (parse_toml(line.str())[name] != *text)
    throw InputError(excerpt(*text) + " is not UTF-8, which TOML needs");
  return line.str();
}

void check_version(const toml::node& node) {
  const auto version = parse_number(option_text(node));
  if (version == newest_version) return;
  if (version > newest_version) {
    throw InputError(fmt::format("{} needs a newer conebeam; this one reads version {}", *version,
                                 newest_version));
  }
  throw InputError(fmt::format("must be {}", newest_version));
}

}  // namespace

ScanToml read_scan_toml(const std::filesystem::path& path) {
  return concerning(path.string(), [&] {
    const toml::table table = parse_toml(read_text(path, max_header_bytes));
    // The version is checked first, because a newer version explains any key that is unknown here.
    for (const auto& entry : table) {
      if (canonical_name(entry.first) != "version") continue;
      concerning("version", [&] { check_version(entry.second); });
    }

    ScanToml contents;
    std::set<std::string> seen;
    for (const auto& entry : table) {
      const std::string_view key = entry.first;
      if (!seen.insert(canonical_name(key)).second) {
        throw InputError(excerpt(key) + " is given twice, in different spellings");
      }
      if (canonical_name(key) == "version") continue;
      const auto text = concerning(excerpt(key), [&] { return option_text(entry.second); });
      if (canonical_name(key) == "scan") {
        if (text.empty()) throw InputError(excerpt(key) + ": has no value");
        contents.scan = path.parent_path() / text;
      } else {
        set_stored_option(contents.options, key, text, path.parent_path());
      }
    }
    check_options(contents.options);
    return contents;
  });
}

std::string scan_toml_text(const ScanToml& contents) {
  std::string text = fmt::format("version = {}\n", newest_version);
  if (contents.scan) text += toml_line("scan", contents.scan->string());
  for (const auto& [name, value] : option_values(contents.options)) text += toml_line(name, value);
  return text;
}

}  // namespace job

std::string to_toml(const ScanOptions& options) {
  return job::scan_toml_text({.options = options});
}

}  // namespace conebeam
