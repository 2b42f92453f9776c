#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "conebeam/options.hpp"

namespace conebeam::job {

/// Keeps a job's outputs from replacing its inputs or one another.
class OutputGuard {
 public:
  /// All inputs must be named before the first output is claimed.
  void protect(std::span<const std::filesystem::path> inputs);
  void protect(const std::filesystem::path& input) { protect({&input, 1}); }

  /// Protects the files that --patient-from and --like refer to.
  void protect_references(const ScanOptions& options);

  /// Throws InputError, naming the option, if the path would replace an input or another output.
  void claim(const std::string& option, const std::filesystem::path& path);

  /// The outputs, as they were named.
  [[nodiscard]] const std::vector<std::filesystem::path>& claimed() const { return claimed_; }

 private:
  struct Output {
    std::string name;  ///< For messages.
    std::filesystem::path place;
  };

  void check(const std::string& option, const std::filesystem::path& path);

  std::vector<std::filesystem::path> inputs_;
  std::vector<std::filesystem::path> claimed_;
  std::vector<Output> outputs_;  ///< The claimed outputs, and the data files beside them.
};

}  // namespace conebeam::job
