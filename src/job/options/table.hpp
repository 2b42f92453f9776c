#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "conebeam/options.hpp"

namespace conebeam::job {

/// An option's name as the table has it: in lower case, with - for _.
std::string canonical_name(std::string_view name);

/// Whether the value of `signal`, which is otherwise a path, is the word "auto".
bool is_word_auto(const std::filesystem::path& value);

/// Works like ScanOptions::set, for a key that was read from a file. Messages spell the key as the
/// file does, and a relative path starts from the file's `folder`.
void set_stored_option(ScanOptions& options, std::string_view key, std::string_view text,
                       const std::filesystem::path& folder);

/// Throws InputError for a value out of range, or for options that contradict each other.
void check_options(const ScanOptions& options);

/// Returns `base` overridden by `upper`. Each option of `upper` replaces the same option in `base`,
/// and removes those that conflict with it.
ScanOptions override_options(ScanOptions base, const ScanOptions& upper);

using OptionFilter = std::function<bool(const OptionInfo&)>;

/// Returns only the options for which `wanted` is true.
ScanOptions select_options(ScanOptions options, const OptionFilter& wanted);

/// The names, such as "--rings", of the `wanted` options that have a value or are switched on.
std::vector<std::string> names_in_force(const ScanOptions& options, const OptionFilter& wanted);

/// Throws InputError if an option that matches `kind` is in force. The message is the option's name
/// followed by `why`.
void refuse_any(const ScanOptions& given, const OptionFilter& kind, const std::string& why);

/// The options, with `map` applied to each that names a file.
ScanOptions map_paths(
    ScanOptions options,
    const std::function<std::filesystem::path(const std::filesystem::path&)>& map);

/// The names of the options to which both sets give a value, but not the same one.
std::vector<std::string_view> differing_options(const ScanOptions& a, const ScanOptions& b);

/// An option's value as files hold it: a switch, a text, or one or more numbers.
using OptionValue = std::variant<bool, std::string, std::vector<double>>;

/// The name and the value of each option that has one.
std::vector<std::pair<std::string_view, OptionValue>> option_values(const ScanOptions& options);

/// A value as it would be typed after its option.
std::string typed_text(const OptionValue& value);

/// Returns a text that is the same for two sets of options only if they are equal. Unlike
/// to_toml(), it accepts paths that are not UTF-8.
std::string comparison_key(const ScanOptions& options);

}  // namespace conebeam::job
