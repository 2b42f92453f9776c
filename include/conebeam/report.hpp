#pragma once

#include <string>
#include <vector>

#include "conebeam/diagnostic.hpp"
#include "conebeam/types.hpp"

namespace conebeam {

/// One stage of the pipeline. Stages overlap, so their times sum to more than the wall clock.
struct StageReport {
  std::string name;   ///< "read", "upload", "filter", "backproject", "download" or "write".
  double busy_s = 0;  ///< The time during which it was at work.
  Index bytes = 0;    ///< The bytes that the stage moved.
};

/// A share of the wall clock. For a stage, it is the time that the stage added because no other
/// stage overlapped it. The part "buffers" is the time spent allocating and freeing buffers while
/// no stage was at work.
struct TimePart {
  std::string name;
  double seconds = 0;
};

/// One stretch of work, timed by the device's own events where it has them.
struct Activity {
  std::string stage;
  int lane = 0;        ///< An index into FdkPlan::devices.
  double begin_s = 0;  ///< From the start of the run.
  double end_s = 0;
  Index bytes = 0;
};

/// The work that one device did.
struct DeviceReport {
  std::string name;
  std::string kernel;  ///< The back-projectors that it used, joined by "+".
  Index slices = 0;
};

/// What a reconstruction did.
struct Report {
  double wall_s = 0;
  double backproject_s = 0;  ///< The time during which a back-projection kernel ran.
  double gups = 0;           ///< Voxels × views / backproject_s / 10⁹.
  Index bad_pixels = 0;      ///< Dead, zero or non-finite samples, filled in from their row.
  std::vector<DeviceReport> devices;  ///< The devices that did some of the work.
  std::vector<StageReport> stages;
  std::vector<TimePart> parts;       ///< They sum to wall_s.
  std::string bottleneck;            ///< A sentence that names the bottleneck.
  std::vector<Activity> activities;  ///< In order of their beginnings.
  /// The plan's warnings, followed by those that were found in the pixels.
  std::vector<Diagnostic> warnings;
};

}  // namespace conebeam
