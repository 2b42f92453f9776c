#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "conebeam/processor.hpp"
#include "conebeam/tools.hpp"

// Joins the volumes of scans that overlap along z. docs/volumes.md describes the method.

namespace conebeam {

/// What was done to one volume to make it fit the first.
struct Placement {
  Vec3 shift;  ///< The shift of the volume's centre from where its grid puts it, in mm.
  /// The rotation about the volume's centre, in degrees from the first volume's x towards its y.
  double turn = 0;
  /// Each of its values v has become gain × v + offset.
  double gain = 1;
  double offset = 0;
  /// False if the overlap does not reveal the volume's position along z. The position from its grid
  /// is then kept.
  bool z_measured = true;
};

/// Fits volumes to one another, and joins them. The volumes' arrays are not copied, so they must
/// outlive the stitcher, and they must be on the host. The work is done on the CPU, a few slices at
/// a time.
class Stitcher {
 public:
  /// Finds the positions and gains of two or more volumes, given in any order. Their grids are the
  /// first guesses. Throws InputError if the volumes do not overlap. Unless ProcessorOptions::force
  /// is set, it also throws if an overlap does not reveal how they fit.
  explicit Stitcher(std::vector<VolumeSource> volumes, const Processor& processor = Processor());

  /// The first volume's grid, extended along z to hold them all.
  [[nodiscard]] const Grid& grid() const;

  /// One for each volume.
  [[nodiscard]] const std::vector<Placement>& placements() const;

  /// What was found, in words.
  [[nodiscard]] const std::vector<std::string>& notes() const;

  /// Bounds on the values of the joined volume.
  [[nodiscard]] Interval range() const;

  /// Writes the joined volume. Voxels outside the field of view of every volume are set to air.
  void write(const VolumeTarget& out) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

/// Joins volumes into one in memory.
Volume stitch(std::vector<VolumeSource> volumes, const Processor& processor = Processor());

/// The arguments of `conebeam stitch`, in the style of the jobs in tools.hpp.
struct StitchJob {
  std::vector<std::string> inputs;
  std::string output;
  ScanOptions options;
};
struct StitchOutcome {
  Grid grid;
  std::vector<Placement> placements;
  Written files;
};
StitchOutcome run(const StitchJob& job, const JobHooks& hooks = {});

}  // namespace conebeam
