#include "viewer/page_options.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "conebeam/error.hpp"
#include "conebeam/viewer.hpp"
#include "job/options/list.hpp"
#include "job/options/merge.hpp"
#include "job/options/table.hpp"

namespace conebeam {
namespace viewer {
namespace {

using PathField = std::optional<std::filesystem::path> ScanOptions::*;

const Option* option_named(std::string_view name) {
  const std::vector<Option>& all = job::all_options();
  const auto found = std::ranges::find(all, name, [](const Option& o) { return o.info.name; });
  return found == all.end() ? nullptr : &*found;
}

std::string shell_word(std::string_view text) {
  const auto is_plain = [](unsigned char c) {
    return (c < 128 && std::isalnum(c) != 0) ||
           std::string_view("+,-./:=_").find(char(c)) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? std::string(R"('\'')") : std::string(1, c);
  return word + "'";
}

}  // namespace

bool page_may_set(const OptionInfo& option) {
  constexpr std::array withheld{"entry",  "device",        "kernel", "threads",
                                "memory", "device-memory", "quiet",  "verbose"};
  return suits_viewer(option) && !option.name.starts_with("raw-") &&
         std::ranges::find(withheld, option.name) == withheld.end() &&
         !std::holds_alternative<PathField>(option_named(option.name)->field);
}

void set_from_page(ScanOptions& options, std::string_view assignment) {
  const std::string_view name = assignment.substr(0, assignment.find('='));
  const Option* option = option_named(name);
  if (option == nullptr || !page_may_set(option->info) || name == assignment) {
    throw InputError(fmt::format("the page cannot set --{}", name));
  }
  options.set(name, assignment.substr(name.size() + 1));
}

std::vector<std::pair<std::string_view, std::string>> option_texts(const ScanOptions& options) {
  std::vector<std::pair<std::string_view, std::string>> texts;
  for (const auto& [name, value] : job::option_values(options))
    texts.emplace_back(name, job::typed_text(value));
  return texts;
}

std::string fdk_command(const std::filesystem::path& scan, const ScanOptions& options) {
  std::string line = "conebeam fdk " + shell_word(scan.string());
  for (const auto& [name, text] : option_texts(options)) {
    line += name == "output" ? " -o" : fmt::format(" --{}", name);
    if (!option_named(name)->info.value.empty()) {
      line += " " + shell_word(text);
    } else if (text != "true") {
      line += "=false";
    }
  }
  return line;
}

}  // namespace viewer

bool suits_viewer(const OptionInfo& option) {
  return option.group != "Solver" && option.group != "Breathing" && !job::names_output(option) &&
         option.name != "verbose";
}

}  // namespace conebeam
