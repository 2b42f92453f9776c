#pragma once

#include "conebeam/job.hpp"
#include "job/scan/open.hpp"

namespace conebeam::job {

/// Those of a job's options that opening takes. What is sought then keeps to the job's devices,
/// threads and budgets.
ScanOptions opening_options(const ScanOptions& options);

/// Whether a path is to be reconstructed. That takes a geometry, from the options, a scanner's
/// files or a scan.toml. A volume that merely lies beside a scan.toml is no scan.
bool is_scan(const std::filesystem::path& path, const ScanOptions& options);

/// Opens whatever a job was given, with those of the options that act on opening. Throws InputError
/// if there are such options for a scan that is open already. The hook is for a scan in files.
OpenedScan open_input(const ScanInput& input, const ScanOptions& options,
                      const OptionsHook& on_options = {}, Cluster* cluster = nullptr);

}  // namespace conebeam::job
