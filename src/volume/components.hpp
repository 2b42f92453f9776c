#pragma once

// Connected components of runs, by union and find, with only two slices in memory at a time
// (Hoshen and Kopelman, Phys. Rev. B 14, 3438, 1976).

#include <cstdint>
#include <functional>
#include <vector>

#include "volume/spool.hpp"

namespace conebeam::components {

/// Neighbouring voxels in one row. The runs of a slice are listed in the order of their voxels.
struct Run {
  int y, begin, end;
  bool marked;
};

struct Component {
  Index voxels = 0;
  bool marked = false;  ///< One of its runs is marked.
};

/// Voxels are connected through their faces alone, or through their edges and corners too.
enum class Connectivity { faces, corners };

/// A number that the caller gives to a component. It is not negative.
using Label = std::int32_t;

class Labelling {
 public:
  /// Finds all components, and asks `label_of` once about each. Given a folder, it keeps four bytes
  /// for each run in a temporary file there, and otherwise in memory.
  Labelling(Index slices, Connectivity connectivity,
            const std::function<std::vector<Run>(Index z)>& runs_in,
            const std::function<Label(const Component&)>& label_of,
            std::optional<std::filesystem::path> folder = {});

  /// The label of each run in the next slice, starting with slice 0.
  const std::vector<Label>& next();

 private:
  Spool links_;
  Index z_ = 0;
  std::vector<Label> labels_;
};

}  // namespace conebeam::components
