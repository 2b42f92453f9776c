#include "job/output_guard.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "conebeam/error.hpp"
#include "conebeam/images.hpp"
#include "conebeam/tools.hpp"
#include "io/images/staged.hpp"
#include "io/text.hpp"

namespace conebeam {
namespace job {
namespace {

namespace fs = std::filesystem;

/// Returns the absolute path, with links followed and no / at the end.
fs::path resolved(const fs::path& path) {
  std::error_code error;
  fs::path full = fs::weakly_canonical(fs::absolute(path), error);
  if (error) throw InputError(path.string() + ": " + error.message());
  if (!full.has_filename()) full = full.parent_path();
  // An output is written where its link points, even if nothing is there yet.
  return fs::is_symlink(full, error) ? images::resolve_output(path) : full;
}

/// Whether two resolved paths are the same, or one lies within the other.
bool overlap(const fs::path& a, const fs::path& b) {
  const auto [rest_of_a, rest_of_b] = std::mismatch(a.begin(), a.end(), b.begin(), b.end());
  return rest_of_a == a.end() || rest_of_b == b.end();
}

}  // namespace

void OutputGuard::protect(std::span<const fs::path> inputs) {
  inputs_.insert(inputs_.end(), inputs.begin(), inputs.end());
}

void OutputGuard::protect_references(const ScanOptions& options) {
  if (options.like) protect(open_images(*options.like, {.phases = true})->all_files());
  if (!options.patient_from) return;
  if (is_directory(*options.patient_from)) {
    protect(open_images(*options.patient_from)->files());
  } else {
    protect(*options.patient_from);
  }
}

void OutputGuard::claim(const std::string& option, const fs::path& path) {
  check(option, path);
  if (lower(path.extension().string()) == ".mhd") {
    check(option + "'s data file", fs::path(path).replace_extension(".raw"));
  }
  claimed_.push_back(path);
}

void OutputGuard::check(const std::string& option, const fs::path& path) {
  const Output output{option + " " + path.string(), resolved(path)};
  for (const Output& other : outputs_) {
    if (overlap(other.place, output.place)) {
      throw InputError(fmt::format("{} and {} would replace each other", other.name, output.name));
    }
  }
  outputs_.push_back(output);
  if (!fs::exists(output.place)) return;
  for (const fs::path& input : inputs_) {
    // An input may be a folder too, as a Zarr is.
    if (overlap(output.place, resolved(input))) {
      throw InputError(fmt::format("{} would replace the input {}", output.name, input.string()));
    }
  }
}

}  // namespace job

void check_output(const std::filesystem::path& output,
                  std::span<const std::filesystem::path> inputs) {
  job::OutputGuard guard;
  guard.protect(inputs);
  guard.claim("--output", output);
}

}  // namespace conebeam
