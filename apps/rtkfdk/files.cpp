#include "rtkfdk/files.hpp"

#include <fmt/format.h>
#include <regex.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "conebeam/images.hpp"

namespace conebeam::cli::rtkfdk {
namespace {

namespace fs = std::filesystem;

/// POSIX's extended syntax, of which ITK's is a part.
class Pattern {
 public:
  explicit Pattern(const std::string& text) {
    if (const int error = regcomp(&compiled_, text.c_str(), REG_EXTENDED)) {
      std::array<char, 256> reason{};
      regerror(error, &compiled_, reason.data(), reason.size());
      throw InputError(fmt::format("--regexp '{}': {}", text, reason.data()));
    }
  }
  Pattern(const Pattern&) = delete;
  Pattern& operator=(const Pattern&) = delete;
  ~Pattern() { regfree(&compiled_); }

  [[nodiscard]] Index groups() const { return Index(compiled_.re_nsub); }

  /// What a group matched, if the pattern is found anywhere in the name.
  [[nodiscard]] std::optional<std::string> find(const std::string& name, Index group) const {
    std::vector<regmatch_t> spans(group + 1);
    if (regexec(&compiled_, name.c_str(), spans.size(), spans.data(), 0) != 0) return {};
    const auto [begin, end] = spans.back();
    return begin < 0 ? "" : name.substr(begin, end - begin);
  }

 private:
  regex_t compiled_{};
};

struct Match {
  fs::path file;
  std::string key;
};

bool in_numbered_order(const Match& a, const Match& b) {
  return strverscmp(a.file.c_str(), b.file.c_str()) < 0;
}

std::vector<Match> find_matches(const Flags& flags, std::vector<Diagnostic>& warnings) {
  const Pattern pattern(flags.regexp);
  if (flags.submatch < 0 || flags.submatch > pattern.groups()) {
    throw InputError(fmt::format("--submatch is {}, but --regexp has {} group(s)", flags.submatch,
                                 pattern.groups()));
  }
  std::error_code error;
  const fs::directory_iterator entries(flags.path, error);
  if (error) throw InputError(fmt::format("--path {}: {}", flags.path, error.message()));
  std::vector<Match> matches;
  std::vector<std::string> others;
  for (const fs::directory_entry& entry : entries) {
    const auto key = pattern.find(entry.path().filename(), flags.submatch);
    if (!key || entry.is_directory(error)) continue;
    if (names_image_with_header(entry.path())) {
      matches.push_back({entry.path(), *key});
    } else {
      others.push_back(entry.path().filename());
    }
  }
  if (!others.empty()) {
    warnings.push_back({fmt::format("passed over {} file(s) of unknown format, such as {}",
                                    others.size(), std::ranges::min(others)),
                        "narrow --regexp to the projections"});
  }
  if (matches.empty()) {
    throw InputError(fmt::format("--regexp '{}' matches no image in {}", flags.regexp, flags.path));
  }
  return matches;
}

}  // namespace

std::vector<fs::path> find_projections(const Flags& flags, std::vector<Diagnostic>& warnings) {
  std::vector<Match> matches = find_matches(flags, warnings);
  // RTK leaves files with equal keys in no particular order.
  std::ranges::sort(matches, in_numbered_order);
  if (flags.nsort) {
    std::ranges::stable_sort(matches, {}, [](const Match& match) {
      const double number = std::strtod(match.key.c_str(), nullptr);
      return std::isnan(number) ? 0 : number;
    });
  } else {
    std::ranges::stable_sort(matches, {}, &Match::key);
    const auto stray = std::ranges::is_sorted_until(matches, in_numbered_order);
    if (stray != matches.end()) {
      warnings.push_back(
          {fmt::format("{} is taken after {}, as in RTK", stray->file.filename().string(),
                       std::prev(stray)->file.filename().string()),
           "--nsort sorts by number", Severity::doubt});
    }
  }
  std::vector<fs::path> files(matches.size());
  std::ranges::transform(matches, files.begin(), &Match::file);
  return files;
}

}  // namespace conebeam::cli::rtkfdk
