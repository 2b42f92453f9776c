#pragma once

#include <functional>

#include "conebeam/cluster.hpp"
#include "conebeam/devices.hpp"
#include "conebeam/fdk.hpp"

// How ranks divide the slices, and the hardware of a host.

namespace conebeam::cluster {

/// Returns a rank's even share of the slices. Earlier ranks get the remainder, so rank 0 always has
/// some.
Range slices_of(int rank, int ranks, Index slices);

/// Whether the device "auto" divides all of a host's GPUs among its ranks, or gives each rank one.
enum class Cards { all, one };

/// Narrows what the options leave open to one rank's share of the cores, memory and GPUs.
void share_host(FdkOptions& options, const LocalRank& local,
                const std::function<DeviceList()>& list = list_devices, Cards cards = Cards::all);

}  // namespace conebeam::cluster
