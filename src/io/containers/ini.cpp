#include "io/containers/ini.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

// Without SI_IMPLEMENTATION, Debian's header leaves its templates to a library that needs all of
// ICU.
#define SI_NO_CONVERSION
#define SI_IMPLEMENTATION
#include <SimpleIni.h>

#include "io/text.hpp"

namespace conebeam::scanners {
namespace {

std::string folded(std::string_view name) {
  std::string result = lower(name);
  std::erase(result, ' ');
  return result;
}

}  // namespace

void IniSection::add(std::string_view key, std::string_view value) {
  values_.emplace(folded(key), value);
}

std::string IniSection::text(std::string_view key) const {
  const auto [first, last] = values_.equal_range(folded(key));
  for (auto other = first; other != last; ++other) {
    if (other->second == first->second) continue;
    throw InputError(fmt::format("{}: [{}] {} is both {} and {}", file_.string(), name_, key,
                                 excerpt(first->second), excerpt(other->second)));
  }
  return first == last ? "" : first->second;
}

std::string IniSection::word(std::string_view key) const { return lower(text(key)); }

double IniSection::number(std::string_view key) const {
  // Someone who edits the file by hand may add quotes or a comment.
  std::string digits = text(key);
  digits = digits.substr(0, digits.find_first_of("#;"));
  std::erase(digits, '"');
  const auto value = parse_number(trim(digits));
  if (!value || !std::isfinite(*value)) throw InputError(about(key, "it should be a number"));
  return *value;
}

double IniSection::positive(std::string_view key) const {
  const double value = number(key);
  if (value <= 0) throw InputError(about(key, "it should be positive"));
  return value;
}

Index IniSection::count(std::string_view key, Index limit) const {
  const double value = number(key);
  if (value < 1 || value > double(limit) || value != std::trunc(value)) {
    throw InputError(about(key, fmt::format("it should be a whole number from 1 to {}", limit)));
  }
  return Index(value);
}

std::string IniSection::about(std::string_view key, std::string_view remark) const {
  return fmt::format("{}: [{}] {} is {}: {}", file_.string(), name_, key,
                     has(key) ? excerpt(text(key)) : "missing", remark);
}

IniFile::IniFile(std::filesystem::path path) : path_(std::move(path)) {
  CSimpleIniA ini(/*utf8=*/true, /*repeated keys=*/true);
  const auto text = concerning(path_.string(), [&] { return read_text(path_, max_header_bytes); });
  if (ini.LoadData(text) < 0) {
    throw InputError(path_.string() + ": cannot be read as an INI file");
  }
  CSimpleIniA::TNamesDepend names;
  ini.GetAllSections(names);
  for (const auto& name : names) {
    Entries& entries = sections_[folded(name.pItem)];
    for (const auto& [key, value] : *ini.GetSection(name.pItem)) {
      entries.emplace_back(key.pItem, value);
    }
  }
}

bool IniFile::has(std::string_view section) const { return sections_.contains(folded(section)); }

IniSection IniFile::operator[](std::string_view section) const {
  IniSection found(path_, section);
  if (!has(section)) return found;
  for (const auto& [key, value] : sections_.at(folded(section))) found.add(key, value);
  return found;
}

}  // namespace conebeam::scanners
