#include "job/batch/names.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "conebeam/batch.hpp"
#include "io/text.hpp"
#include "job/options/table.hpp"

namespace conebeam {
namespace {

constexpr std::string_view name_field = "{name}";

}  // namespace

bool has_name_field(const std::filesystem::path& path) {
  return path.native().find(name_field) != std::string::npos;
}

namespace job {
namespace {

namespace fs = std::filesystem;

fs::path without_last_slash(const fs::path& path) {
  return path.has_filename() ? path : path.parent_path();
}

/// The scan's path, cut so that its last part is the scan's name. Links keep the names that they
/// have.
fs::path named_part(const fs::path& scan) {
  fs::path path = without_last_slash(fs::absolute(scan).lexically_normal());
  if (std::error_code ignored; is_directory(path, ignored)) return path;
  const std::string file = lower(path.filename().string());
  if (file == "scan.toml" || file.find_first_of("*?") != file.npos) return path.parent_path();
  if (file.ends_with(".gz")) path.replace_extension();
  return path.replace_extension();
}

}  // namespace

fs::path canonical_place(const fs::path& path) {
  std::error_code error;
  const fs::path place = fs::weakly_canonical(fs::absolute(path), error);
  return without_last_slash(error ? fs::absolute(path) : place);
}

std::vector<std::string> scan_names(const std::vector<fs::path>& scans) {
  std::vector<std::string> names;
  std::vector<fs::path> folders;
  for (const fs::path& scan : scans) {
    if (scan.empty()) throw InputError("a scan's name is empty");
    const fs::path path = named_part(scan);
    names.push_back(path.filename());
    folders.push_back(path.parent_path());
  }
  for (bool distinct = false; !distinct;) {
    // Some file systems do not tell letter cases apart.
    std::map<std::string, std::vector<std::size_t>> sharers;
    for (std::size_t k = 0; k < names.size(); ++k) sharers[lower(names[k])].push_back(k);
    distinct = sharers.size() == names.size();
    for (const auto& [name, group] : sharers) {
      if (group.size() == 1) continue;
      if (std::ranges::none_of(group, [&](std::size_t k) { return folders[k].has_filename(); })) {
        throw InputError(fmt::format("{} and {} would have the same name; give each scan once",
                                     scans[group[0]].string(), scans[group[1]].string()));
      }
      for (const std::size_t k : group) {
        names[k] = folders[k].filename().string() + '_' + names[k];
        folders[k] = folders[k].parent_path();
      }
    }
  }
  return names;
}

ScanOptions with_name(const ScanOptions& options, const std::string& name) {
  return map_paths(options, [&](const fs::path& path) {
    std::string text = path;
    for (std::size_t at = 0; (at = text.find(name_field, at)) != text.npos; at += name.size()) {
      text.replace(at, name_field.size(), name);
    }
    return fs::path(text);
  });
}

fs::path fixed_folder(const fs::path& path) {
  const std::string text = without_last_slash(path);
  return fs::path(text.substr(0, text.find(name_field))).parent_path();
}

}  // namespace job
}  // namespace conebeam
