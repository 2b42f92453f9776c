#pragma once

#include "conebeam/options.hpp"

namespace conebeam::job {

/// Whether an option names one of a job's own files, as opposed to saying what goes into them.
bool names_output(const OptionInfo& option);

/// merge_options() for a whole job, whose volume goes `to_file` or else stays in memory. Stored
/// options that do not suit the output are left out too. Throws InputError for a given option that
/// suits neither the algorithm nor a volume in memory.
ScanOptions options_in_force(ScanOptions stored, const ScanOptions& given, Algorithm algorithm,
                             bool to_file);

}  // namespace conebeam::job
