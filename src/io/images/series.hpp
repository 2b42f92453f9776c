#pragma once

// Chooses the numbered series of images among the files of a folder, and checks it for gaps.

#include <string>
#include <vector>

#include "io/images/file.hpp"

namespace conebeam::images {

/// An image file in a folder.
struct Candidate {
  std::string name;
  bool excluded = false;  ///< The file is not read, but its number leaves no gap in the series.
};

struct Selection {
  std::vector<std::string> names;  ///< In the order of their numbers.
  std::vector<std::string> notes;
};

/// JPEG and BMP files are taken for previews unless they outnumber other images by more than this.
inline constexpr Index preview_ratio = 8;

/// Selects every candidate that is neither excluded nor a preview.
Selection select_all(const std::vector<Candidate>& candidates);

/// Selects the main numbered series, which must be unambiguous and have no gap. At least one
/// candidate must not be excluded. `folder` is for messages, and no file is opened.
Selection select_series(const Path& folder, const std::vector<Candidate>& candidates);

}  // namespace conebeam::images
