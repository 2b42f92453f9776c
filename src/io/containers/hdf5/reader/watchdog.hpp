#pragma once

namespace conebeam::scanners::hdf5 {

/// Bounds the work that follows, until the next call. The process ends if it computes for half a
/// second more than `seconds` without reading from a file, or for twenty more in any case. Time
/// spent waiting does not count, so a slow disk or a busy machine does no harm. Allocations fail
/// once it has grown by 256 MiB more than `bytes`.
void allow(double seconds = 0, double bytes = 0);

}  // namespace conebeam::scanners::hdf5
