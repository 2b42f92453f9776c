#pragma once

#include "conebeam/job.hpp"
#include "job/scan/open.hpp"

namespace conebeam::job {

/// Returns the options that are needed to open a scan. They include the job's devices, threads and
/// budgets, so that any search during opening keeps to them.
ScanOptions opening_options(const ScanOptions& options);

/// Whether a path is a scan, as opposed to a volume. A scan has a geometry, from the options, a
/// scanner's files or a scan.toml. A volume that merely lies beside a scan.toml is not a scan.
bool is_scan(const std::filesystem::path& path, const ScanOptions& options);

/// Opens a job's input, with the options that act on opening. Throws InputError if there are such
/// options for a scan that is open already. `on_options` is called only for a scan in files.
OpenedScan open_input(const ScanInput& input, const ScanOptions& options,
                      const OptionsHook& on_options = {}, Cluster* cluster = nullptr);

}  // namespace conebeam::job
