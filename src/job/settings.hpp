#pragma once

#include <filesystem>
#include <optional>

#include "conebeam/job.hpp"
#include "job/output_guard.hpp"
#include "job/outputs.hpp"

// The settings that repeat a job, and the files that --save-settings keeps them in.

namespace conebeam::job {

/// The settings of a job, from its scan, options and grid, and from what its solver and its output
/// have found so far. They have absolute paths, and name none of the job's outputs.
Settings settings_of(const JobReport& report, Algorithm algorithm);

/// Claims the settings file and any table beside it. Throws InputError if they cannot be saved.
void claim_settings_files(OutputGuard& guard, const JobReport& report);

/// Starts the settings file and its tables. They get the settings that the report holds when they
/// are committed.
void add_settings_files(Outputs& outputs, const JobReport& report);

}  // namespace conebeam::job
