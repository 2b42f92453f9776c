#include "outputs.hpp"

#include <fmt/format.h>
#include <strings.h>

#include <algorithm>
#include <vector>

#include "conebeam/error.hpp"
#include "conebeam/images.hpp"

namespace conebeam::cli {
namespace {

namespace fs = std::filesystem;

/// With links followed, and no / at the end.
fs::path resolved(const fs::path& path) {
  std::error_code error;
  fs::path full = fs::weakly_canonical(fs::absolute(path), error);
  if (error) throw InputError(path.string() + ": " + error.message());
  return full.has_filename() ? full : full.parent_path();
}

/// Whether two resolved paths are the same, or one lies within the other.
bool overlap(const fs::path& a, const fs::path& b) {
  const auto [rest_of_a, rest_of_b] = std::mismatch(a.begin(), a.end(), b.begin(), b.end());
  return rest_of_a == a.end() || rest_of_b == b.end();
}

struct Output {
  std::string name;
  fs::path place;
};

}  // namespace

std::vector<fs::path> patient_files(const ScanOptions& options) {
  if (!options.patient_from) return {};
  if (!is_directory(*options.patient_from)) return {*options.patient_from};
  return open_images(*options.patient_from)->files();
}

void check_outputs(const ScanOptions& options, std::span<const fs::path> inputs) {
  std::vector<std::pair<std::string, fs::path>> named;
  for (const auto& [option, path] : {std::pair{"--output", options.output},
                                     {"--preview", options.preview},
                                     {"--report", options.report},
                                     {"--trace", options.trace}}) {
    if (path) named.emplace_back(option, *path);
  }
  check_outputs(named, inputs);
  check_outputs(named, patient_files(options));
}

void check_outputs(std::span<const std::pair<std::string, fs::path>> named,
                   std::span<const fs::path> inputs) {
  std::vector<Output> outputs;
  const auto add = [&](const std::string& option, const fs::path& path) {
    const Output output{option + " " + path.string(), resolved(path)};
    for (const Output& other : outputs) {
      if (overlap(other.place, output.place)) {
        throw InputError(
            fmt::format("{} and {} would replace each other", other.name, output.name));
      }
    }
    outputs.push_back(output);
  };
  for (const auto& [option, path] : named) {
    add(option, path);
    if (strcasecmp(path.extension().c_str(), ".mhd") != 0) continue;
    add(option + "'s data file", fs::path(path).replace_extension(".raw"));
  }

  std::erase_if(outputs, [](const Output& output) { return !fs::exists(output.place); });
  for (const Output& output : outputs) {
    const auto spare = [&](const fs::path& input) {
      // An input may be a folder too, as a Zarr is.
      if (overlap(output.place, resolved(input))) {
        throw InputError(fmt::format("{} would replace the input {}", output.name, input.string()));
      }
    };
    std::ranges::for_each(inputs, spare);
  }
}

}  // namespace conebeam::cli
