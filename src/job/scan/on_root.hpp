#pragma once

#include "conebeam/alignment.hpp"
#include "conebeam/cluster.hpp"
#include "conebeam/options.hpp"
#include "run/cluster/serialise.hpp"

// How the searches that change a scan's geometry are run.

namespace conebeam::job {

inline ShiftSearch search_of(const ScanOptions& options) {
  const ProcessorOptions given = options.processor_options();
  return {given.device, given.threads, given.memory, given.device_memory};
}

/// Runs a search on the root alone, and returns its result on every rank. Devices differ in their
/// last digits, but all ranks must have exactly the same geometry.
auto on_root(Cluster* cluster, const auto& search) {
  if (cluster == nullptr || cluster->size() == 1) return search();
  const std::string own = cluster->is_root() ? cluster::pack(search()) : "";
  return cluster::unpack<decltype(search())>(cluster->broadcast(own));
}

}  // namespace conebeam::job
