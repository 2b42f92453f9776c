#include "io/images/fields.hpp"

#include <algorithm>

namespace conebeam::images {

std::optional<std::vector<double>> parse_numbers(std::string_view text) {
  std::vector<double> numbers;
  for (const std::string_view word : split(text, " \t,()")) {
    const std::optional<double> number = parse_number(word);
    if (!number || !std::isfinite(*number)) return {};
    numbers.push_back(*number);
  }
  return numbers;
}

std::string to_text(Vec3 vector, std::string_view separator) {
  // Adding zero turns -0 into 0.
  return fmt::format("{1}{0}{2}{0}{3}", separator, vector.x + 0.0, vector.y + 0.0, vector.z + 0.0);
}

void Fields::add(std::string_view name, std::string_view value) {
  values_[lower(trim(name))] = trim(value);
}

bool Fields::add_line(std::string_view line, char separator) {
  const std::size_t at = line.find(separator);
  if (at != line.npos) add(line.substr(0, at), line.substr(at + 1));
  return at != line.npos;
}

std::string_view Fields::which(std::initializer_list<std::string_view> names) const {
  const auto* found = std::ranges::find_if(names, [&](auto name) { return has(name); });
  return found == names.end() ? *names.begin() : *found;
}

const std::string& Fields::text(std::string_view name) const {
  if (!has(name)) refuse(path_, "the header has no \"{}\"", name);
  return values_.at(lower(name));
}

std::string Fields::word(std::string_view name) const { return has(name) ? lower(text(name)) : ""; }

std::vector<double> Fields::numbers(std::string_view name, Index count) const {
  // In a lone number, a comma can only be the decimal mark.
  if (const auto lone = parse_number(text(name)); count == 1 && lone && std::isfinite(*lone)) {
    return {*lone};
  }
  const auto numbers = parse_numbers(text(name));
  if (!numbers || std::ssize(*numbers) != count) {
    reject(name, fmt::format("it should be {} finite numbers", count));
  }
  return *numbers;
}

std::vector<Index> Fields::integers(std::string_view name) const {
  const auto numbers = parse_numbers(text(name));
  if (!numbers || numbers->empty()) reject(name, "it should be whole numbers");
  std::vector<Index> integers;
  for (const double number : *numbers) {
    if (number != std::trunc(number)) reject(name, "it should be whole numbers");
    if (std::abs(number) > 0x1p53) reject(name, "that is too large");
    integers.push_back(Index(number));
  }
  return integers;
}

Index Fields::integer(std::string_view name, Index otherwise) const {
  if (!has(name)) return otherwise;
  const std::vector<Index> all = integers(name);
  if (all.size() != 1) reject(name, "it should be one number");
  return all[0];
}

std::optional<double> Fields::millimetres(std::string_view name, std::string_view unit) const {
  if (unit.empty() || unit == "px" || unit.starts_with("pixel") || unit.starts_with("voxel")) {
    return {};
  }
  const auto mm = millimetres_in(unit);
  if (!mm) reject(name, "that is no known length; save the image with a unit such as mm");
  return mm;
}

void Fields::reject(std::string_view name, std::string_view why) const {
  std::string value = text(name).substr(0, 100);
  std::ranges::replace_if(value, [](unsigned char c) { return c < ' '; }, '?');
  refuse(path_, "\"{}\" is \"{}\": {}", name, value, why);
}

HeaderLines::HeaderLines(const File& file) : file_(file), text_(file.head(4096)) {
  if (text_.starts_with("\xEF\xBB\xBF")) offset_ = 3;
}

std::optional<std::string_view> HeaderLines::next() {
  while (text_.find('\n', offset_) == text_.npos && std::ssize(text_) < file_.size()) {
    if (std::ssize(text_) >= max_header_bytes) {
      refuse(file_.path(), "its header does not end within {} MiB", max_header_bytes >> 20);
    }
    text_ = file_.head(4 * std::ssize(text_));
  }
  if (offset_ == text_.size()) return {};
  const std::size_t begin = offset_;
  offset_ = std::min(text_.find('\n', begin), text_.size() - 1) + 1;
  return trim(std::string_view(text_).substr(begin, offset_ - begin));
}

Vec3 to_vector(std::span<const double> numbers, Vec3 otherwise) {
  const auto at = [&](int axis) {
    return axis < std::ssize(numbers) ? numbers[axis] : otherwise[axis];
  };
  return {at(0), at(1), at(2)};
}

std::optional<double> millimetres_in(std::string_view unit) {
  std::string name = lower(trim(unit));
  // The micro sign and the Greek mu, in UTF-8, in Latin-1 and as ImageJ escapes them.
  for (const std::string_view micro : {"µ", "μ", "\xb5", "\\u00b5", "\\u03bc"}) {
    if (name.starts_with(micro)) name.replace(0, micro.size(), "u");
  }
  if (name.ends_with('.')) name.pop_back();
  std::erase_if(name, [](char c) { return c == ' ' || c == '-' || c == '_'; });
  if (name == "u" || name == "mum" || name == "mikrometer") name = "um";
  if (name == "inches") name = "inch";
  if (name.size() > 4 && name.ends_with('s')) name.pop_back();
  if (name.ends_with("metre")) name.replace(name.size() - 2, 2, "er");
  static constexpr std::pair<std::string_view, double> units[] = {
      {"m", 1000},          {"meter", 1000},    {"dm", 100},
      {"decimeter", 100},   {"in", 25.4},       {"inch", 25.4},
      {"cm", 10},           {"centimeter", 10}, {"mm", 1},
      {"millimeter", 1},    {"um", 1e-3},       {"micron", 1e-3},
      {"micrometer", 1e-3}, {"nm", 1e-6},       {"nanometer", 1e-6},
      {"angstrom", 1e-7},   {"\u00c5", 1e-7},   {"\u212b", 1e-7},
      {"\\u00c5", 1e-7},    {"\\u212b", 1e-7},  {"pm", 1e-9},
      {"picometer", 1e-9}};
  for (const auto& [known, length] : units) {
    if (known == name) return length;
  }
  return {};
}

}  // namespace conebeam::images
