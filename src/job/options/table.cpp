// Parses, checks, merges and lists options, by walking the table in list.cpp.

#include "job/options/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <variant>

#include "io/text.hpp"
#include "job/options/list.hpp"
#include "job/options/values.hpp"
#include "views/stages.hpp"

namespace conebeam {
namespace job {
namespace {

namespace fs = std::filesystem;
using S = ScanOptions;

const Option& find_option(std::string_view name) {
  const auto found = std::ranges::find(all_options(), canonical_name(name),
                                       [](const Option& o) { return o.info.name; });
  if (found == all_options().end()) throw InputError("is not an option; see 'conebeam fdk --help'");
  return *found;
}

std::string dashed(std::string_view name) { return "--" + std::string(name); }

/// Calls `use` with the option's value, if it has one.
void with_value(const ScanOptions& options, const Option& option, const auto& use) {
  std::visit(
      [&]<class Field>(Field field) {
        if constexpr (std::is_same_v<Field, ByName>) {
          const auto entry = options.by_name.find(option.info.name);
          if (entry == options.by_name.end()) return;
          option.info.value.empty() ? use(entry->second != 0) : use(entry->second);
        } else if (options.*field) {
          use(*(options.*field));
        }
      },
      option.field);
}

template <class T>
void store(ScanOptions& options, const Option& option, const T& value) {
  if constexpr (std::is_same_v<T, bool> || std::is_same_v<T, double>) {
    if (std::holds_alternative<ByName>(option.field)) {
      options.by_name[std::string(option.info.name)] = double(value);
      return;
    }
  }
  options.*std::get<std::optional<T> S::*>(option.field) = value;
}

void reset(ScanOptions& options, const Option& option) {
  std::visit(
      [&]<class Field>(Field field) {
        if constexpr (std::is_same_v<Field, ByName>) {
          options.by_name.erase(std::string(option.info.name));
        } else {
          (options.*field).reset();
        }
      },
      option.field);
}

/// Whether an option has a value. A switch that is off does not count, so it contradicts nothing.
bool in_force(const ScanOptions& options, const Option& option) {
  bool given = false;
  with_value(options, option, [&]<class T>(const T& value) {
    given = true;
    if constexpr (std::is_same_v<T, bool>) given = value;
  });
  return given;
}

void check_limit(const ScanOptions& options, const Option& option) {
  std::vector<double> numbers;
  with_value(options, option, [&](const auto& value) { numbers = numbers_of(value); });
  for (const double number : numbers) {
    if (!std::isfinite(number)) throw InputError(fmt::format("{} is not a finite number", number));
    if (!option.limit.holds(number)) {
      throw InputError(fmt::format("must be {}, not {}", option.limit.wording, number));
    }
  }
}

void assign(ScanOptions& options, const Option& option, std::string_view text) {
  if (text.empty()) throw InputError("has no value");
  const auto parse_as = [&](auto value) {
    parse(text, value);
    store(options, option, value);
  };
  std::visit(
      [&]<class Field>(Field field) {
        if constexpr (std::is_same_v<Field, ByName>) {
          option.info.value.empty() ? parse_as(false) : parse_as(0.0);
        } else {
          parse(text, (options.*field).emplace());
        }
      },
      option.field);
  // Devices and kernels may be named in any letter case. HDF5 tells the cases of an entry apart.
  for (auto* name : {&options.device, &options.kernel}) {
    if (*name) *name = lower(**name);
  }
  check_limit(options, option);
}

/// The file that an option names, or null if it names none.
fs::path* file_of(ScanOptions& options, const Option& option) {
  const auto* field = std::get_if<std::optional<fs::path> S::*>(&option.field);
  if (field == nullptr) return nullptr;
  std::optional<fs::path>& value = options.**field;
  return !value || (*field == &S::signal && is_word_auto(*value)) ? nullptr : &*value;
}

bool has_exposure(const ScanOptions& options) {
  return options.flat || options.dark || options.i0 || options.i0_factors;
}

template <class Enum>
std::string choice_name(Enum value) {
  return std::string(split(choices<Enum>, "|").at(std::size_t(value)));
}

}  // namespace

std::string canonical_name(std::string_view name) {
  auto canonical = lower(name);
  std::ranges::replace(canonical, '_', '-');
  return canonical;
}

bool is_word_auto(const fs::path& value) { return lower(value.string()) == "auto"; }

void set_stored_option(ScanOptions& options, std::string_view key, std::string_view text,
                       const fs::path& folder) {
  concerning(excerpt(key), [&] {
    const Option& option = find_option(key);
    assign(options, option, text);
    if (fs::path* file = file_of(options, option)) *file = folder / *file;
  });
}

void check_options(const ScanOptions& options) {
  check_stage_options(options.by_name);
  if (options.input == PixelMeaning::line_integrals && has_exposure(options)) {
    throw InputError("--input line-integrals takes no --flat, --dark, --i0 or --i0-factors");
  }
  if (options.i0_factors && is_auto(options.i0)) {
    throw InputError("--i0 auto and --i0-factors contradict each other; give only one of them");
  }
  for (const Option& option : all_options()) {
    concerning(dashed(option.info.name), [&] { check_limit(options, option); });
    if (!in_force(options, option)) continue;
    for (const auto conflict : split(option.conflicts, " ")) {
      if (in_force(options, find_option(conflict))) {
        throw InputError(fmt::format("--{} and --{} contradict each other; give only one of them",
                                     option.info.name, conflict));
      }
    }
  }
}

ScanOptions override_options(ScanOptions base, const ScanOptions& upper) {
  // The table cannot list the conflicts of --input, because only its value line-integrals has any.
  if (has_exposure(upper) && base.input == PixelMeaning::line_integrals) base.input.reset();
  if (upper.input == PixelMeaning::line_integrals) {
    base.flat = base.dark = base.i0_factors = std::nullopt;
    base.i0.reset();
  }
  for (const Option& option : all_options()) {
    if (!in_force(upper, option)) continue;
    for (const auto conflict : split(option.conflicts, " ")) reset(base, find_option(conflict));
  }
  // A box sets the size, unless it is given together with one.
  if (upper.box) base.size.reset();
  if (upper.size && upper.voxel) base.box.reset();
  // --geometry-format describes one geometry file, and is dropped along with that file.
  if (upper.geometry || !base.geometry) base.geometry_format.reset();
  // The factors are what --i0 auto finds, so each displaces the other.
  if (is_auto(upper.i0)) base.i0_factors.reset();
  if (upper.i0_factors && is_auto(base.i0)) base.i0.reset();
  for (const Option& option : all_options()) {
    with_value(upper, option, [&](const auto& value) { store(base, option, value); });
  }
  return base;
}

ScanOptions select_options(ScanOptions options, const OptionFilter& wanted) {
  for (const Option& option : all_options()) {
    if (!wanted(option.info)) reset(options, option);
  }
  return options;
}

std::vector<std::string> names_in_force(const ScanOptions& options, const OptionFilter& wanted) {
  std::vector<std::string> names;
  for (const Option& option : all_options()) {
    if (wanted(option.info) && in_force(options, option)) names.push_back(dashed(option.info.name));
  }
  return names;
}

void refuse_any(const ScanOptions& given, const OptionFilter& kind, const std::string& why) {
  const std::vector<std::string> names = names_in_force(given, kind);
  if (!names.empty()) throw InputError(names.front() + " " + why);
}

ScanOptions map_paths(ScanOptions options, const std::function<fs::path(const fs::path&)>& map) {
  for (const Option& option : all_options()) {
    if (fs::path* file = file_of(options, option)) *file = map(*file);
  }
  return options;
}

std::vector<std::pair<std::string_view, OptionValue>> option_values(const ScanOptions& options) {
  std::vector<std::pair<std::string_view, OptionValue>> values;
  for (const Option& option : all_options()) {
    with_value(options, option, [&](const auto& value) {
      values.emplace_back(option.info.name, plain_value(value));
    });
  }
  return values;
}

std::string typed_text(const OptionValue& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  if (const auto* is_on = std::get_if<bool>(&value)) return fmt::to_string(*is_on);
  return fmt::to_string(fmt::join(std::get<std::vector<double>>(value), ","));
}

std::string comparison_key(const ScanOptions& options) {
  std::string key;
  for (const auto& [name, value] : option_values(options))
    key += fmt::format("{}={}", name, typed_text(value)) + '\0';
  return key;
}

std::vector<std::string_view> differing_options(const ScanOptions& a, const ScanOptions& b) {
  const auto others = option_values(b);
  std::vector<std::string_view> names;
  for (const auto& [name, value] : option_values(a)) {
    const auto other = std::ranges::find(others, name, [](const auto& pair) { return pair.first; });
    if (other != others.end() && other->second != value) names.push_back(name);
  }
  return names;
}

}  // namespace job

using namespace job;

std::string to_string(PixelMeaning meaning) { return choice_name(meaning); }
std::string to_string(Motion motion) { return choice_name(motion); }
std::string to_string(RotationSense direction) { return choice_name(direction); }
std::string to_string(Filter filter) { return choice_name(filter); }
std::string to_string(Precision precision) { return choice_name(precision); }
std::string to_string(Method method) { return choice_name(method); }
std::string to_string(Start start) { return choice_name(start); }
std::string to_string(PatientPosition position) { return choice_name(position); }

void ScanOptions::set(std::string_view name, std::string_view text) {
  concerning(dashed(name), [&] { assign(*this, find_option(name), text); });
}

std::vector<OptionInfo> list_options() {
  std::vector<OptionInfo> list(all_options().size());
  std::ranges::transform(all_options(), list.begin(), &Option::info);
  return list;
}

}  // namespace conebeam
