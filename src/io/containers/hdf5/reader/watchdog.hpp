#pragma once

namespace conebeam::scanners::hdf5 {

/// Limits the processor time and memory of the work until the next call. The process exits if it
/// computes for `seconds` + 0.5 s without reading from a file, or for `seconds` + 20 s in any case.
/// Time spent waiting does not count, so a slow disk or a busy machine does no harm. Allocations
/// fail once the process has grown by `bytes` + 256 MiB.
void limit_work(double seconds = 0, double bytes = 0);

}  // namespace conebeam::scanners::hdf5
