#pragma once

#include "conebeam/options.hpp"

namespace conebeam::job {

/// Whether an option names one of a job's own files, as opposed to saying what goes into them.
bool names_output(const OptionInfo& option);

/// Whether an option is one that only a DICOM output can take.
bool labels_series(const OptionInfo& option);

/// Whether an option says how the voxels are stored in a file.
bool shapes_file(const OptionInfo& option);

/// Drops the stored options that were meant for another format or type of output.
void suit_to_output(ScanOptions& stored, const ScanOptions& given);

/// Works like merge_options(), for a whole job whose volume goes `to_file` or else stays in memory.
/// It also leaves out stored options that do not suit the output. Throws InputError if a given
/// option does not suit the algorithm, or needs a file when the volume stays in memory.
ScanOptions options_in_force(ScanOptions stored, const ScanOptions& given, Algorithm algorithm,
                             bool to_file);

}  // namespace conebeam::job
