#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "io/images/staged.hpp"

namespace conebeam::viewer {

/// The files that the page asks for. They are written in a hidden folder, and then moved out of it
/// in a way that cannot replace anything, not even a file that has appeared in the meantime.
class NewFiles {
 public:
  /// Throws InputError unless `name` is a plain name, which may end in /, and is free in `folder`.
  NewFiles(std::filesystem::path folder, const std::string& name);

  /// Where a file of some name is to be made.
  [[nodiscard]] std::filesystem::path staged(const std::filesystem::path& name) const {
    return hidden_.path() / name;
  }

  /// A message about the files, without the hidden folder in their names.
  [[nodiscard]] std::string with_final_names(std::string message) const;

  /// Moves the files into place, and returns their paths. If any of the names is taken, all the
  /// files go into a new folder instead.
  [[nodiscard]] std::vector<std::filesystem::path> publish() const;

 private:
  std::filesystem::path folder_;
  images::Temporary hidden_;
};

}  // namespace conebeam::viewer
